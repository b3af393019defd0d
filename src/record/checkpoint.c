#include "record/checkpoint.h"

#include <stdlib.h>

#include "base/minmax.h"
#include "kernels/sampler/sampler.h"

#define KEPT_NAME "committed_draws"
#define START_GRADIENTS_NAME "start_gradients"
/* These say which fields the chains have. Release 0.1.0 wrote none. */
#define MAX_MODES_NAME "max_modes"
#define HAS_SOLVER_WORK_NAME "has_solver_work"
#define HAS_INTEGRATOR_NAME "has_integrator"
#define TRANSFORM_NAME "transform_length"
#define REJECTED_NAME "rejected_draws"

leap_status leap_record_checkpoint_inspect(const leap_output_claim *claim, leap_past *past,
                                           leap_error *err)
{
    leap_checkpoint *file = NULL;
    leap_status st = leap_checkpoint_verify(claim, err);
    if (st == LEAP_OK)
        st = leap_checkpoint_open(claim->checkpoint_path, &file, err);
    if (st == LEAP_OK) {
        past->run_id = leap_checkpoint_integer(file, LEAP_RECORD_RUN_ID);
        past->n_kept = leap_checkpoint_integer(file, KEPT_NAME);
        past->has_chains = leap_checkpoint_count_rows(file, LEAP_FIELDS_CHAINS) > 0;
        past->is_of_this_release = leap_checkpoint_is_of_this_release(file);
        past->has_modes = leap_checkpoint_integer(file, MAX_MODES_NAME) != 0;
        past->has_integrator = leap_checkpoint_integer(file, HAS_INTEGRATOR_NAME);
        past->transform_length = leap_checkpoint_integer(file, TRANSFORM_NAME);
        past->has_solver_work = leap_checkpoint_integer(file, HAS_SOLVER_WORK_NAME);
    }
    leap_checkpoint_destroy(file);
    return st;
}

static leap_status write_parts(const leap_record *record, const leap_job *job,
                               const leap_record_checkpoint_counts *counts,
                               const leap_checkpoint_part *parts, int n_parts, leap_error *err)
{
    const int64_t n_kept = leap_trace_count_committed(record->trace);
    const leap_attribute attributes[] = {
        {LEAP_RECORD_RUN_ID, .integer = record->past.run_id},
        {"algorithm", .text = record->algorithm},
        {KEPT_NAME, .integer = n_kept},
        {START_GRADIENTS_NAME, .integer = counts->n_start_gradients},
        {REJECTED_NAME, .integer = counts->n_rejected},
        {MAX_MODES_NAME, .integer = record->settings.max_modes},
        {HAS_SOLVER_WORK_NAME, .integer = true},
        {HAS_INTEGRATOR_NAME, .integer = true},
        {TRANSFORM_NAME, .integer = record->settings.transform_length},
    };
    const leap_checkpoint_options options = {
        .claim = &record->claim,
        .keeps_previous = n_parts > 0 && n_kept < record->n_draws,
        .attributes = attributes,
        .n_attributes = (int)LEAP_COUNT(attributes),
        .parts = parts,
        .n_parts = n_parts,
    };
    return leap_checkpoint_write(job->grid.world, &options, err);
}

leap_status leap_record_checkpoint_write_empty(leap_record *record, const leap_job *job,
                                               leap_error *err)
{
    return write_parts(record, job, &(leap_record_checkpoint_counts){0}, NULL, 0, err);
}

typedef struct {
    leap_engine *engine;
    const leap_sampler_settings *settings;
    leap_fields_layout layout;
    leap_chain_totals totals;
} chain_saver;

static leap_status fill_chains(void *context, int64_t first, int64_t count, void *rows,
                               leap_error *err)
{
    chain_saver *saver = context;
    leap_status st = LEAP_OK;
    for (int64_t i = 0; st == LEAP_OK && i < count; i++) {
        char *row = (char *)rows + (size_t)i * saver->layout.row_bytes;
        leap_chain_state state = {0};
        const leap_chain chain = {saver->settings, &state,
                                  leap_fields_vectors(&saver->layout, row)};
        st = leap_engine_save(saver->engine, (int)(first + i), &chain, err);
        leap_fields_pack(&saver->layout, &state, row);
        leap_sampler_add_to_totals(&chain, &saver->totals);
    }
    return st;
}

static leap_status fill_draws(void *backlog, int64_t first, int64_t count, void *rows,
                              leap_error *err)
{
    return leap_backlog_read(backlog, first, count, rows, err);
}

