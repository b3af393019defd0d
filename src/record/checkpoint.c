#include "record/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/minmax.h"
#include "kernels/sampler/sampler.h"
#include "mpi/sums.h"
#include "record/checkpoint_vectors.h"

#define KEPT_NAME "committed_draws"
#define START_GRADIENTS_NAME "start_gradients"
#define REJECTED_NAME "rejected_draws"
/* These say how the chains are laid out. */
#define LOCAL_NAME "local_parameters"
#define MIN_GROUPS_NAME "min_local_groups"
#define MAX_RANK_NAME "max_rank"
#define HISTORY_NAME "history_records"
#define MAX_MODES_NAME "max_modes"
#define TRANSFORM_NAME "transform_length"
#define TRANSFORM_VECTORS_NAME "transform_vectors"

#define CHAINS "chains"
#define AHEAD "ahead"
#define CHAIN_FIELD "chain"
/* Of a chain: the first of the rows of AHEAD among which its draws are, and their end. */
#define AHEAD_ROWS_FIELD "ahead_rows"
#define POSITION_FIELD "position"

leap_status leap_record_checkpoint_inspect(leap_comm *world, const leap_output_claim *claim,
                                           leap_past *past, leap_error *err)
{
    leap_checkpoint *file = NULL;
    leap_status st = leap_checkpoint_verify(world, claim, err);
    if (st == LEAP_OK)
        st = leap_checkpoint_open(world, claim, &file, err);
    if (st == LEAP_OK) {
        past->run_id = leap_checkpoint_integer(file, LEAP_RECORD_RUN_ID);
        past->n_kept = leap_checkpoint_integer(file, KEPT_NAME);
        past->has_chains =
            leap_columns_select(leap_checkpoint_columns(file), CHAINS, CHAIN_FIELD).n_rows > 0;
        past->is_of_this_release = leap_checkpoint_is_of_this_release(file);
        past->has_local_parameters = leap_checkpoint_integer(file, LOCAL_NAME) > 0;
        past->min_local_groups = leap_checkpoint_integer(file, MIN_GROUPS_NAME);
    }
    leap_checkpoint_destroy(file);
    return st;
}

static int64_t count_all_local(const leap_job *job)
{
    return job->info->parameters.n_all - job->info->parameters.n_shared;
}

static leap_status create_file(const leap_record *record, const leap_job *job,
                               const leap_record_checkpoint_counts *counts,
                               const leap_checkpoint_table *tables, int n_tables,
                               leap_checkpoint **file, leap_error *err)
{
    const int64_t n_kept = leap_trace_count_committed(record->trace);
    const leap_sampler_settings *settings = &record->settings;
    const leap_build_options build =
        leap_job_choose_build(job->request, 1, job->grid.n_shards, job->device.is_gpu);
    const leap_attribute attributes[] = {
        {LEAP_RECORD_RUN_ID, .integer = record->past.run_id},
        {"algorithm", .text = record->algorithm},
        {KEPT_NAME, .integer = n_kept},
        {START_GRADIENTS_NAME, .integer = counts->n_start_gradients},
        {REJECTED_NAME, .integer = counts->n_rejected},
        {LOCAL_NAME, .integer = count_all_local(job)},
        {MIN_GROUPS_NAME, .integer = build.min_local_groups},
        {MAX_RANK_NAME, .integer = settings->max_rank},
        {HISTORY_NAME, .integer = settings->n_history},
        {MAX_MODES_NAME, .integer = settings->max_modes},
        {TRANSFORM_NAME, .integer = settings->transform_length},
        {TRANSFORM_VECTORS_NAME, .integer = settings->n_transform_vectors},
    };
    const leap_checkpoint_options options = {
        .claim = &record->claim,
        .keeps_previous = n_tables > 0 && n_kept < record->n_draws,
        .attributes = attributes,
        .n_attributes = (int)LEAP_COUNT(attributes),
        .tables = tables,
        .n_tables = n_tables,
    };
    return leap_checkpoint_create(job->grid.world, &options, file, err);
}

leap_status leap_record_checkpoint_write_empty(leap_record *record, const leap_job *job,
                                               leap_error *err)
{
    leap_checkpoint *file = NULL;
    const leap_status st =
        create_file(record, job, &(leap_record_checkpoint_counts){0}, NULL, 0, &file, err);
    return st == LEAP_OK ? leap_checkpoint_publish(file, st, err) : st;
}

