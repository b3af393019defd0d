#include "adapt/chain_stats.h"

#include <math.h>

#include "kernels/sampler/history.h"

enum { SHORTEST = 8, SHORTEST_CLIMB = 6 };

static const double *record_at(const leap_chain_stats *window, int64_t k)
{
    return leap_history_record(window->chain, window->first + k);
}

double leap_chain_stats_lp(const leap_chain_stats *window, int64_t k)
{
    return record_at(window, k)[0];
}

const double *leap_chain_stats_position(const leap_chain_stats *window, int64_t k)
{
    return record_at(window, k) + 1;
}

const double *leap_chain_stats_gradient(const leap_chain_stats *window, int64_t k)
{
    return record_at(window, k) + 1 + window->chain->settings->n_parameters;
}

double leap_chain_stats_log_scale(const leap_chain_stats *window, int64_t i)
{
    return 0.25 * (log(window->variance[i]) - log(window->gradient_variance[i]));
}

static void keep_last(leap_chain_stats *window, int64_t count)
{
    if (count < window->count) {
        window->first += window->count - count;
        window->count = count;
    }
}

/* In the typical set of a normal with n parameters, two log densities differ by about sqrt(n).
 * Other shapes give more, but a spread far beyond that is a climb. */
static void measure_lp(leap_chain_stats *window, int64_t from)
{
    const double count = (double)(window->count - from);
    double mean = 0.0, variance = 0.0;
    for (int64_t k = from; k < window->count; k++)
        mean += leap_chain_stats_lp(window, k) / count;
    for (int64_t k = from; k < window->count; k++)
        variance += pow(leap_chain_stats_lp(window, k) - mean, 2.0) / count;
    const double usual = 2.0 + sqrt((double)window->chain->settings->n_parameters);
    window->lp_mean = mean;
    window->lp_tolerance = usual + fmin(2.0 * sqrt(variance), 4.0 * usual);
}

/* Of the n values at this offset in the records. */
static void measure_moments(const leap_chain_stats *window, int64_t offset, double *mean,
                            double *variance)
{
    const int64_t n = window->chain->settings->n_parameters;
    for (int64_t k = 0; k < window->count; k++) {
        const double *values = record_at(window, k) + offset;
        const double weight = 1.0 / (double)(k + 1);
        for (int64_t i = 0; i < n; i++) {
            const double deviation = values[i] - mean[i];
            mean[i] += weight * deviation;
            variance[i] += weight * (deviation * (values[i] - mean[i]) - variance[i]);
        }
    }
}

leap_chain_stats leap_chain_stats_find(const leap_chain *chain)
{
    const int64_t n_records = chain->state->adaptation.n_records;
    leap_chain_stats window = {.chain = chain, .count = n_records};
    keep_last(&window, chain->settings->n_history);
    keep_last(&window, n_records * 2 / 3 > SHORTEST ? n_records * 2 / 3 : SHORTEST);

    /* A chain has arrived if, for most of the window, it has been as high as it is at the end. */
    measure_lp(&window, window.count - (window.count + 2) / 3);
    int64_t n_low = 0;
    while (n_low < window.count &&
           leap_chain_stats_lp(&window, n_low) < window.lp_mean - window.lp_tolerance)
        n_low++;
    window.is_stationary = window.count >= SHORTEST && 2 * n_low < window.count;
    if (window.is_stationary) {
        keep_last(&window, window.count - n_low);
        measure_lp(&window, 0);
    } else {
        keep_last(&window, window.count / 2 > SHORTEST_CLIMB ? window.count / 2 : SHORTEST_CLIMB);
    }
    return window;
}

leap_chain_stats leap_chain_stats_measure(leap_arena *arena, const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    leap_chain_stats window = leap_chain_stats_find(chain);
    window.mean = LEAP_NEW(arena, double, 4 * n);
    window.variance = window.mean + n;
    window.gradient_mean = window.mean + 2 * n;
    window.gradient_variance = window.mean + 3 * n;
    measure_moments(&window, 1, window.mean, window.variance);
    measure_moments(&window, 1 + n, window.gradient_mean, window.gradient_variance);
    return window;
}
