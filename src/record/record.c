#include "record/record.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/diagnostics/diagnosis.h"
#include "base/console.h"

void leap_record_release(leap_record *record)
{
    leap_output_claim_release(&record->claim);
    leap_identity_clear(&record->identity);
    leap_backlog_close(&record->backlog);
    free(record->tuned.first.values);
}

static leap_trace_variable describe_variable(const leap_job *job, int index)
{
    const leap_output *output = &job->info->outputs[index];
    return (leap_trace_variable){
        .name = output->name,
        .is_int = output->is_int,
        .is_parameter = output->role == LEAP_ROLE_PARAMETER,
        .rank = output->rank,
        .dims = output->dims,
        .offset = output->offset,
        .is_sharded = output->is_sharded,
        .axis = output->axis,
        .first = output->first,
        .n_own = output->n_own,
        .labels = job->labels.of_outputs[index].by_axis,
    };
}

bool leap_record_takes_draws(const leap_job *job)
{
    return job->grid.shard == 0 || job->info->writes_together;
}

static leap_trace_options describe_trace(leap_record *record, const leap_job *job)
{
    const leap_grid *grid = &job->grid;
    return (leap_trace_options){
        .path = record->output->path,
        .claim = &record->claim,
        .n_chains = job->n_chains,
        .n_draws = record->n_draws,
        .continues = record->past.continues,
        .n_kept = record->past.n_kept,
        .first_chain = grid->chains.first,
        .n_local_chains = leap_record_takes_draws(job) ? grid->chains.count : 0,
        .writes_only_slabs = grid->shard > 0,
        .group = grid->group,
        .peers = grid->peers,
        .variables = record->variables,
        .n_variables = job->info->n_outputs,
        .without_statistics = job->request->is_generate_only,
        .extra_statistic = record->extra_statistic,
    };
}

typedef struct {
    char text[32];
} size_text;

static size_text format_size(double n_bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB", "PB"};
    double size = n_bytes / 1e3;
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < LEAP_COUNT(units); unit++)
        size /= 1e3;
    size_text result;
    snprintf(result.text, sizeof result.text, "%.3g %s", size, units[unit]);
    return result;
}

/* Filling the disk only to find it too small would harm the disk's other users. */
static leap_status check_room(leap_record *record, const leap_job *job, leap_error *err)
{
    const leap_trace_options options = describe_trace(record, job);
    double n_bytes = 0;
    leap_status st = leap_trace_measure(&options, &n_bytes, err);
    if (st != LEAP_OK)
        return st;
    double n_free = leap_output_claim_room(&record->claim);
    struct stat about;
    if (options.continues && stat(options.path, &about) == 0)
        n_free += (double)about.st_size;
    if (n_bytes > n_free)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s needs %s, but its disk has %s free; leave long variables out with "
                         "--drop or --summarise, or keep fewer --draws and raise --thin",
                         options.path, format_size(n_bytes).text, format_size(n_free).text);
    fprintf(leap_messages(), "trace: %s%s in %s\n", record->until_ess > 0 ? "up to " : "",
            format_size(n_bytes).text, options.path);
    if (options.continues)
        fprintf(leap_messages(), "resuming from %s, with %" PRId64 " of %" PRId64 " draws\n",
                record->past.has_chains ? record->claim.checkpoint_path : "the start",
                options.n_kept, options.n_draws);
    return LEAP_OK;
}

leap_status leap_record_plan(leap_record *record, leap_job *job, leap_error *err)
{
    record->variables = LEAP_ZEROS(&job->memory, leap_trace_variable, job->info->n_outputs);
    for (int i = 0; record->variables && i < job->info->n_outputs; i++)
        record->variables[i] = describe_variable(job, i);
    if (record->computes_draws)
        record->values = LEAP_ZEROS(&job->memory, double, job->info->n_values);
    else if (job->n_chains > 1 && (job->grid.shard == 0 || leap_has_locals(&record->settings)))
        leap_backlog_open(&record->backlog, job, &record->claim);
    leap_status st = leap_allocations_status(&job->memory, err);
    if (st == LEAP_OK)
        st = leap_summaries_open(&record->summaries, job, record->output->summarise,
                                 leap_record_takes_draws(job), record->variables, err);
    if (st == LEAP_OK && leap_job_is_root(job))
        st = check_room(record, job, err);
    return leap_comm_agree(job->grid.world, st, err);
}