static leap_row row_to_read(leap_checkpoint *file, const leap_job *job, const char *table,
                            int64_t index)
{
    return (leap_row){file ? leap_checkpoint_columns(file) : NULL, table, index,
                      &job->info->parameters, .moves_shared = true};
}

static leap_row row_to_write(leap_checkpoint *file, const leap_job *job, const char *table,
                             int64_t index)
{
    leap_row row = row_to_read(file, job, table, index);
    row.moves_shared = job->grid.shard == 0;
    return row;
}

/* What this rank has to save, and where that goes. */
typedef struct {
    leap_chain *chains;                    /* this group's, lent by the engine */
    int64_t lengths[LEAP_N_VECTOR_FIELDS]; /* over all the groups */
    int64_t ahead_rows[2], n_all_ahead;
} contents;

/* Collective, and agreed. The caller frees the list of chains. */
static leap_status survey(contents *c, const leap_record *record, const leap_job *job,
                          leap_chain_totals *totals, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    c->chains = calloc((size_t)grid->chains.count + 1, sizeof *c->chains);
    leap_status st = c->chains ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    *totals = (leap_chain_totals){0};
    for (int i = 0; st == LEAP_OK && i < grid->chains.count; i++) {
        st = leap_engine_lend(job->engine, i, &c->chains[i], err);
        if (st == LEAP_OK) {
            leap_vectors_measure(row_to_write(NULL, job, CHAINS, 0), &c->chains[i], c->lengths);
            leap_sampler_add_to_totals(&c->chains[i], totals);
        }
    }
    leap_comm_max_int64(grid->peers, c->lengths, LEAP_N_VECTOR_FIELDS);
    leap_comm_sum_int64(grid->peers, (int64_t *)totals, sizeof *totals / sizeof(int64_t));
    c->n_all_ahead = leap_backlog_count(&record->backlog);
    c->ahead_rows[0] = c->n_all_ahead;
    leap_comm_sum_lower_ranks(grid->peers, c->ahead_rows, 1);
    c->ahead_rows[1] = c->ahead_rows[0] + c->n_all_ahead;
    leap_comm_sum_int64(grid->peers, &c->n_all_ahead, 1);
    return leap_comm_agree(grid->world, st, err);
}

/* Collective, and agreed. */
static leap_status create_tables(const contents *c, const leap_record *record, const leap_job *job,
                                 const leap_record_checkpoint_counts *counts,
                                 leap_checkpoint **file, leap_error *err)
{
    leap_checkpoint_field of_chains[LEAP_FIELDS_MAX_SCALARS + 1 + LEAP_N_VECTOR_FIELDS];
    int n_of_chains = leap_fields_describe_state(of_chains);
    of_chains[n_of_chains++] = (leap_checkpoint_field){AHEAD_ROWS_FIELD, LEAP_STORED_INT, 2};
    n_of_chains += leap_vectors_describe(c->lengths, of_chains + n_of_chains);
    leap_checkpoint_field of_ahead[LEAP_FIELDS_MAX_SCALARS + 1];
    int n_of_ahead = leap_fields_describe_draw(of_ahead);
    of_ahead[n_of_ahead++] =
        (leap_checkpoint_field){POSITION_FIELD, LEAP_STORED_REAL, job->info->parameters.n_all};
    leap_checkpoint_table tables[3] = {
        {CHAINS, job->n_chains, of_chains, n_of_chains},
        {AHEAD, c->n_all_ahead, of_ahead, n_of_ahead},
    };
    int n_tables = 2;
    if (record->summaries.n_variables > 0)
        tables[n_tables++] = leap_summaries_describe(&record->summaries);
    return create_file(record, job, counts, tables, n_tables, file, err);
}

static void write_chains(contents *c, const leap_job *job, leap_checkpoint *file)
{
    for (int64_t i = 0; i < job->grid.chains.count; i++) {
        leap_row row = row_to_write(file, job, CHAINS, job->grid.chains.first + i);
        leap_fields_move_state(&row, c->chains[i].state);
        leap_row_begin(&row, AHEAD_ROWS_FIELD);
        leap_row_move_shared(&row, c->ahead_rows, LEAP_COUNT(c->ahead_rows));
        leap_vectors_move(row, &c->chains[i]);
    }
}

