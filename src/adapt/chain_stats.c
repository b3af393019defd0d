#include "adapt/chain_stats.h"

#include <math.h>

#include "base/minmax.h"
#include "kernels/sampler/history.h"
#include "linalg/moments.h"

enum { MIN_RECORDS = 8, MIN_RISING_RECORDS = 6 };

static const double *record_at(const leap_chain_stats *stats, int64_t k)
{
    return leap_history_record(stats->chain, stats->first + k);
}

double leap_chain_stats_lp(const leap_chain_stats *stats, int64_t k)
{
    return record_at(stats, k)[0];
}

const double *leap_chain_stats_position(const leap_chain_stats *stats, int64_t k)
{
    return record_at(stats, k) + 1;
}

const double *leap_chain_stats_gradient(const leap_chain_stats *stats, int64_t k)
{
    return record_at(stats, k) + 1 + stats->chain->settings->n_parameters;
}

static void keep_last(leap_chain_stats *stats, int64_t count)
{
    if (count < stats->count) {
        stats->first += stats->count - count;
        stats->count = count;
    }
}

/* In the typical set of a normal with n parameters, two log densities differ by about sqrt(n).
 * Other shapes give more, but a spread far beyond that means that the density is still rising. */
static void measure_lp(leap_chain_stats *stats, int64_t from)
{
    const double count = (double)(stats->count - from);
    double mean = 0.0, variance = 0.0;
    for (int64_t k = from; k < stats->count; k++)
        mean += leap_chain_stats_lp(stats, k) / count;
    for (int64_t k = from; k < stats->count; k++)
        variance += pow(leap_chain_stats_lp(stats, k) - mean, 2.0) / count;
    const double usual = 2.0 + sqrt((double)leap_count_all(stats->chain->settings));
    stats->lp_mean = mean;
    stats->lp_tolerance = usual + fmin(2.0 * sqrt(variance), 4.0 * usual);
}

/* The moments of the n_parameters values at this offset in each record. */
static void measure_moments(const leap_chain_stats *stats, int64_t offset, double *mean,
                            double *variance)
{
    const int64_t n = stats->chain->settings->n_parameters;
    for (int64_t k = 0; k < stats->count; k++)
        leap_moments_add(k, record_at(stats, k) + offset, n, mean, variance);
}

leap_chain_stats leap_chain_stats_find(const leap_chain *chain)
{
    const int64_t n_records = chain->state->adaptation.n_records;
    leap_chain_stats stats = {.chain = chain, .count = n_records};
    keep_last(&stats, chain->settings->n_history);
    keep_last(&stats, leap_max(n_records * 2 / 3, MIN_RECORDS));

    /* A chain is stationary if, in most of these records, its log density is as high as at the end.
     */
    measure_lp(&stats, stats.count - (stats.count + 2) / 3);
    int64_t n_low = 0;
    while (n_low < stats.count &&
           leap_chain_stats_lp(&stats, n_low) < stats.lp_mean - stats.lp_tolerance)
        n_low++;
    stats.is_stationary = stats.count >= MIN_RECORDS && 2 * n_low < stats.count;
    if (stats.is_stationary) {
        keep_last(&stats, stats.count - n_low);
        measure_lp(&stats, 0);
    } else {
        keep_last(&stats, leap_max(stats.count / 2, MIN_RISING_RECORDS));
    }
    return stats;
}

leap_chain_stats leap_chain_stats_measure(leap_arena *arena, const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    leap_chain_stats stats = leap_chain_stats_find(chain);
    stats.mean = LEAP_NEW(arena, double, 4 * n);
    stats.variance = stats.mean + n;
    stats.gradient_mean = stats.mean + 2 * n;
    stats.gradient_variance = stats.mean + 3 * n;
    measure_moments(&stats, 1, stats.mean, stats.variance);
    measure_moments(&stats, 1 + n, stats.gradient_mean, stats.gradient_variance);
    return stats;
}

void leap_chain_stats_average(const leap_chain_stats *stats, double *mean)
{
    const int64_t n = stats->chain->settings->n_parameters;
    leap_team_fill(mean, 0.0, n);
    for (int64_t k = 0; k < stats->count; k++) {
        const double *position = leap_chain_stats_position(stats, k);
        for (int64_t i = 0; i < n; i++)
            mean[i] += position[i] / (double)stats->count;
    }
}
