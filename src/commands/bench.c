/* Times the pass that sampling makes at every leapfrog step, and then whole steps, at the chains'
 * starting points. */
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "base/console.h"
#include "commands/commands.h"
#include "io/text/json_print.h"
#include "optimize/initial_points.h"
#include "sample/algorithms.h"

/* Passes are timed in runs that are long enough for the clock, over about half a second. */
enum { MIN_RUN_NS = 2000000, TOTAL_NS = 500000000, MIN_RUNS = 5, MAX_RUNS = 251 };

/* Steps are timed in trajectories of this depth, or less if one would last longer than this. */
enum { TREE_DEPTH = 5, USUAL_MAX_DEPTH = 10 };
static const double longest_trajectory_s = 4.0;

/* What a run repeats. */
typedef struct {
    leap_job *job;
    int64_t n_steps; /* in a trajectory, or 0 for a pass alone */
} repetition;

/* Collective, and agreed. The time of the slowest rank. */
static leap_status time_run(repetition r, int64_t n_times, int64_t *time_ns, leap_error *err)
{
    leap_job *job = r.job;
    leap_chain_totals totals;
    leap_comm_barrier(job->grid.world);
    const double begin_s = omp_get_wtime();
    const leap_status st =
        r.n_steps > 0
            ? leap_engine_advance(job->engine, n_times * r.n_steps, INFINITY, &totals, err)
            : leap_engine_evaluate(job->engine, job->positions, job->results, n_times, err);
    *time_ns = (int64_t)(1e9 * (omp_get_wtime() - begin_s));
    leap_comm_max_int64(job->grid.world, time_ns, 1);
    return leap_comm_agree(job->grid.world, st, err);
}

static int compare_times(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Collective, and agreed. Lengthens the run until its time follows its length, and so is no longer
 * that of reading the clock or waking the threads. */
static leap_status choose_length(repetition r, int64_t *n_times, leap_error *err)
{
    int64_t shorter_ns = INT64_MAX, time_ns = 0;
    for (*n_times = 1;; *n_times *= 3) {
        leap_status st = time_run(r, *n_times, &time_ns, err);
        if (st != LEAP_OK || time_ns >= TOTAL_NS / MIN_RUNS ||
            (time_ns >= MIN_RUN_NS && time_ns / 2 >= shorter_ns))
            return st;
        shorter_ns = time_ns;
    }
}

/* Collective, and agreed. The median time of one pass or trajectory. */
static leap_status time_once(repetition r, double *median_s, leap_error *err)
{
    int64_t times_ns[MAX_RUNS], total_ns = 0, n_times = 0;
    int n_runs = 0;
    leap_status st = choose_length(r, &n_times, err);
    while (st == LEAP_OK && n_runs < MAX_RUNS &&
           (n_runs < MIN_RUNS || total_ns < TOTAL_NS || n_runs % 2 == 0)) {
        st = time_run(r, n_times, &times_ns[n_runs], err);
        total_ns += times_ns[n_runs++];
    }
    if (st != LEAP_OK)
        return st;
    qsort(times_ns, (size_t)n_runs, sizeof *times_ns, compare_times);
    const int64_t median_ns = times_ns[n_runs / 2];
    *median_s = 1e-9 * (double)median_ns / (double)n_times;
    return LEAP_OK;
}

/* The steps are too short for a trajectory to turn or diverge, and no draw is kept. */
static leap_sampler_settings choose_sampler(const void *context, int64_t n_parameters,
                                            const leap_parameter_layout *layout)
{
    (void)context;
    return (leap_sampler_settings){.n_parameters = n_parameters,
                                   .n_draws = 1,
                                   .thin = INT64_MAX,
                                   .max_depth = USUAL_MAX_DEPTH,
                                   .step_size = 1e-30,
                                   .has_fixed_step_size = true,
                                   .layout = *layout};
}

/* Collective, and agreed. A random walk has one step in each iteration. */
static leap_status time_step(leap_job *job, const leap_sampler_settings *settings, double pass_s,
                             double *step_s, leap_error *err)
{
    const bool walks = job->request->build.without_gradient;
    int depth = walks ? 1 : TREE_DEPTH;
    while (depth > 1 && ldexp(pass_s, depth) > longest_trajectory_s)
        depth--;
    leap_status st = leap_engine_begin(job->engine, settings, job->positions, job->results, err);
    for (int c = 0; st == LEAP_OK && c < job->grid.chains.count; c++) {
        leap_chain chain;
        if ((st = leap_engine_lend(job->engine, c, &chain, err)) != LEAP_OK)
            break;
        chain.state->trajectory_kind =
            walks ? LEAP_TRAJECTORY_RANDOM_WALK : LEAP_TRAJECTORY_NO_U_TURN;
        chain.state->depth_limit = depth;
        chain.state->adaptation.next_sync = INT64_MAX;
        st = leap_engine_return(job->engine, c, err);
    }
    const repetition trajectory = {job, ((int64_t)1 << depth) - 1};
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK)
        st = time_once(trajectory, step_s, err);
    *step_s /= (double)trajectory.n_steps;
    return st;
}

