/* Every rank is a shard, and takes its rows a block at a time through all the draws. Where the rows
 * of a draw do not depend on each other, only the block's are computed. Otherwise each block costs
 * whole draws, so it is as large as memory allows. */
#include "commands/loo_recompute.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "base/parallel.h"
#include "jit/dropped.h"
#include "job/inputs.h"
#include "model/draw_writer.h"
#include "record/observations.h"
#include "resources/memory.h"

/* A block's working memory, and that of the threads' draws, are each at most this, and at most a
 * part of the rank's memory. */
enum { MAX_BYTES = 1 << 30, BUDGET_PARTS = 4 };
/* Short blocks stay in cache, but each repeats the work that is not on rows. */
enum { MIN_BLOCK_ROWS = 4096, ROWS_PER_PARAMETER = 16 };

typedef struct {
    leap_draw_writer *draw_writer;
    double *values; /* of a draw */
} worker;

typedef struct {
    leap_job_request request;
    leap_posterior_draws *trace;
    leap_loo_fit *fit;
    bool is_own_program;
    leap_job *job;

    /* The log likelihood is [n_outer][n_rows][n_inner], of which a draw's values hold `held`. This
     * rank takes `own`, counted from the first of those. */
    int64_t offset, n_outer, n_rows, n_inner;
    leap_share held, own;

    int64_t block_rows, n_blocks;
    int n_workers;
    worker *workers;
    leap_psis *psis;
    double *positions, *batch; /* each has a row for every draw of a batch */
} recomputation;

/* What the workers compute together: some rows of the log likelihood, for draws of one chain. */
typedef struct {
    const recomputation *r;
    int64_t chain;
    leap_share draws, rows;
} batch;

static int64_t count_points(const recomputation *r, int64_t n_rows)
{
    return r->n_outer * n_rows * r->n_inner;
}

/* Adds the job's digests to the fit's, since --model's program may have other names for the data.
 */
static void add_digests(void *context)
{
    const recomputation *r = context;
    leap_fit_inputs *inputs = &r->trace->inputs;
    for (int i = 0; i < r->job->info->digests.count; i++) {
        leap_data_digest digest = r->job->info->digests.items[i];
        const leap_data_digest *known = leap_digests_find(inputs->digests, digest.name);
        digest.name = leap_arena_format(inputs->arena, "%s", digest.name);
        if (known)
            inputs->digests.items[known - inputs->digests.items] = digest;
        else
            LEAP_APPEND(inputs->arena, inputs->digests.items, inputs->digests.count, digest);
    }
}

/* Leaving out an observation means nothing for data that the fit did not see. */
static leap_status check_data(recomputation *r, leap_error *err)
{
    for (int i = 0; i < r->job->info->digests.count; i++) {
        const leap_data_digest *now = &r->job->info->digests.items[i];
        const leap_data_digest *then = leap_digests_find(r->trace->inputs.digests, now->name);
        if (then && leap_digests_compare(now, then) != LEAP_DIGESTS_AGREE)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "the data variable %s is not what %s was fitted to; give the data "
                             "and the options for reading them that its run had",
                             now->name, r->fit->name);
    }
    const leap_status st =
        r->is_own_program
            ? LEAP_OK
            : leap_observations_check_fitted(&r->trace->inputs, leap_program_tree(r->job->program),
                                             r->job->info->digests, r->fit->variable, err);
    return st == LEAP_OK ? leap_arena_run(r->trace->inputs.arena, add_digests, r, err) : st;
}

static leap_status find_rows(recomputation *r, leap_error *err)
{
    const leap_job *job = r->job;
    const leap_output *output = job->info->outputs;
    if (job->info->n_outputs != 1)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is a tuple, not a log likelihood",
                         r->fit->variable);
    r->fit->shape = leap_shape_of(output->rank, output->dims);
    r->offset = output->offset;
    r->n_outer = r->n_inner = 1;
    r->n_rows = output->is_sharded ? output->dims[output->axis] : output->count;
    for (int axis = 0; output->is_sharded && axis < output->rank; axis++) {
        r->n_outer *= axis < output->axis ? output->dims[axis] : 1;
        r->n_inner *= axis > output->axis ? output->dims[axis] : 1;
    }
    r->held = output->is_sharded ? (leap_share){output->first, output->n_own}
                                 : (leap_share){0, r->n_rows};
    r->own = output->is_sharded ? (leap_share){0, output->n_own}
                                : leap_share_of(r->n_rows, job->grid.n_shards, job->grid.shard);
    return LEAP_OK;
}