/* Goes on to the next row. */
static void move_draw(void *context, leap_ahead_draw *draw, double *position)
{
    leap_row *row = context;
    leap_fields_move_draw(row, draw);
    leap_row_begin(row, POSITION_FIELD);
    leap_row_move_parameters(row, position);
    row->index++;
}

leap_status leap_record_checkpoint_write(leap_record *record, const leap_job *job,
                                         const leap_record_checkpoint_counts *counts,
                                         leap_chain_totals *chains, leap_error *err)
{
    leap_status st = leap_trace_commit(record->trace, true, err);
    /* A run that has all its draws stores the summaries as it closes the trace. */
    if (st == LEAP_OK && leap_trace_count_committed(record->trace) < record->n_draws)
        st = leap_summaries_store(&record->summaries, record->trace, false, err);
    if (st == LEAP_OK)
        st = leap_backlog_prune(&record->backlog, leap_trace_count_committed(record->trace), err);
    st = leap_comm_agree(job->grid.world, st, err);
    contents c = {0};
    leap_checkpoint *file = NULL;
    if (st == LEAP_OK)
        st = survey(&c, record, job, chains, err);
    if (st == LEAP_OK)
        st = create_tables(&c, record, job, counts, &file, err);
    if (st == LEAP_OK) {
        write_chains(&c, job, file);
        leap_summaries_save(&record->summaries, leap_checkpoint_columns(file));
        leap_row row = row_to_write(file, job, AHEAD, c.ahead_rows[0]);
        st = leap_backlog_visit(&record->backlog, move_draw, &row, err);
        st = leap_checkpoint_publish(file, st, err);
    }
    free(c.chains);
    return st;
}

/* Collective, and agreed. A run goes on with the room that it began with. */
static leap_status adopt_layout(leap_checkpoint *file, leap_record *record, const leap_job *job,
                                leap_error *err)
{
    leap_sampler_settings *settings = &record->settings;
    settings->max_modes = (int)leap_checkpoint_integer(file, MAX_MODES_NAME);
    settings->transform_length = leap_checkpoint_integer(file, TRANSFORM_NAME);
    settings->n_transform_vectors = leap_checkpoint_integer(file, TRANSFORM_VECTORS_NAME);
    settings->max_rank = (int)leap_checkpoint_integer(file, MAX_RANK_NAME);
    settings->n_history = (int)leap_checkpoint_integer(file, HISTORY_NAME);
    if (leap_checkpoint_integer(file, "format_version") == 1)
        leap_vectors_find_room(row_to_read(file, job, CHAINS, 0), settings);
    const int64_t n_local = leap_checkpoint_integer(file, LOCAL_NAME);
    if (n_local == count_all_local(job))
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "cannot resume %s: %" PRId64 " of its parameters were local to a shard, and "
                     "%" PRId64 " are in this job; use the device and release that began the run",
                     record->output->path, n_local, count_all_local(job));
}

/* Collective over the group. Begins the engine at the chains' draws. */
static leap_status begin_engine(leap_checkpoint *file, const leap_record *record, leap_job *job,
                                leap_error *err)
{
    const leap_share chains = job->grid.chains;
    for (int64_t c = 0; c < chains.count; c++)
        leap_vectors_move_draw(row_to_read(file, job, CHAINS, chains.first + c), &record->settings,
                               job->positions + c * job->info->n_parameters);
    leap_status st = leap_comm_agree(job->grid.group, leap_checkpoint_status(file, err), err);
    if (st == LEAP_OK)
        st = leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
    if (st == LEAP_OK)
        st = leap_engine_begin(job->engine, &record->settings, job->positions, job->results, err);
    return st;
}

/* Local. The job's results are those at the chains' draws. */
static leap_status load_chain(leap_checkpoint *file, leap_record *record, const leap_job *job,
                              int c, leap_chain_reviser *revise, void *context, leap_error *err)
{
    leap_chain chain;
    leap_status st = leap_engine_lend(job->engine, c, &chain, err);
    if (st != LEAP_OK)
        return st;
    const leap_row row = row_to_read(file, job, CHAINS, job->grid.chains.first + c);
    *chain.state = (leap_chain_state){0};
    leap_fields_move_state(&row, chain.state);
    leap_vectors_move(row, &chain);
    record->past.iteration = leap_max(record->past.iteration, chain.state->iteration);
    st = leap_checkpoint_status(file, err);
    if (st == LEAP_OK)
        st = revise(context, &chain, job->results + c * (job->info->n_parameters + 1), err);
    return st == LEAP_OK ? leap_engine_return(job->engine, c, err) : st;
}

