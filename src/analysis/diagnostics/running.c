#include "analysis/diagnostics/running.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/minmax.h"

/* In each chain, for the diagnostics. */
enum { LEAST_DRAWS = 4 };

/* The draws of a full batch. */
static int64_t size_batches(int64_t n_draws)
{
    int64_t size = 1;
    while (size * LEAP_RUNNING_BATCHES < n_draws)
        size *= 2;
    return size;
}

/* The draws before the batch's end that is nearest to the middle. */
static int64_t count_first_half(int64_t n_draws)
{
    const int64_t size = size_batches(n_draws);
    return (n_draws + size) / (2 * size) * size;
}

static void join_batches(leap_running *scalar)
{
    enum { HALF = LEAP_RUNNING_BATCHES / 2 };
    for (size_t k = 0; k < HALF; k++)
        scalar->sums[k] = scalar->sums[2 * k] + scalar->sums[2 * k + 1];
    memset(scalar->sums + HALF, 0, sizeof(double[HALF]));
}

void leap_running_add(leap_running *scalars, const double *values, int64_t count, int64_t n_draws)
{
    const int64_t size = size_batches(n_draws + 1), batch = n_draws / size;
    const bool is_full = size > size_batches(n_draws);
    for (int64_t i = 0; i < count; i++) {
        leap_running *scalar = &scalars[i];
        if (is_full)
            join_batches(scalar);
        leap_moments moments = {(double)n_draws, scalar->mean, scalar->squares};
        leap_moments_add(&moments, values[i], 1);
        scalar->mean = moments.mean;
        scalar->squares = moments.squares;
        scalar->sums[batch] += values[i];
    }
}

static double estimate_mcse(const leap_running *scalar, int64_t n_draws)
{
    const int64_t size = size_batches(n_draws);
    leap_moments sums = {0};
    for (int64_t k = 0; k < n_draws / size; k++)
        leap_moments_add(&sums, scalar->sums[k], 1);
    return sqrt(leap_moments_variance(&sums) / (double)size / (double)n_draws);
}

static double measure_drift(const leap_running *scalar, int64_t n_draws)
{
    const int64_t size = size_batches(n_draws), n_first = count_first_half(n_draws);
    double halves[2] = {0};
    for (int64_t k = 0; k < LEAP_RUNNING_BATCHES; k++)
        halves[k * size >= n_first] += scalar->sums[k];
    return halves[1] / (double)(n_draws - n_first) - halves[0] / (double)n_first;
}

double leap_running_get(const leap_running *scalar, int64_t n_draws, leap_trace_statistic which)
{
    if (which == LEAP_STATISTIC_DRAWS)
        return (double)n_draws;
    if (which == LEAP_STATISTIC_MEAN)
        return n_draws > 0 ? scalar->mean : NAN;
    if (n_draws < 2)
        return NAN;
    if (which == LEAP_STATISTIC_SD || scalar->squares == 0) /* whose sums may yet be rounded */
        return sqrt(scalar->squares / (double)(n_draws - 1));
    return which == LEAP_STATISTIC_MCSE ? estimate_mcse(scalar, n_draws)
                                        : measure_drift(scalar, n_draws);
}

static void add_chain(leap_running_pool *p, const double *stored, int64_t stride)
{
    const double count = stored[LEAP_STATISTIC_DRAWS * stride];
    const int64_t n_draws = count >= 1 && count < 0x1p53 ? (int64_t)count : 0;
    p->n_least = leap_min(p->n_least, n_draws);
    if (n_draws == 0)
        return;
    const double mean = stored[LEAP_STATISTIC_MEAN * stride];
    const double sd = n_draws > 1 ? stored[LEAP_STATISTIC_SD * stride] : 0;
    const double mcse = stored[LEAP_STATISTIC_MCSE * stride];
    const double drift = stored[LEAP_STATISTIC_DRIFT * stride];
    const double squares = sd * sd * (count - 1);
    leap_moments_add(&p->chains, mean, count);
    p->squares += squares;
    const int64_t n_batches = n_draws / size_batches(n_draws);
    p->n_batches += n_batches;
    p->batch_squares += (double)(n_batches - 1) * count * mcse * mcse;
    const double share = (double)count_first_half(n_draws) / count;
    leap_moments_add(&p->halves, mean - (1 - share) * drift, 1);
    leap_moments_add(&p->halves, mean + share * drift, 1);
    p->half_squares += fmax(squares - count * share * (1 - share) * drift * drift, 0);
    if (p->nesting.n_superchains > 0)
        leap_nesting_add(&p->nesting, mean, sd * sd);
}

leap_running_pool leap_running_sum(const double *stored, int64_t stride,
                                   const leap_division *division, int64_t n_superchains)
{
    leap_running_pool p = {.n_least = INT64_MAX};
    if (n_superchains > 0)
        p.nesting = leap_nesting_begin(division, n_superchains);
    for (int64_t c = 0; c < division->own.count; c++)
        add_chain(&p, stored + c * LEAP_N_STATISTICS * stride, stride);
    return p;
}

void leap_running_combine(void *pool, const void *next, size_t n_bytes)
{
    (void)n_bytes;
    leap_running_pool *p = pool;
    const leap_running_pool *other = next;
    leap_moments_merge(&p->chains, &other->chains);
    leap_moments_merge(&p->halves, &other->halves);
    p->squares += other->squares;
    p->half_squares += other->half_squares;
    p->batch_squares += other->batch_squares;
    p->n_batches += other->n_batches;
    p->n_least = leap_min(p->n_least, other->n_least);
    if (p->nesting.n_superchains > 0)
        leap_nesting_merge(&p->nesting, &other->nesting);
}

/* The batches' means are taken about the mean of all the chains, so the error covers any
 * disagreement between those. */
leap_statistics leap_running_conclude(const leap_running_pool *pool)
{
    const leap_running_pool p = *pool;
    leap_statistics s = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    const double n = p.chains.count, variance = (p.squares + p.chains.squares) / (n - 1);
    if (n == 0)
        return s;
    s.mean = p.chains.mean;
    s.sd = sqrt(variance);
    if (p.nesting.n_superchains > 0 && p.n_least > 0)
        s.r_hat_nested = leap_nesting_r_hat(&p.nesting, p.n_least);
    if (p.n_least < LEAST_DRAWS)
        return s;
    s.mcse_mean = sqrt((p.batch_squares + p.chains.squares) / (double)(p.n_batches - 1) / n);
    /* ArviZ bounds an effective size in the same way. */
    const double ess = variance / (s.mcse_mean * s.mcse_mean), most = n * log10(n);
    s.ess_bulk = variance == 0 ? n : ess > most ? most : ess;
    const double within = p.half_squares / (n - p.halves.count);
    if (p.halves.count > 2 && variance > 0 && isfinite(variance))
        s.r_hat = sqrt(1 - p.halves.count / n + leap_moments_variance(&p.halves) / within);
    return s;
}
