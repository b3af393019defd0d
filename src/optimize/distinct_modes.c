#include "optimize/distinct_modes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "adapt/smc/mixture.h"
#include "mpi/sums.h"
#include "optimize/hessian.h"

/* The most modes that are measured, each at the cost of a Hessian. */
enum { MAX_MEASURED = 4 * LEAP_MAX_MODES };
/* Ends further apart in log density are not at one mode. */
static const double same_lp = 1.0;

typedef struct {
    leap_job *job;
    const leap_chain *into;
    int64_t n;
    const double **ends; /* this group's that have not been counted, the highest first */
    int64_t n_ends;
    double *highest; /* of all the groups' */
    leap_mode_normal *newest;
    double log_masses[MAX_MEASURED];
    int n_measured, n_kept;
    int64_t n_gradients;
} mode_sorter;

static int compare_ends(const void *a, const void *b)
{
    const double *x = *(const double *const *)a, *y = *(const double *const *)b;
    return *x != *y ? (*x < *y) - (*x > *y) : (x > y) - (x < y);
}

/* Collective, and agreed. Fits the newest normal. Its mass is 0 if the end is no mode after all. */
static leap_status measure(mode_sorter *s, leap_error *err)
{
    const double *end = s->highest;
    const int64_t n = s->n;
    double *centre = leap_mode_centre(s->newest), *factor = centre + n;
    leap_team_copy(centre, end + 1, n);
    leap_team_fill(factor, 0.0, n * n);
    const leap_mode mode = {.lp = end[0], .position = centre, .variances = factor};
    leap_hessian hessian;
    leap_status st = leap_hessian_measure(s->job, &mode, &hessian, err);
    if (st == LEAP_OK && hessian.shape != LEAP_HESSIAN_PEAK)
        st = leap_hessian_span_axes(s->job, &mode, &hessian, err);
    *s->newest =
        (leap_mode_normal){.log_mass = hessian.shape == LEAP_HESSIAN_SADDLE ? -INFINITY : end[0]};
    for (int64_t i = 0; st == LEAP_OK && i < n; i++) {
        for (int64_t j = i; j < n; j++)
            factor[i * n + j] = hessian.factor[j * n + i];
        s->newest->log_mass -= leap_fixed_log(factor[i * n + i] / sqrt(2.0 * M_PI));
    }
    s->n_gradients += hessian.n_gradients;
    leap_hessian_free(&hessian);
    return st;
}

/* Collective. Every group gets the highest end that is left, which is then counted. False if there
 * is none. */
static bool take_highest(mode_sorter *s)
{
    const leap_grid *grid = &s->job->grid;
    const double own = s->n_ends > 0 ? s->ends[0][0] : -INFINITY;
    double highest = own;
    leap_comm_greatest(grid->peers, &highest, 1);
    if (highest == -INFINITY)
        return false;
    int64_t root = own == highest ? grid->group_index : INT64_MAX;
    leap_comm_min_int64(grid->peers, &root, 1);
    if (grid->group_index == root) {
        leap_team_copy(s->highest, *s->ends++, s->n + 1);
        s->n_ends--;
    }
    leap_comm_broadcast(grid->peers, s->highest, (size_t)(s->n + 1) * sizeof(double), (int)root);
    return true;
}

/* Collective. Counts the ends that are nearer to the newest centre than its draws would be. */
static void count_starts(mode_sorter *s)
{
    int64_t n_left = 0;
    for (int64_t e = 0; e < s->n_ends; e++) {
        const double *end = s->ends[e];
        if (!(end[0] > s->highest[0] - same_lp &&
              leap_mode_locate(s->newest, s->n, end + 1, leap_modes_scratch(s->into)) <=
                  (double)s->n))
            s->ends[n_left++] = end;
    }
    int64_t n_near = s->n_ends - n_left;
    s->n_ends = n_left;
    leap_comm_sum_int64(s->job->grid.peers, &n_near, 1);
    s->newest->n_starts = (double)(1 + n_near);
}

/* Inserts the newest mode in the order of the masses. The lightest is dropped if room runs out. */
static void keep_newest(mode_sorter *s)
{
    const size_t n_bytes = (size_t)leap_mode_length(s->n) * sizeof(double);
    const int n_most = s->into->settings->max_modes;
    int place = s->n_kept;
    for (; place > 0 && leap_modes_at(s->into, place - 1)->log_mass < s->newest->log_mass;
         place--) {
        if (place < n_most)
            memcpy(leap_modes_at(s->into, place), leap_modes_at(s->into, place - 1), n_bytes);
    }
    if (place < n_most)
        memcpy(leap_modes_at(s->into, place), s->newest, n_bytes);
    s->n_kept += s->n_kept < n_most;
}

/* Collective, and agreed. */
static leap_status sort_ends(mode_sorter *s, leap_error *err)
{
    while (s->n_measured < MAX_MEASURED && take_highest(s)) {
        const leap_status st = measure(s, err);
        if (st != LEAP_OK)
            return st;
        count_starts(s);
        s->log_masses[s->n_measured++] = s->newest->log_mass;
        if (isfinite(s->newest->log_mass))
            keep_newest(s);
    }
    const double least = leap_mixture_min_log_mass(leap_modes_at(s->into, 0)->log_mass, s->n);
    for (int k = 0; s->n_kept > 0 && k < s->n_measured; k++)
        leap_modes_list(s->into)->n_found +=
            isfinite(s->log_masses[k]) && s->log_masses[k] >= least;
    return LEAP_OK;
}

leap_status leap_distinct_modes_find(leap_job *job, const double *ends, int64_t n_ends,
                                     const leap_chain *into, int64_t *n_gradients, leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    leap_allocations memory = {0};
    mode_sorter s = {job,
                     into,
                     n,
                     LEAP_ZEROS(&memory, const double *, n_ends),
                     .highest = LEAP_ZEROS(&memory, double, n + 1),
                     .newest =
                         (leap_mode_normal *)LEAP_ZEROS(&memory, double, leap_mode_length(n))};
    leap_status st = leap_comm_agree(job->grid.world, leap_allocations_status(&memory, err), err);
    if (st == LEAP_OK) {
        for (const double *end = ends; end < ends + n_ends * (n + 1); end += n + 1) {
            if (isfinite(end[0]))
                s.ends[s.n_ends++] = end;
        }
        qsort(s.ends, (size_t)s.n_ends, sizeof *s.ends, compare_ends);
        st = sort_ends(&s, err);
    }
    *n_gradients += s.n_gradients;
    leap_allocations_free(&memory);
    return st;
}
