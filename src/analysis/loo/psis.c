/* A draw's weight is the inverse of its likelihood, so the tail is the least log likelihoods. */
#include "analysis/loo/psis.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "analysis/diagnostics/order.h"
#include "base/minmax.h"

enum { MIN_TAIL = 5 };
/* The observations that take a batch of draws together, so that their state stays in cache. */
enum { TILE = 64 };

typedef struct {
    double bound;   /* a log likelihood from here on is not of the tail */
    double weights; /* of the draws that are not kept: the sum of exp(bound - log_lik) */
    double highest; /* or NaN, once a log likelihood has not been finite */
    double mass;    /* of all draws: the sum of exp(log_lik - highest) */
    int64_t n_kept;
} point_sums;

struct leap_psis {
    leap_psis_options options;
    int64_t n_needed; /* the tail, and the draw after it */
    int64_t n_points;
    point_sums *sums;
    double *kept; /* [capacity][2 n_needed] */
    leap_psis_point *points;
};

static int64_t count_needed(const leap_psis_options *options)
{
    const double n = (double)options->n_draws;
    return (int64_t)ceil(fmin(n / 5, 3 * sqrt(n / options->r_eff))) + 1;
}

int64_t leap_psis_point_bytes(const leap_psis_options *options)
{
    return 2 * count_needed(options) * (int64_t)sizeof(double) +
           (int64_t)(sizeof(point_sums) + sizeof(leap_psis_point));
}

leap_psis *leap_psis_create(const leap_psis_options *options, int64_t capacity)
{
    leap_psis *psis = calloc(1, sizeof *psis);
    if (!psis)
        return NULL;
    *psis = (leap_psis){.options = *options, .n_needed = count_needed(options)};
    psis->sums = calloc((size_t)capacity, sizeof *psis->sums);
    psis->kept = calloc((size_t)capacity, 2 * (size_t)psis->n_needed * sizeof *psis->kept);
    psis->points = calloc((size_t)capacity, sizeof *psis->points);
    if (psis->sums && psis->kept && psis->points)
        return psis;
    leap_psis_destroy(psis);
    return NULL;
}

void leap_psis_destroy(leap_psis *psis)
{
    if (!psis)
        return;
    free(psis->sums);
    free(psis->kept);
    free(psis->points);
    free(psis);
}

void leap_psis_begin(leap_psis *psis, int64_t n_points)
{
    psis->n_points = n_points;
    for (int64_t i = 0; i < n_points; i++)
        psis->sums[i] = (point_sums){.bound = INFINITY, .highest = -INFINITY};
}

/* Keeps the n_needed least, and adds the others to the sum. */
static void prune(point_sums *t, double *kept, int64_t n_needed)
{
    if (t->n_kept <= n_needed)
        return;
    leap_select(kept, t->n_kept, n_needed - 1);
    const double bound = kept[n_needed - 1];
    t->weights *= exp(bound - t->bound);
    t->bound = bound;
    while (t->n_kept > n_needed)
        t->weights += exp(bound - kept[--t->n_kept]);
}

static void add_draw(point_sums *t, double *kept, int64_t n_needed, double log_lik)
{
    if (!isfinite(log_lik)) {
        t->highest = NAN;
        return;
    }
    if (log_lik > t->highest) {
        t->mass = t->mass * exp(t->highest - log_lik) + 1;
        t->highest = log_lik;
    } else {
        t->mass += exp(log_lik - t->highest);
    }
    if (log_lik >= t->bound) {
        t->weights += exp(t->bound - log_lik);
        return;
    }
    kept[t->n_kept++] = log_lik;
    if (t->n_kept == 2 * n_needed)
        prune(t, kept, n_needed);
}

void leap_psis_add(leap_psis *psis, const double *log_liks, int64_t n_draws)
{
    const int64_t n_points = psis->n_points, n_needed = psis->n_needed;
#pragma omp parallel for num_threads(psis->options.n_threads) schedule(static) if (n_points > TILE)
    for (int64_t first = 0; first < n_points; first += TILE) {
        const int64_t end = leap_min(first + TILE, n_points);
        for (int64_t draw = 0; draw < n_draws; draw++) {
            for (int64_t i = first; i < end; i++)
                add_draw(&psis->sums[i], psis->kept + 2 * n_needed * i, n_needed,
                         log_liks[draw * n_points + i]);
        }
    }
}