leap_status leap_record_checkpoint_write(leap_record *record, const leap_job *job,
                                         const leap_record_checkpoint_counts *counts,
                                         leap_chain_totals *chains, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    leap_status st = leap_trace_commit(record->trace, true, err);
    if (st == LEAP_OK)
        st = leap_backlog_prune(&record->backlog, leap_trace_count_committed(record->trace), err);
    st = leap_comm_agree(grid->world, st, err);
    if (st != LEAP_OK)
        return st;
    chain_saver saver = {.engine = job->engine, .settings = &record->settings};
    leap_fields_describe_chains(&saver.layout, saver.settings, LEAP_FIELDS_ALL);
    leap_fields_layout draws;
    leap_fields_describe_draws(&draws, job->info->n_parameters);
    const leap_checkpoint_part parts[] = {
        {saver.layout.table, grid->shard == 0 ? grid->chains.count : 0, fill_chains, &saver},
        {draws.table, leap_backlog_count(&record->backlog), fill_draws, &record->backlog},
    };
    st = write_parts(record, job, counts, parts, (int)LEAP_COUNT(parts), err);
    *chains = saver.totals;
    leap_comm_sum_int64(grid->world, (int64_t *)chains, sizeof *chains / sizeof(int64_t));
    return st;
}

/* One table of the checkpoint, a block at a time. */
typedef struct {
    leap_checkpoint *file;
    leap_fields_layout layout;
    int64_t n_max;
    char *rows;
} table_reader;

/* Collective, and agreed. The layout is set. The caller closes the reader, after a failure too. */
static leap_status open_table(table_reader *reader, const leap_record *record, const leap_job *job,
                              leap_error *err)
{
    reader->n_max = leap_checkpoint_block_rows(&reader->layout.table);
    reader->rows = calloc((size_t)reader->n_max, reader->layout.row_bytes);
    leap_status st = reader->rows
                         ? leap_checkpoint_open(record->claim.checkpoint_path, &reader->file, err)
                         : LEAP_OUT_OF_MEMORY(err);
    if (st != LEAP_OK)
        leap_error_set(err, "rank %d: %s", leap_comm_rank(job->grid.world), err->message);
    return leap_comm_agree(job->grid.world, st, err);
}

static void close_table(table_reader *reader)
{
    leap_checkpoint_destroy(reader->file);
    free(reader->rows);
}

static int64_t count_block(const table_reader *reader, int64_t first, int64_t n_rows)
{
    return leap_min(n_rows - first, reader->n_max);
}

/* Local. The job's results are those at the chains' draws. */
static leap_status load_chains(const table_reader *reader, leap_record *record, const leap_job *job,
                               leap_chain_reviser *revise, void *context, leap_error *err)
{
    const leap_share chains = job->grid.chains;
    leap_status st = LEAP_OK;
    for (int64_t c = 0; st == LEAP_OK && c < chains.count; c++) {
        if (c % reader->n_max == 0)
            st = leap_checkpoint_read(reader->file, &reader->layout.table, chains.first + c,
                                      count_block(reader, c, chains.count), reader->rows, err);
        char *row = reader->rows + (size_t)(c % reader->n_max) * reader->layout.row_bytes;
        leap_chain_state state = {0};
        leap_fields_unpack(&reader->layout, row, &state);
        const leap_chain chain = {&record->settings, &state,
                                  leap_fields_vectors(&reader->layout, row)};
        if (st == LEAP_OK)
            st = revise(context, &chain, job->results + c * (job->info->n_parameters + 1), err);
        record->past.iteration = leap_max(record->past.iteration, state.iteration);
        if (st == LEAP_OK)
            st = leap_engine_load(job->engine, (int)c, &chain, err);
    }
    return st;
}

/* Collective over the group. Begins the engine at the chains' draws. */
static leap_status begin_engine(const table_reader *reader, const leap_record *record,
                                leap_job *job, leap_error *err)
{
    const leap_checkpoint_field sample = {
        record->settings.transform_length > 0 ? LEAP_FIELDS_PROGRAM_SAMPLE : LEAP_FIELDS_SAMPLE,
        .length = job->info->n_parameters};
    const leap_checkpoint_table samples = {LEAP_FIELDS_CHAINS, &sample, 1};
    leap_status st = leap_checkpoint_read(reader->file, &samples, job->grid.chains.first,
                                          job->grid.chains.count, job->positions, err);
    st = leap_comm_agree(job->grid.group, st, err);
    if (st == LEAP_OK)
        st = leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
    if (st == LEAP_OK)
        st = leap_engine_begin(job->engine, &record->settings, job->positions, job->results, err);
    return st;
}