leap_status leap_record_open(leap_record *record, leap_job *job, int64_t n_room, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const leap_attribute of_job[] = {
        {LEAP_RECORD_RUN_ID, .integer = record->past.run_id},
        {LEAP_RECORD_UNTIL_ESS, .integer = record->until_ess},
        {LEAP_RECORD_DRAWS, .integer = record->n_draws},
        {LEAP_RECORD_FINISHED, .integer = false},
        {LEAP_RECORD_LABELS, .text = job->labels.record.labels},
        {LEAP_RECORD_AXES, .text = job->labels.record.axes},
        {LEAP_RECORD_COLUMNS, .text = job->labels.record.columns},
        {"device", .text = leap_engine_name(job->engine)},
        {"device_reason", .text = job->device.reason.message},
        {"gpu", .text = job->device.is_gpu ? job->device.gpu.name : "none"},
        {"reduce", .text = job->device.reduction},
        {"simd", .text = leap_module_describe(job->module).simd},
        {"ranks", .integer = leap_comm_size(grid->world)},
        {"shards", .integer = grid->n_shards},
    };
    leap_attribute attributes[LEAP_IDENTITY_SIZE + LEAP_COUNT(of_job)];
    const int n_fixed = record->past.continues ? 0 : record->identity.count;
    memcpy(attributes, record->identity.attributes, (size_t)n_fixed * sizeof *attributes);
    memcpy(attributes + n_fixed, of_job, sizeof of_job);
    leap_trace_options options = describe_trace(record, job);
    options.n_draws = n_room;
    options.attributes = attributes;
    options.n_attributes = n_fixed + (int)LEAP_COUNT(of_job);
    return leap_trace_create(grid->world, &options, &record->trace, err);
}

static void add_draw(leap_record *record, const leap_job *job, const leap_draw *draw, double extra)
{
    const leap_trace_stats stats = {
        .lp = draw->transition.log_density,
        .acceptance_rate = draw->transition.acceptance_rate,
        .step_size = draw->transition.step_size,
        .energy = draw->transition.energy,
        .tree_depth = draw->transition.tree_depth,
        .n_steps = draw->transition.n_steps,
        .diverging = draw->transition.is_divergent,
        .extra = extra,
    };
    const leap_ahead_draw ahead = {
        .chain = job->grid.chains.first + draw->chain,
        .draw = (draw->iteration - record->settings.n_warmup) / record->settings.thin - 1,
        .iteration = draw->iteration,
        .transition = draw->transition,
    };
    leap_summaries_add(&record->summaries, draw->chain, draw->values);
    leap_error later, *err = record->status == LEAP_OK ? &record->error : &later;
    const leap_status st = leap_trace_append(record->trace, ahead.chain, draw->values, &stats, err);
    if (record->status == LEAP_OK)
        record->status = st;
    if (record->status == LEAP_OK)
        record->status = leap_backlog_add(&record->backlog, &ahead, draw->position, err);
}

void leap_record_draw(leap_record *record, const leap_job *job, const leap_draw *draw)
{
    add_draw(record, job, draw, NAN);
}

leap_status leap_record_compute_draw(leap_record *record, const leap_job *job, leap_draw *draw,
                                     double extra, leap_error *err)
{
    if (!leap_record_takes_draws(job))
        return LEAP_OK;
    bool is_rejected = false;
    const leap_status st = leap_draw_writer_write(
        leap_engine_writer(job->engine), draw->position, job->grid.chains.first + draw->chain,
        draw->iteration, record->values, &is_rejected, err);
    if (is_rejected && record->n_rejected++ == 0)
        record->rejection = *err;
    draw->values = record->values;
    if (st == LEAP_OK)
        add_draw(record, job, draw, extra);
    return st;
}

