#include "optimize/distinct_modes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "adapt/smc_mixture.h"
#include "optimize/hessian.h"

/* Each takes a Hessian. */
enum { MAX_MEASURED = 4 * LEAP_MAX_MODES };
/* Ends further apart in log density are not at one mode. */
static const double same_lp = 1.0;

typedef struct {
    leap_job *job;
    const leap_chain *into;
    int64_t n;
    const double **ends; /* the highest first; NULL once it has been counted */
    int64_t n_ends;
    leap_mode_normal *newest;
    double log_masses[MAX_MEASURED];
    int n_measured, n_kept;
    int64_t n_gradients;
} census;

static int compare_ends(const void *a, const void *b)
{
    const double *x = *(const double *const *)a, *y = *(const double *const *)b;
    return *x != *y ? (*x < *y) - (*x > *y) : (x > y) - (x < y);
}

/* Collective, and agreed. Fits the newest normal. Its mass is 0 if the end is no mode after all. */
static leap_status measure(census *c, const double *end, leap_error *err)
{
    const int64_t n = c->n;
    double *centre = leap_mode_centre(c->newest), *factor = centre + n;
    leap_team_copy(centre, end + 1, n);
    leap_team_fill(factor, 0.0, n * n);
    const leap_mode mode = {.lp = end[0], .position = centre, .variances = factor};
    leap_hessian curvature;
    leap_status st = leap_hessian_measure(c->job, &mode, &curvature, err);
    if (st == LEAP_OK && curvature.shape != LEAP_HESSIAN_PEAK)
        st = leap_hessian_span_axes(c->job, &mode, &curvature, err);
    *c->newest =
        (leap_mode_normal){.log_mass = curvature.shape == LEAP_HESSIAN_SADDLE ? -INFINITY : end[0]};
    for (int64_t i = 0; st == LEAP_OK && i < n; i++) {
        for (int64_t j = i; j < n; j++)
            factor[i * n + j] = curvature.factor[j * n + i];
        c->newest->log_mass -= leap_fixed_log(factor[i * n + i] / sqrt(2.0 * M_PI));
    }
    c->n_gradients += curvature.n_gradients;
    leap_hessian_free(&curvature);
    return st;
}

/* Counts the ends from first on that are nearer to the newest centre than its draws would be. */
static void count_starts(census *c, int64_t first)
{
    const double lp = c->ends[first][0];
    for (int64_t e = first; e < c->n_ends; e++) {
        const double *end = c->ends[e];
        if (end && end[0] > lp - same_lp &&
            leap_mode_locate(c->newest, c->n, end + 1, leap_modes_scratch(c->into)) <=
                (double)c->n) {
            c->newest->n_starts++;
            c->ends[e] = NULL;
        }
    }
}

/* In the order of their masses, for as many as there is room. */
static void keep_newest(census *c)
{
    const size_t n_bytes = (size_t)leap_mode_length(c->n) * sizeof(double);
    const int n_most = c->into->settings->max_modes;
    int place = c->n_kept;
    for (; place > 0 && leap_modes_at(c->into, place - 1)->log_mass < c->newest->log_mass;
         place--) {
        if (place < n_most)
            memcpy(leap_modes_at(c->into, place), leap_modes_at(c->into, place - 1), n_bytes);
    }
    if (place < n_most)
        memcpy(leap_modes_at(c->into, place), c->newest, n_bytes);
    c->n_kept += c->n_kept < n_most;
}

/* Collective, and agreed. */
static leap_status take(census *c, leap_error *err)
{
    for (int64_t e = 0; e < c->n_ends && c->n_measured < MAX_MEASURED; e++) {
        if (!c->ends[e])
            continue;
        const leap_status st = measure(c, c->ends[e], err);
        if (st != LEAP_OK)
            return st;
        count_starts(c, e);
        c->log_masses[c->n_measured++] = c->newest->log_mass;
        if (isfinite(c->newest->log_mass))
            keep_newest(c);
    }
    const double least = leap_mixture_least_log_mass(leap_modes_at(c->into, 0)->log_mass, c->n);
    for (int k = 0; c->n_kept > 0 && k < c->n_measured; k++)
        leap_modes_list(c->into)->n_found +=
            isfinite(c->log_masses[k]) && c->log_masses[k] >= least;
    return LEAP_OK;
}

leap_status leap_find_distinct_modes(leap_job *job, const double *ends, int64_t n_ends,
                                     const leap_chain *into, int64_t *n_gradients, leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    double *room = calloc((size_t)leap_mode_length(n), sizeof(double));
    census c = {job, into, n, calloc((size_t)n_ends, sizeof *c.ends),
                .newest = (leap_mode_normal *)room};
    leap_status st = leap_comm_agree(job->grid.world,
                                     c.ends && c.newest ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && c.ends && c.newest) {
        for (const double *end = ends; end < ends + n_ends * (n + 1); end += n + 1) {
            if (isfinite(end[0]))
                c.ends[c.n_ends++] = end;
        }
        qsort(c.ends, (size_t)c.n_ends, sizeof *c.ends, compare_ends);
        st = take(&c, err);
    }
    *n_gradients += c.n_gradients;
    free(c.ends);
    free(room);
    return st;
}