/* The mean of log(1 - theta x). Multiplying first spares nearly all of the logarithms. */
static double mean_log(const double *x, int64_t n, double theta)
{
    double sum = 0, product = 1;
    for (int64_t i = 0; i < n; i++) {
        const double factor = 1 - theta * x[i], next = product * factor;
        if (next > 1e-200 && next < 1e200) {
            product = next;
        } else {
            sum += log(product) + log(factor);
            product = 1;
        }
    }
    return (sum + log(product)) / (double)n;
}

typedef struct {
    double k, sigma;
} pareto;

/* The estimate of Zhang and Stephens (2009) from n descending excesses: the mean of theta = -k /
 * sigma over a grid, weighted by its profile likelihood. A prior then pulls k toward 1/2. */
static pareto fit_pareto(const double *x, int64_t n)
{
    const int n_grid = 30 + (int)sqrt((double)n);
    const double quartile = x[n - (n + 2) / 4];
    double best = -INFINITY, total = 0, moment = 0;
    for (int j = 0; j < n_grid; j++) {
        const double theta = 1 / x[0] + (1 - sqrt(n_grid / (j + 0.5))) / (3 * quartile);
        const double k = mean_log(x, n, theta);
        /* At 0 the distribution is exponential, and the formula is 0 / 0. */
        const double profile = k == 0 ? -INFINITY : (double)n * (log(-theta / k) - k - 1);
        if (profile > best) {
            total *= exp(best - profile);
            moment *= exp(best - profile);
            best = profile;
        }
        total += exp(profile - best);
        moment += exp(profile - best) * theta;
    }
    const double theta = moment / total, k = mean_log(x, n, theta);
    return (pareto){((double)n * k + 10 * 0.5) / ((double)n + 10), -k / theta};
}

/* What a share of the distribution exceeds. */
static double upper_quantile(pareto fit, double share)
{
    if (fabs(fit.k) < DBL_EPSILON)
        return -fit.sigma * log(share);
    return fit.sigma * expm1(-fit.k * log(share)) / fit.k;
}

/* Weights are relative to the greatest, so an unsmoothed weight times its likelihood equals the
 * least likelihood. */
static leap_psis_point finish_point(const leap_psis *psis, point_sums *t, double *kept)
{
    if (isnan(t->highest))
        return (leap_psis_point){NAN, NAN, NAN};
    prune(t, kept, psis->n_needed);
    leap_sort(kept, t->n_kept);
    const double lowest = kept[0], cutoff = fmax(lowest - kept[t->n_kept - 1], log(DBL_MIN));
    const double threshold = exp(cutoff), n_draws = (double)psis->options.n_draws;
    double weights = t->weights * exp(lowest - t->bound), *excesses = kept + psis->n_needed;
    int64_t n_tail = 0;
    for (int64_t i = 0; i < t->n_kept; i++) {
        const bool is_tail = lowest - kept[i] > cutoff;
        kept[i] = exp(lowest - kept[i]);
        if (is_tail)
            excesses[n_tail++] = kept[i] - threshold;
        else
            weights += kept[i];
    }
    const pareto fit = n_tail >= MIN_TAIL ? fit_pareto(excesses, n_tail) : (pareto){INFINITY, 0};
    double products = 1 - (double)n_tail / n_draws;
    for (int64_t i = 0; i < n_tail; i++) {
        double weight = kept[i];
        if (isfinite(fit.k))
            weight = fmin(threshold + upper_quantile(fit, ((double)i + 0.5) / (double)n_tail), 1);
        weights += weight;
        products += weight / n_draws / kept[i];
    }
    const double elpd = lowest + log(products) - log(weights / n_draws);
    return (leap_psis_point){elpd, t->highest + log(t->mass / n_draws) - elpd,
                             isnan(fit.k) ? INFINITY : fit.k};
}

const leap_psis_point *leap_psis_finish(leap_psis *psis)
{
#pragma omp parallel for num_threads(psis->options.n_threads) if (psis->n_points > TILE)
    for (int64_t i = 0; i < psis->n_points; i++)
        psis->points[i] = finish_point(psis, &psis->sums[i], psis->kept + 2 * psis->n_needed * i);
    return psis->points;
}