leap_status leap_record_checkpoint_restore_chains(leap_record *record, leap_job *job,
                                                  leap_chain_reviser *revise, void *context,
                                                  leap_record_checkpoint_counts *counts,
                                                  leap_error *err)
{
    table_reader reader = {0};
    if (!record->past.has_modes) /* a run that began without room for them goes on without */
        record->settings.max_modes = 0;
    record->settings.transform_length =
        leap_min(record->settings.transform_length, record->past.transform_length);
    leap_fields_describe_chains(&reader.layout, &record->settings,
                                record->past.has_integrator    ? LEAP_FIELDS_ALL
                                : record->past.has_solver_work ? LEAP_FIELDS_BEFORE_SPLIT
                                                               : LEAP_FIELDS_BEFORE_SOLVER_WORK);
    leap_status st = open_table(&reader, record, job, err);
    if (st == LEAP_OK) {
        counts->n_start_gradients = leap_checkpoint_integer(reader.file, START_GRADIENTS_NAME);
        counts->n_rejected = leap_checkpoint_integer(reader.file, REJECTED_NAME);
        st = begin_engine(&reader, record, job, err);
        if (st == LEAP_OK)
            st = load_chains(&reader, record, job, revise, context, err);
        st = leap_comm_agree(job->grid.world, st, err);
        leap_comm_max_int64(job->grid.world, &record->past.iteration, 1);
    }
    close_table(&reader);
    return st;
}

static bool is_own(const leap_job *job, int64_t chain)
{
    return chain >= job->grid.chains.first &&
           chain < job->grid.chains.first + job->grid.chains.count;
}

/* Local. Reads a block of draws, or sets *count to 0 if none of them is this group's. */
static leap_status read_draws(const table_reader *reader, const leap_job *job, int64_t first,
                              int64_t *count, leap_error *err)
{
    leap_checkpoint_table chains = reader->layout.table;
    chains.n_fields = 1;
    leap_status st = leap_checkpoint_read(reader->file, &chains, first, *count, reader->rows, err);
    for (int64_t i = 0; st == LEAP_OK && i < *count; i++) {
        if (is_own(job, ((const int64_t *)reader->rows)[i]))
            return leap_checkpoint_read(reader->file, &reader->layout.table, first, *count,
                                        reader->rows, err);
    }
    *count = 0;
    return st;
}

/* Collective over the group, and agreed there. */
static leap_status replay_block(const table_reader *reader, leap_record *record,
                                const leap_job *job, int64_t count, double *values, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int64_t i = 0; st == LEAP_OK && leap_record_takes_draws(job) && i < count; i++) {
        char *row = reader->rows + (size_t)i * reader->layout.row_bytes;
        leap_ahead_draw ahead = {0};
        leap_fields_unpack(&reader->layout, row, &ahead);
        if (!is_own(job, ahead.chain))
            continue;
        const leap_draw draw = {.chain = (int)(ahead.chain - job->grid.chains.first),
                                .iteration = ahead.iteration,
                                .transition = ahead.transition,
                                .position = leap_fields_vectors(&reader->layout, row),
                                .values = values};
        bool is_rejected = false;
        st = leap_draw_writer_write(leap_engine_writer(job->engine), draw.position, ahead.chain,
                                    draw.iteration, values, &is_rejected, err);
        if (st == LEAP_OK)
            leap_record_draw(record, job, &draw);
    }
    return leap_comm_agree(job->grid.group, st == LEAP_OK ? leap_record_status(record, err) : st,
                           err);
}

leap_status leap_record_checkpoint_restore_draws(leap_record *record, const leap_job *job,
                                                 leap_error *err)
{
    table_reader reader = {0};
    leap_fields_describe_draws(&reader.layout, job->info->n_parameters);
    double *values = calloc((size_t)job->info->n_values + 1, sizeof *values);
    leap_status st = open_table(&reader, record, job, err);
    const int64_t n_rows =
        st == LEAP_OK ? leap_checkpoint_count_rows(reader.file, reader.layout.table.name) : 0;
    for (int64_t first = 0; st == LEAP_OK && first < n_rows; first += reader.n_max) {
        int64_t count = count_block(&reader, first, n_rows);
        st = values ? read_draws(&reader, job, first, &count, err) : LEAP_OUT_OF_MEMORY(err);
        st = leap_comm_agree(job->grid.group, st, err);
        if (st == LEAP_OK)
            st = replay_block(&reader, record, job, count, values, err);
    }
    free(values);
    close_table(&reader);
    return leap_comm_agree(job->grid.world, st, err);
}