/* Collective. The blocks are the same on every rank, since a draw may be collective. */
static void plan_blocks(recomputation *r)
{
    const leap_model_info *info = r->job->info;
    const char *source = NULL;
    const double n_bytes =
        fmin(leap_memory_find_share(r->job->grid.world, &source) / BUDGET_PARTS, MAX_BYTES);
    const double row_bytes = (double)count_points(r, 1) * (double)leap_loo_point_bytes(r->fit);
    const int64_t n_most = (r->n_rows + r->job->grid.n_shards - 1) / r->job->grid.n_shards;
    double n_rows = fmin(n_bytes / row_bytes, (double)leap_min(n_most, r->fit->max_block));
    if (info->writes_rows_apart)
        n_rows =
            fmin(n_rows, fmax(MIN_BLOCK_ROWS, ROWS_PER_PARAMETER * (double)info->n_parameters));
    r->block_rows = (int64_t)fmax(n_rows, 1);
    r->n_blocks = (n_most + r->block_rows - 1) / r->block_rows;
    const bool is_collective =
        info->writes_together && !info->writes_rows_apart && r->job->grid.n_shards > 1;
    const double n_affordable = n_bytes / ((double)info->n_values + 1) / sizeof(double);
    r->n_workers = is_collective ? 1 : (int)fmax(fmin(r->fit->options.n_threads, n_affordable), 1);
}

static leap_status allocate(recomputation *r, leap_error *err)
{
    const leap_model_info *info = r->job->info;
    leap_allocations *memory = &r->job->memory;
    const int64_t capacity = count_points(r, r->block_rows) + 1;
    r->psis = leap_psis_create(&r->fit->options, capacity);
    r->batch = LEAP_ZEROS(memory, double, capacity *LEAP_LOO_BATCH_DRAWS);
    r->positions = LEAP_ZEROS(memory, double, info->n_parameters *LEAP_LOO_BATCH_DRAWS);
    r->workers = LEAP_ZEROS(memory, worker, r->n_workers);
    leap_status st = r->psis && r->workers ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int t = 0; st == LEAP_OK && t < r->n_workers; t++) {
        r->workers[t].values = LEAP_ZEROS(memory, double, info->n_values);
        st = leap_draw_writer_create(r->job->model, &r->workers[t].draw_writer, err);
    }
    return st == LEAP_OK ? leap_allocations_status(memory, err) : st;
}

/* Fills the batch's d-th draw, which is [n_outer][rows.count][n_inner]. */
static leap_status compute_draw(const batch *b, const worker *w, int64_t d, leap_error *err)
{
    const recomputation *r = b->r;
    const leap_share rows = b->rows;
    const int64_t chain = b->chain, draw = b->draws.first + d;
    const double *position = r->positions + d * r->job->info->n_parameters;
    double *log_liks = r->batch + d * count_points(r, rows.count);
    double *first = w->values + r->offset + rows.first * r->n_inner;
    const int64_t stride = r->held.count * r->n_inner, length = rows.count * r->n_inner;
    bool is_rejected = false;
    leap_status st = LEAP_OK;
    if (r->job->info->writes_rows_apart) {
        for (int64_t outer = 0; outer < r->n_outer; outer++) {
            for (int64_t i = 0; i < length; i++)
                first[outer * stride + i] = NAN;
        }
        st = leap_draw_writer_write_rows(w->draw_writer, position, chain, draw, rows, w->values,
                                         &is_rejected, err);
    } else {
        st = leap_draw_writer_write(w->draw_writer, position, chain, draw, w->values, &is_rejected,
                                    err);
    }
    if (st == LEAP_OK && is_rejected)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: %s cannot be computed for draw %" PRId64 " of chain %" PRId64 ":\n%s",
                         r->fit->name, r->fit->variable, draw + 1, chain + 1, err->message);
    for (int64_t outer = 0; outer < r->n_outer; outer++)
        memcpy(log_liks + outer * length, first + outer * stride, (size_t)length * sizeof *first);
    return st;
}

static leap_status compute_share(void *context, int thread, leap_error *err)
{
    const batch *b = context;
    leap_status st = LEAP_OK;
    for (int64_t d = thread; st == LEAP_OK && d < b->draws.count; d += b->r->n_workers)
        st = compute_draw(b, &b->r->workers[thread], d, err);
    return st;
}

/* Collective, and agreed. */
static leap_status add_batch(const recomputation *r, int64_t chain, leap_share draws,
                             leap_share rows, leap_error *err)
{
    leap_comm *world = r->job->grid.world;
    leap_status st = leap_posterior_draws_read(r->trace, r->job, chain, draws, r->positions, err);
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK)
        return st;
    st = leap_parallel_run(r->n_workers, compute_share, &(batch){r, chain, draws, rows}, err);
    if (st == LEAP_OK)
        leap_psis_add(r->psis, r->batch, draws.count);
    return leap_comm_agree(world, st, err);
}

static bool keep_block(const recomputation *r, leap_share rows)
{
    const leap_psis_point *point = leap_psis_finish(r->psis);
    bool is_kept = true;
    for (int64_t outer = 0; outer < r->n_outer; outer++) {
        const int64_t first = (outer * r->n_rows + r->held.first + rows.first) * r->n_inner;
        for (int64_t i = 0; is_kept && i < rows.count * r->n_inner; i++)
            is_kept = leap_loo_add_row(r->fit, first + i, *point++);
    }
    return is_kept;
}

