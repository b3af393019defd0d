/* Compares the gradient with central differences. Many parameters are moved a range at a time, in
 * random directions, and a range that disagrees is halved down to one parameter. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "commands/commands.h"
#include "job/parameter_name.h"
#include "kernels/math/random.h"
#include "optimize/initial_points.h"

enum { MAX_RANGES = 256 };
/* The steps, relative to a parameter's size, or to 1. A slope is right if it agrees at any of them,
 * since a long step can cross a kink or leave the support, and a short one is lost in rounding. */
static const double steps[] = {1e-4, 1e-6, 1e-8, 1e-2};
static const double tolerance = 1e-5;

/* Of one chain, along its direction. */
typedef struct {
    double claimed, found; /* the slope by the gradient, and by the first finite differences */
    double scale;          /* of the terms of the claimed slope */
    double differences[2]; /* central, at a step and at its half */
    bool agrees;
} slope_check;

typedef struct {
    leap_job *job;
    int64_t n;                 /* parameters */
    double *starts, *at_start; /* as the job's positions and results */
    slope_check *chains;
} checker;

/* Element i of chain c's direction. Its random factor is between 1/2 and 1 in magnitude, so that
 * two wrong elements do not cancel. */
static double direction(const checker *k, int64_t c, leap_share range, int64_t i)
{
    const double u = leap_random_uniform(k->job->seed, (uint64_t)c, UINT32_MAX, LEAP_RANDOM_INITIAL,
                                         (uint64_t)i);
    return fmax(fabs(k->starts[c * k->n + i]), 1.0) * (range.count == 1 ? 1.0
                                                       : u < 0.5        ? u - 1.0
                                                                        : u);
}

/* Collective over the group. The central difference of each chain, as its differences[which]. */
static leap_status differentiate(const checker *k, leap_share range, double step, int which,
                                 leap_error *err)
{
    leap_job *job = k->job;
    leap_status st = LEAP_OK;
    for (int sign = 1; st == LEAP_OK && sign >= -1; sign -= 2) {
        memcpy(job->positions, k->starts, (size_t)(job->grid.chains.count * k->n) * sizeof(double));
        for (int64_t c = 0; c < job->grid.chains.count; c++)
            for (int64_t i = range.first; i < range.first + range.count; i++)
                job->positions[c * k->n + i] += sign * step * direction(k, c, range, i);
        st = leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
        for (int64_t c = 0; c < job->grid.chains.count; c++) {
            double *difference = &k->chains[c].differences[which];
            const double lp = job->results[c * (k->n + 1)];
            *difference = sign > 0 ? lp : (*difference - lp) / (2.0 * step);
        }
    }
    return st;
}

/* Compares the claimed slope with Richardson's extrapolation from the step and its half, allowing
 * for rounding. */
static void compare_slopes(slope_check *v, double lp, double step)
{
    const double slope = (4.0 * v->differences[1] - v->differences[0]) / 3.0;
    const double rounding = 16.0 * DBL_EPSILON * fmax(fabs(lp), 1.0) / step;
    const double miss = fabs(slope - v->claimed);
    /* The shorter steps' rounding would excuse nearly anything. */
    v->agrees |= miss <= tolerance * v->scale + (step >= steps[0] ? rounding : 0.0);
    v->found = isnan(v->found) ? slope : v->found;
}

/* Collective over the group. *wrong is a chain whose slope along the range disagrees, or -1. */
static leap_status try_range(const checker *k, leap_share range, int64_t *wrong, leap_error *err)
{
    const int64_t n_chains = k->job->grid.chains.count;
    for (int64_t c = 0; c < n_chains; c++) {
        slope_check *v = &k->chains[c];
        *v = (slope_check){.found = NAN};
        for (int64_t i = range.first; i < range.first + range.count; i++) {
            const double term = k->at_start[c * (k->n + 1) + 1 + i] * direction(k, c, range, i);
            v->claimed += term;
            v->scale = hypot(v->scale, term);
        }
    }
    leap_status st = LEAP_OK;
    *wrong = n_chains - 1;
    for (size_t s = 0; st == LEAP_OK && *wrong >= 0 && s < LEAP_COUNT(steps); s++) {
        for (int which = 0; st == LEAP_OK && which < 2; which++)
            st = differentiate(k, range, steps[s] / (1 + which), which, err);
        *wrong = -1;
        for (int64_t c = n_chains - 1; c >= 0; c--) {
            compare_slopes(&k->chains[c], k->at_start[c * (k->n + 1)], steps[s]);
            *wrong = k->chains[c].agrees ? *wrong : c;
        }
        leap_comm_broadcast(k->job->grid.group, wrong, sizeof *wrong, 0);
    }
    return st;
}

/* Collective over the group. */
static leap_status describe(const checker *k, int64_t i, int64_t c, leap_error *err)
{
    const leap_parameter_name name = leap_parameter_name_find(k->job, i);
    const double unit = direction(k, c, (leap_share){i, 1}, i);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "the gradient for %s is %.8g, but finite differences give %.8g, at the start "
                     "of chain %" PRId64 ", where its unconstrained value is %.8g",
                     name.text, k->chains[c].claimed / unit, k->chains[c].found / unit,
                     k->job->grid.chains.first + c + 1, k->starts[c * k->n + i]);
}

/* Collective over the group, and agreed there. */
static leap_status check_range(const checker *k, leap_share range, leap_error *err)
{
    int64_t wrong = -1;
    leap_status st = try_range(k, range, &wrong, err);
    if (st != LEAP_OK || wrong < 0)
        return st;
    if (range.count == 1)
        return describe(k, range.first, wrong, err);
    for (int half = 0; st == LEAP_OK && half < 2; half++) {
        const leap_share part = leap_share_of(range.count, 2, half);
        st = check_range(k, (leap_share){range.first + part.first, part.count}, err);
    }
    return st;
}

static leap_status check(leap_job *job, void *context, leap_error *err)
{
    (void)context;
    const size_t n_chains = (size_t)job->grid.chains.count, n = (size_t)job->info->n_parameters;
    const checker k = {
        .job = job,
        .n = job->info->n_parameters,
        .starts = LEAP_ZEROS(&job->memory, double, n_chains *n),
        .at_start = LEAP_ZEROS(&job->memory, double, n_chains *(n + 1)),
        .chains = LEAP_ZEROS(&job->memory, slope_check, n_chains),
    };
    leap_status st = leap_job_check_memory(job, err);
    int64_t n_gradients = 0;
    if (st == LEAP_OK)
        st = leap_initial_points_find(job, &n_gradients, err);
    if (st == LEAP_OK) {
        memcpy(k.starts, job->positions, n_chains * n * sizeof(double));
        memcpy(k.at_start, job->results, n_chains * (n + 1) * sizeof(double));
        const int64_t n_ranges = leap_min(k.n, MAX_RANGES);
        for (int64_t r = 0; st == LEAP_OK && r < n_ranges; r++)
            st = check_range(&k, leap_share_of(k.n, n_ranges, r), err);
    }
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK && leap_job_is_root(job))
        fprintf(leap_messages(),
                "the gradient agrees with finite differences at %" PRId64 " point%s\n",
                job->n_chains, leap_plural(job->n_chains));
    return st;
}

leap_status leap_run_check_gradient(const leap_command_call *call, leap_error *err)
{
    leap_job_request request = leap_command_request_job(call);
    request.build.without_gradient = false;
    return leap_job_run(call->world, &request, check, NULL, err);
}
