/* Times the pass that sampling makes at every leapfrog step, at the chains' starting points. */
#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

#include "base/console.h"
#include "commands/commands.h"
#include "io/text/json_print.h"
#include "optimize/initial_points.h"

/* Passes are timed in runs that are long enough for the clock, over about half a second. */
enum { MIN_RUN_NS = 2000000, TOTAL_NS = 500000000, MIN_RUNS = 5, MAX_RUNS = 251 };

/* Collective, and agreed. The time of the slowest rank. */
static leap_status time_run(leap_job *job, int64_t n_passes, int64_t *time_ns, leap_error *err)
{
    leap_comm_barrier(job->grid.world);
    const double begin_s = omp_get_wtime();
    leap_status st = leap_engine_evaluate(job->engine, job->positions, job->results, n_passes, err);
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
static leap_status choose_passes(leap_job *job, int64_t *n_passes, leap_error *err)
{
    int64_t shorter_ns = INT64_MAX, time_ns = 0;
    for (*n_passes = 1;; *n_passes *= 3) {
        leap_status st = time_run(job, *n_passes, &time_ns, err);
        if (st != LEAP_OK || time_ns >= TOTAL_NS / MIN_RUNS ||
            (time_ns >= MIN_RUN_NS && time_ns / 2 >= shorter_ns))
            return st;
        shorter_ns = time_ns;
    }
}

/* Collective, and agreed. */
static leap_status time_pass(leap_job *job, int64_t n_passes, double *median_s, leap_error *err)
{
    int64_t times_ns[MAX_RUNS], total_ns = 0;
    int n_runs = 0;
    while (n_runs < MAX_RUNS && (n_runs < MIN_RUNS || total_ns < TOTAL_NS || n_runs % 2 == 0)) {
        leap_status st = time_run(job, n_passes, &times_ns[n_runs], err);
        if (st != LEAP_OK)
            return st;
        total_ns += times_ns[n_runs++];
    }
    qsort(times_ns, (size_t)n_runs, sizeof *times_ns, compare_times);
    const int64_t median_ns = times_ns[n_runs / 2];
    *median_s = 1e-9 * (double)median_ns / (double)n_passes;
    return LEAP_OK;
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

static void print_result(const leap_job *job, double pass_s, const int64_t *n_rows)
{
    const leap_module_info module = leap_module_describe(job->module);
    const int n_ranks = leap_comm_size(job->grid.world);
    fprintf(leap_results(), "{\"seconds_per_gradient\": ");
    leap_json_print_number(leap_results(), pass_s / (double)job->n_chains);
    fprintf(leap_results(),
            ", \"chains\": %" PRId64 ", \"ranks\": %d, \"shards\": %d, \"threads\": %d, "
            "\"device\": \"%s\", \"simd\": \"%s\", \"batch_width\": %d, \"cached\": %s, "
            "\"parameters\": %" PRId64 ", \"rows\": %" PRId64 ", \"rows_visited\": [",
            job->n_chains, n_ranks, job->grid.n_shards, leap_job_count_threads(job),
            leap_engine_name(job->engine), module.simd, module.batch_width,
            module.was_cached ? "true" : "false", job->info->n_parameters, job->info->n_rows);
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
    int64_t n_gradients = 0, n_passes = 0, time_ns = 0;
    leap_status st = leap_initial_points_find(job, &n_gradients, err);
    const int64_t n_rows_before = leap_engine_rows_visited(job->engine);
    if (st == LEAP_OK)
        st = time_run(job, 1, &time_ns, err);
    const int64_t n_rows = leap_engine_rows_visited(job->engine) - n_rows_before;
    double pass_s = 0.0;
    if (st == LEAP_OK)
        st = choose_passes(job, &n_passes, err);
    if (st == LEAP_OK)
        st = time_pass(job, n_passes, &pass_s, err);
    const int64_t n_batches = count_batches(job);
    const int64_t *by_rank = leap_job_gather(job, n_batches > 0 ? n_rows / n_batches : 0);
    if (st == LEAP_OK && leap_job_is_root(job))
        print_result(job, pass_s, by_rank);
    return st;
}

leap_status leap_run_bench(const leap_command_call *call, leap_error *err)
{
    const leap_job_request request = leap_command_request_job(call);
    return leap_job_run(call->world, &request, bench, NULL, err);
}