leap_status leap_record_checkpoint_restore_chains(leap_record *record, leap_job *job,
                                                  leap_chain_reviser *revise, void *context,
                                                  leap_record_checkpoint_counts *counts,
                                                  leap_error *err)
{
    leap_checkpoint *file = NULL;
    leap_status st = leap_checkpoint_open(job->grid.world, &record->claim, &file, err);
    if (st != LEAP_OK)
        return st;
    counts->n_start_gradients = leap_checkpoint_integer(file, START_GRADIENTS_NAME);
    counts->n_rejected = leap_checkpoint_integer(file, REJECTED_NAME);
    st = adopt_layout(file, record, job, err);
    if (st == LEAP_OK)
        st = begin_engine(file, record, job, err);
    for (int c = 0; st == LEAP_OK && c < job->grid.chains.count; c++)
        st = load_chain(file, record, job, c, revise, context, err);
    leap_checkpoint_destroy(file);
    leap_comm_max_int64(job->grid.world, &record->past.iteration, 1);
    return leap_comm_agree(job->grid.world, st, err);
}

/* Local. The rows of AHEAD among which this group's draws are. */
static leap_share find_ahead_rows(leap_checkpoint *file, const leap_job *job)
{
    const leap_share chains = job->grid.chains;
    if (chains.count == 0)
        return (leap_share){0};
    leap_columns *columns = leap_checkpoint_columns(file);
    int64_t first = 0, end = leap_columns_select(columns, AHEAD, CHAIN_FIELD).n_rows;
    if (leap_columns_select(columns, CHAINS, AHEAD_ROWS_FIELD).exists) {
        leap_columns_move(columns, chains.first, 0, 1, &first);
        leap_columns_move(columns, chains.first + chains.count - 1, 1, 1, &end);
    }
    return (leap_share){first, end - first};
}

/* Collective over the group, and agreed there. Passes over another group's draw. */
static leap_status replay_draw(leap_checkpoint *file, leap_record *record, const leap_job *job,
                               int64_t index, double *values, leap_error *err)
{
    const leap_share chains = job->grid.chains;
    leap_ahead_draw ahead = {0};
    leap_row row = row_to_read(file, job, AHEAD, index);
    leap_row_begin(&row, CHAIN_FIELD);
    leap_row_move_shared(&row, &ahead.chain, 1);
    const bool takes = leap_record_takes_draws(job) && ahead.chain >= chains.first &&
                       ahead.chain < chains.first + chains.count;
    if (takes)
        move_draw(&row, &ahead, job->positions);
    leap_status st = leap_comm_agree(job->grid.group, leap_checkpoint_status(file, err), err);
    if (st != LEAP_OK)
        return st;
    const leap_draw draw = {.chain = (int)(ahead.chain - chains.first),
                            .iteration = ahead.iteration,
                            .transition = ahead.transition,
                            .position = job->positions,
                            .values = values};
    bool is_rejected = false;
    if (takes)
        st = leap_draw_writer_write(leap_engine_writer(job->engine), draw.position, ahead.chain,
                                    draw.iteration, values, &is_rejected, err);
    if (takes && st == LEAP_OK)
        leap_record_draw(record, job, &draw);
    return leap_comm_agree(job->grid.group, st == LEAP_OK ? leap_record_status(record, err) : st,
                           err);
}

leap_status leap_record_checkpoint_restore_draws(leap_record *record, const leap_job *job,
                                                 leap_error *err)
{
    leap_checkpoint *file = NULL;
    leap_status st = leap_checkpoint_open(job->grid.world, &record->claim, &file, err);
    if (st != LEAP_OK)
        return st;
    leap_summaries_restore(&record->summaries, leap_checkpoint_columns(file), record->past.n_kept);
    const leap_share rows = find_ahead_rows(file, job);
    double *values = calloc((size_t)job->info->n_values + 1, sizeof *values);
    st = values ? leap_checkpoint_status(file, err) : LEAP_OUT_OF_MEMORY(err);
    st = leap_comm_agree(job->grid.group, st, err);
    for (int64_t i = 0; st == LEAP_OK && i < rows.count; i++)
        st = replay_draw(file, record, job, rows.first + i, values, err);
    free(values);
    leap_checkpoint_destroy(file);
    return leap_comm_agree(job->grid.world, st, err);
}