leap_status leap_record_status(const leap_record *record, leap_error *err)
{
    if (record->status != LEAP_OK)
        *err = record->error;
    return record->status;
}

/* Collective. Gives every rank the whole count, and one reason. */
static void pool_rejections(leap_record *record, const leap_job *job)
{
    leap_comm_agree(job->grid.world, record->rejection.message[0] ? LEAP_FAILED : LEAP_OK,
                    &record->rejection);
    if (job->grid.shard > 0)
        record->n_rejected = 0;
    leap_comm_sum_int64(job->grid.world, &record->n_rejected, 1);
}

/* Collective. */
static void list_by_rank(const leap_record *record, const leap_job *job)
{
    enum { N_COUNTS = 2 };
    leap_attribute figures[N_COUNTS + LEAP_N_TIMES] = {
        {"threads", .integer = leap_job_count_threads(job)},
        {"rows_visited", .integer = leap_engine_rows_visited(job->engine)},
    };
    const bool is_timed = record->times.setup_s > 0;
    if (is_timed)
        leap_times_describe(&record->times, job, figures + N_COUNTS);
    leap_trace_list_by_rank(record->trace, figures, N_COUNTS + is_timed * LEAP_N_TIMES);
}

/* Collective, and agreed. A failed job keeps the summaries of its draws too. One that failed before
 * it took any may not have restored the earlier ones, and so leaves the trace's. */
static leap_status store_summaries(leap_record *record, const leap_job *job, leap_status st,
                                   leap_error *err)
{
    if (st == LEAP_OK)
        return leap_summaries_store(&record->summaries, record->trace, true, err);
    int64_t has_new_draws = record->summaries.has_new_draws;
    leap_comm_max_int64(job->grid.world, &has_new_draws, 1);
    if (has_new_draws)
        leap_summaries_store(&record->summaries, record->trace, true, &(leap_error){0});
    return st;
}

leap_status leap_record_close(leap_record *record, leap_job *job, int64_t n_gradients,
                              bool is_finished, leap_status st, leap_error *err)
{
    enum { N_COUNTERS = 9, MAX_EXTRA = 32 };
    st = store_summaries(record, job, st, err);
    is_finished &= st == LEAP_OK;
    pool_rejections(record, job);
    list_by_rank(record, job);
    leap_attribute attributes[N_COUNTERS + 1 + MAX_EXTRA] = {
        {"gradient_evaluations", .integer = n_gradients},
        {LEAP_RECORD_FINISHED, .integer = is_finished},
        {LEAP_DIAGNOSIS_DIVERGENT, .integer = record->n_divergent},
        {LEAP_DIAGNOSIS_AT_MAX_DEPTH, .integer = record->n_at_max_depth},
        {LEAP_DIAGNOSIS_REJECTED, .integer = record->n_rejected},
        {LEAP_DIAGNOSIS_LACKS_ESS, .integer = record->lacks_ess},
        {LEAP_DIAGNOSIS_NONSTATIONARY, .integer = record->n_nonstationary},
        {LEAP_DIAGNOSIS_LOST_STARTS, .integer = record->n_lost_starts},
        {LEAP_DIAGNOSIS_LOWER_STARTS, .integer = record->n_lower_starts},
    };
    int n_attributes = N_COUNTERS;
    if (record->rejection.message[0]) /* or else an earlier job's stays */
        attributes[n_attributes++] =
            (leap_attribute){LEAP_DIAGNOSIS_REJECTION, .text = record->rejection.message};
    assert(record->n_extra_attributes <= MAX_EXTRA);
    for (int i = 0; i < record->n_extra_attributes; i++)
        attributes[n_attributes++] = record->extra_attributes[i];
    leap_trace *trace = record->trace;
    record->trace = NULL;
    leap_error ignored;
    const leap_status closed = leap_trace_close(
        trace, attributes, n_attributes, &record->tuned.source, st == LEAP_OK ? err : &ignored);
    return st == LEAP_OK ? closed : st;
}
