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
    stats.is_stationary =
        stats.count >= leap_min(MIN_RECORDS, chain->settings->n_history) && 2 * n_low < stats.count;
    if (stats.is_stationary) {
        keep_last(&stats, stats.count - n_low);
        measure_lp(&stats, 0);
    } else {
        keep_last(&stats, leap_max(stats.count / 2, MIN_RISING_RECORDS));
    }
    return stats;
}

static double *take_vector(const leap_chain *chain, leap_vector which)
{
    double *vector = leap_chain_vector(chain, which);
    leap_team_fill(vector, 0.0, chain->settings->n_parameters);
    return vector;
}

void leap_chain_stats_begin(leap_chain_stats *stats)
{
    stats->mean = take_vector(stats->chain, LEAP_VECTOR_FAR_POSITION);
    stats->variance = take_vector(stats->chain, LEAP_VECTOR_FAR_FORCE);
    stats->gradient_mean = take_vector(stats->chain, LEAP_VECTOR_CANDIDATE);
    stats->gradient_variance = take_vector(stats->chain, LEAP_VECTOR_CANDIDATE_GRADIENT);
}

void leap_chain_stats_add(const leap_chain_stats *stats, int64_t k, const double *record)
{
    const int64_t n = stats->chain->settings->n_parameters;
    leap_moments_add(k, record + 1, n, stats->mean, stats->variance);
    leap_moments_add(k, record + 1 + n, n, stats->gradient_mean, stats->gradient_variance);
}

leap_chain_stats leap_chain_stats_measure(const leap_chain *chain)
{
    leap_chain_stats stats = leap_chain_stats_find(chain);
    leap_chain_stats_begin(&stats);
    for (int64_t k = 0; k < stats.count; k++)
        leap_chain_stats_add(&stats, k, record_at(&stats, k));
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