/* How many calls of the kernels make one pass on this rank. */
static int64_t count_batches(const leap_job *job)
{
    const int64_t width = leap_module_describe(job->module).batch_width;
    int64_t n_batches = 0;
    for (int thread = 0; thread < job->layout.n_chain_threads; thread++) {
        const leap_share chains =
            leap_share_of(job->grid.chains.count, job->layout.n_chain_threads, thread);
        n_batches += (chains.count + width - 1) / width;
    }
    return n_batches;
}

typedef struct {
    double pass_s, step_s; /* for all the chains */
    int64_t message_bytes;
} measures;

static void print_result(const leap_job *job, measures m, const int64_t *n_rows)
{
    const leap_module_info module = leap_module_describe(job->module);
    const leap_parameter_layout *parameters = &job->info->parameters;
    const int n_ranks = leap_comm_size(job->grid.world);
    fprintf(leap_results(), "{\"seconds_per_gradient\": ");
    leap_json_print_number(leap_results(), m.pass_s / (double)job->n_chains);
    fprintf(leap_results(), ", \"seconds_per_step\": ");
    leap_json_print_number(leap_results(), m.step_s / (double)job->n_chains);
    fprintf(leap_results(), ", \"message_bytes\": %" PRId64 ", \"local_parameters\": %" PRId64,
            m.message_bytes, parameters->n_all - parameters->n_shared);
    fprintf(leap_results(),
            ", \"chains\": %" PRId64 ", \"ranks\": %d, \"shards\": %d, \"threads\": %d, "
            "\"device\": \"%s\", \"simd\": \"%s\", \"batch_width\": %d, \"cached\": %s, "
            "\"parameters\": %" PRId64 ", \"rows\": %" PRId64 ", \"rows_visited\": [",
            job->n_chains, n_ranks, job->grid.n_shards, leap_job_count_threads(job),
            leap_engine_name(job->engine), module.simd, module.batch_width,
            module.was_cached ? "true" : "false", parameters->n_all, job->info->n_rows);
    for (int rank = 0; rank < n_ranks; rank++)
        fprintf(leap_results(), "%s%" PRId64, rank > 0 ? ", " : "", n_rows[rank]);
    fprintf(leap_results(), "], \"rows_collapsed\": %" PRId64 ", \"reduce\": \"%s\", \"gpu\": ",
            job->info->collapse.n_rows, job->device.reduction);
    leap_json_print_string(leap_results(), job->device.is_gpu ? job->device.gpu.name : "none");
    fprintf(leap_results(), ", \"device_reason\": ");
    leap_json_print_string(leap_results(), job->device.reason.message);
    fprintf(leap_results(), "}\n");
}

static leap_status bench(leap_job *job, void *context, leap_error *err)
{
    (void)context;
    int64_t n_gradients = 0, time_ns = 0;
    leap_status st = leap_initial_points_find(job, &n_gradients, err);
    const int64_t n_rows_before = leap_engine_rows_visited(job->engine);
    if (st == LEAP_OK)
        st = time_run((repetition){job, 0}, 1, &time_ns, err);
    const int64_t n_rows = leap_engine_rows_visited(job->engine) - n_rows_before;
    const leap_sampler_settings settings =
        choose_sampler(NULL, job->info->n_parameters, &job->info->parameters);
    measures m = {.message_bytes = leap_engine_count_message_bytes(job->engine, &settings)};
    m.message_bytes += job->grid.n_shards > 1 ? job->info->density_message_bytes : 0;
    if (st == LEAP_OK)
        st = time_once((repetition){job, 0}, &m.pass_s, err);
    if (st == LEAP_OK)
        st = time_step(job, &settings, m.pass_s, &m.step_s, err);
    const int64_t n_batches = count_batches(job);
    int64_t *by_rank = LEAP_ZEROS(&job->memory, int64_t,
                                  leap_job_is_root(job) ? leap_comm_size(job->grid.world) : 0);
    if (st != LEAP_OK || (st = leap_job_check_memory(job, err)) != LEAP_OK)
        return st;
    const int64_t own = n_batches > 0 ? n_rows / n_batches : 0;
    leap_comm_gather(job->grid.world, &own, sizeof own, by_rank);
    if (leap_job_is_root(job))
        print_result(job, m, by_rank);
    return st;
}

leap_status leap_run_bench(const leap_command_call *call, leap_error *err)
{
    leap_job_request request = leap_command_request_job(call);
    request.choose_sampler = choose_sampler;
    request.may_have_local_parameters =
        leap_settings_allow_local_parameters(&call->options->sampler);
    return leap_job_run(call->world, &request, bench, NULL, err);
}