/* Collective, and agreed. */
static leap_status add_block(const recomputation *r, int64_t block, leap_error *err)
{
    const int64_t n_before = leap_min(block * r->block_rows, r->own.count);
    const leap_share rows = {r->own.first + n_before,
                             leap_min(r->block_rows, r->own.count - n_before)};
    const int64_t n_chains = r->trace->n_chains, n_draws = r->trace->n_draws;
    leap_psis_begin(r->psis, count_points(r, rows.count));
    for (int64_t chain = 0; chain < n_chains; chain++) {
        for (int64_t first = 0; first < n_draws; first += LEAP_LOO_BATCH_DRAWS) {
            const leap_share draws = {first, leap_min(LEAP_LOO_BATCH_DRAWS, n_draws - first)};
            const leap_status st = add_batch(r, chain, draws, rows, err);
            if (st != LEAP_OK)
                return st;
            leap_loo_report(r->fit, (block * n_chains + chain) * n_draws + first + draws.count,
                            r->n_blocks * n_chains * n_draws);
        }
    }
    return leap_comm_agree(r->job->grid.world,
                           keep_block(r, rows) ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
}

static leap_status recompute(leap_job *job, void *context, leap_error *err)
{
    recomputation *r = context;
    r->job = job;
    leap_status st = check_data(r, err);
    if (st == LEAP_OK)
        st = leap_posterior_draws_check(r->trace, job, err);
    if (st == LEAP_OK)
        st = find_rows(r, err);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK)
        st = leap_loo_measure_efficiency(job->grid.world, r->trace->reader, r->fit, err);
    if (st != LEAP_OK)
        return st;
    plan_blocks(r);
    const leap_status own = allocate(r, err);
    st = leap_comm_agree(job->grid.world, own, err);
    assert(own == LEAP_OK || st != LEAP_OK);
    for (int64_t block = 0; st == LEAP_OK && block < r->n_blocks; block++)
        st = add_block(r, block, err);
    for (int t = 0; r->workers && t < r->n_workers; t++)
        leap_draw_writer_destroy(r->workers[t].draw_writer);
    leap_psis_destroy(r->psis);
    return st;
}

/* The trace holds its program's includes as one text, so they are read again from files, which may
 * have changed. */
static bool has_same_includes(const recomputation *r, const leap_program *program)
{
    char *joined = leap_trace_reader_text(r->trace->reader, "included");
    const char *rest = joined ? joined : "", *text = NULL;
    for (int i = 0; rest && (text = leap_program_included(program, i)); i++)
        rest = strncmp(rest, text, strlen(text)) == 0 ? rest + strlen(text) : NULL;
    const bool is_same = rest && *rest == '\0';
    free(joined);
    return is_same;
}

/* Says what is missing in loo's own terms, before the job can fail with a vaguer message. */
static leap_status check_inputs(const recomputation *r, leap_error *err)
{
    const leap_job_request *request = &r->request;
    const char *trace = r->fit->name, *variable = r->fit->variable;
    if (r->is_own_program && (!request->program_text || !*request->program_text))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has no %s, and no program to compute it; name the log likelihood with "
                         "--variable, or a program with --model",
                         trace, variable);
    leap_program *program = NULL;
    leap_status st =
        leap_program_create(request->program_name, request->program_text, &program, err);
    if (r->is_own_program && (st != LEAP_OK || !has_same_includes(r, program)))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                       "%s has no %s, and the files that its program included are not beside it as "
                       "they were; name the program with --model",
                       trace, variable);
    else if (st == LEAP_OK && !leap_program_has_variable(program, variable))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                       "%s%s has no %s. Add that generated quantity, with each observation's log "
                       "density, and give the program to --model; there is no need to sample again",
                       r->is_own_program ? "the program of " : "", request->program_name, variable);
    else if (st == LEAP_OK && r->is_own_program && !leap_inputs_are_given(request->data))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                       "%s does not hold %s; to compute it again, give the run's data with --data",
                       trace, variable);
    leap_program_destroy(program);
    return st;
}

leap_status leap_loo_recompute(leap_comm *world, leap_posterior_draws *trace,
                               const leap_job_request *request, leap_loo_fit *fit, leap_error *err)
{
    recomputation r = {*request, trace, fit, .is_own_program = !request->program_name};
    char *text = r.is_own_program ? leap_trace_reader_text(trace->reader, "program") : NULL;
    r.request.program_name = r.is_own_program ? fit->name : request->program_name;
    r.request.program_text = text;
    r.request.build.keep = (leap_words){&fit->variable, 1};
    r.request.seed = trace->seed;
    r.request.layout = (leap_layout_options){.n_chains = 1,
                                             .n_shards = leap_comm_size(world),
                                             .n_threads = 1,
                                             .device = LEAP_DEVICE_CPU};
    r.request.is_quiet = true;
    leap_status st = leap_comm_agree(world, check_inputs(&r, err), err);
    if (st == LEAP_OK)
        st = leap_job_run(world, &r.request, recompute, &r, err);
    free(text);
    return st;
}
