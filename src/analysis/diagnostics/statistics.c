#include "analysis/diagnostics/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/ess.h"

enum { MIN_DRAWS = 4 };

/* The place of the middle draw of an odd chain, which neither half has. */
static const size_t UNUSED = SIZE_MAX;

typedef struct {
    double value;
    size_t place; /* in split */
} placed;

/* Diagnostics treat the two halves of each chain as separate sequences. */
struct leap_estimator {
    size_t n_chains, n_draws, n_all;
    size_t n_split;         /* n_all, less the middle draws */
    size_t *places;         /* [n_all] */
    placed *sorted, *spare; /* [n_all] */
    double *split;          /* [n_split] */
    double *scores;         /* [2 n_split]: the normal score of the rank 1 + i / 2 */
    leap_ess *ess;          /* NULL if there are too few draws */
};

/* The standard normal quantile for p <= 1/2, by Newton's method on log Phi. That is concave, so
 * from a start below the answer every step stays below it. */
static double lower_normal_quantile(double p, double start)
{
    double z = start, step = 1;
    for (int i = 0; i < 100 && fabs(step) > 1e-9; i++) {
        double cdf = erfc(-z * M_SQRT1_2) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);
        step = log(p / cdf) * cdf / density;
        z += step;
    }
    return z;
}

/* Blom's scores. Ties share their mean rank, so halves occur. */
static void fill_scores(double *scores, size_t n)
{
    double z = -10;
    for (size_t i = 0; i < n; i++) {
        z = lower_normal_quantile((1 + (double)i / 2 - 0.375) / ((double)n + 0.25), z);
        scores[i] = z;
        scores[2 * n - 2 - i] = -z;
    }
}

static void fill_places(leap_estimator *e)
{
    size_t next = 0;
    for (size_t i = 0; i < e->n_all; i++) {
        bool is_middle = e->n_draws % 2 == 1 && i % e->n_draws == e->n_draws / 2;
        e->places[i] = is_middle ? UNUSED : next++;
    }
    e->n_split = next;
}

leap_estimator *leap_estimator_create(int64_t n_chains, int64_t n_draws)
{
    leap_estimator *e = calloc(1, sizeof *e);
    if (!e)
        return NULL;
    e->n_chains = (size_t)n_chains;
    e->n_draws = (size_t)n_draws;
    e->n_all = e->n_chains * e->n_draws;
    e->places = calloc(e->n_all, sizeof *e->places);
    e->sorted = calloc(e->n_all, sizeof *e->sorted);
    e->spare = calloc(e->n_all, sizeof *e->spare);
    e->split = calloc(e->n_all, sizeof *e->split);
    e->scores = calloc(e->n_all, 2 * sizeof *e->scores);
    bool has_enough = n_draws >= MIN_DRAWS;
    e->ess = has_enough ? leap_ess_create(2 * e->n_chains, e->n_draws / 2) : NULL;
    if (!e->places || !e->sorted || !e->spare || !e->split || !e->scores ||
        (has_enough && !e->ess)) {
        leap_estimator_destroy(e);
        return NULL;
    }
    fill_places(e);
    fill_scores(e->scores, e->n_split);
    return e;
}

void leap_estimator_destroy(leap_estimator *estimator)
{
    if (!estimator)
        return;
    leap_ess_destroy(estimator->ess);
    free(estimator->places);
    free(estimator->sorted);
    free(estimator->spare);
    free(estimator->split);
    free(estimator->scores);
    free(estimator);
}

/* A byte of an integer that orders as the value does. */
static unsigned sort_digit(double value, size_t digit)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits ^= -(bits >> 63) | UINT64_C(1) << 63;
    return (unsigned)(bits >> 8 * digit) & 0xFF;
}

/* A radix sort: qsort would take most of a summary's time. */
static void sort_draws(leap_estimator *e, const double *draws)
{
    size_t next[sizeof(double)][256] = {0};
    for (size_t i = 0; i < e->n_all; i++) {
        e->sorted[i] = (placed){draws[i], e->places[i]};
        for (size_t digit = 0; digit < sizeof(double); digit++)
            next[digit][sort_digit(draws[i], digit)]++;
    }
    for (size_t digit = 0; digit < sizeof(double); digit++) {
        if (next[digit][sort_digit(draws[0], digit)] == e->n_all)
            continue;
        for (size_t byte = 0, start = 0; byte < 256; byte++) {
            size_t count = next[digit][byte];
            next[digit][byte] = start;
            start += count;
        }
        placed *from = e->sorted, *to = e->spare;
        for (size_t i = 0; i < e->n_all; i++)
            to[next[digit][sort_digit(from[i].value, digit)]++] = from[i];
        e->sorted = to;
        e->spare = from;
    }
}

/* Hyndman and Fan's type 7. Between tied draws the rounding decides which side of the quantile
 * they fall, so a threshold takes the very operations that ArviZ does. */
static double quantile(const leap_estimator *e, double p, bool is_threshold)
{
    if (e->n_all == 1)
        return e->sorted[0].value;
    double rank = (double)e->n_all * p + (1 - p);
    double whole = floor(fmin(fmax(rank, 1), (double)e->n_all - 1));
    double part = fmin(fmax(rank - whole, 0), 1);
    double below = e->sorted[(size_t)whole - 1].value, above = e->sorted[(size_t)whole].value;
    if (!is_threshold && (below == above || part == 0))
        return below;
    return (1 - part) * below + part * above;
}

/* Fills split with the normal scores of items[n_split], which ascend. */
static void fill_ranked(leap_estimator *e, const placed *items)
{
    for (size_t first = 0, end = 0; first < e->n_split; first = end) {
        end = first + 1;
        while (end < e->n_split && items[end].value == items[first].value)
            end++;
        for (size_t i = first; i < end; i++)
            e->split[items[i].place] = e->scores[first + end - 1];
    }
}

static void drop_middle_draws(leap_estimator *e)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < e->n_all; i++) {
        if (e->sorted[i].place != UNUSED)
            e->sorted[n_kept++] = e->sorted[i];
    }
}

/* Fills spare with the distances from the median, ascending: the greatest is at an end of sorted.
 */
static void fold(leap_estimator *e, double median)
{
    const placed *low = e->sorted, *high = e->sorted + e->n_split - 1;
    for (size_t i = e->n_split; i-- > 0;) {
        bool is_low = fabs(low->value - median) >= fabs(high->value - median);
        const placed *taken = is_low || low == high ? low++ : high--;
        e->spare[i] = (placed){fabs(taken->value - median), taken->place};
    }
}

typedef enum { DRAW, SQUARED_DISTANCE, IS_AT_MOST } feature;

/* The effective sample size for the mean of a function of a draw and a point. */
static double measure(leap_estimator *e, const double *draws, feature kind, double point)
{
    for (size_t i = 0; i < e->n_all; i++) {
        double value = draws[i];
        if (kind == SQUARED_DISTANCE)
            value = (value - point) * (value - point);
        else if (kind == IS_AT_MOST)
            value = value <= point;
        if (e->places[i] != UNUSED)
            e->split[e->places[i]] = value;
    }
    return leap_ess_measure(e->ess, e->split).ess;
}

/* By the delta method, from the error of the mean squared distance. */
static double sd_error(leap_estimator *e, const double *draws, double mean, double sum_squares)
{
    double n = (double)e->n_all, variance = sum_squares / n, spread = 0;
    for (size_t i = 0; i < e->n_all; i++) {
        double excess = (draws[i] - mean) * (draws[i] - mean) - variance;
        spread += excess * excess;
    }
    return sqrt(spread / n / measure(e, draws, SQUARED_DISTANCE, mean) / variance / 4);
}

/* Leaves sorted without the middle draws. */
static void diagnose_ranks(leap_estimator *e, leap_statistics *result)
{
    double median = result->q50;
    drop_middle_draws(e);
    fill_ranked(e, e->sorted);
    leap_mixing bulk = leap_ess_measure(e->ess, e->split);
    result->ess_bulk = bulk.ess;
    if (e->n_chains < 2)
        return;
    result->r_hat = bulk.r_hat;
    if (!isfinite(median))
        return;
    fold(e, median);
    fill_ranked(e, e->spare);
    double folded = leap_ess_r_hat(e->ess, e->split);
    if (folded > result->r_hat)
        result->r_hat = folded;
}

/* With a second pass, which mends the rounding of the first. */
static double average(const double *values, size_t count)
{
    double mean = 0;
    for (int pass = 0; pass < 2 && isfinite(mean); pass++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += values[i] - mean;
        mean += sum / (double)count;
    }
    return mean;
}

leap_statistics leap_estimator_run(leap_estimator *estimator, const double *draws)
{
    leap_estimator *e = estimator;
    leap_statistics result = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < e->n_all; i++) {
        if (isnan(draws[i]))
            return result;
    }
    result.mean = average(draws, e->n_all);
    double sum_squares = 0;
    for (size_t i = 0; i < e->n_all; i++)
        sum_squares += (draws[i] - result.mean) * (draws[i] - result.mean);
    result.sd = sqrt(sum_squares / ((double)e->n_all - 1));
    sort_draws(e, draws);
    result.q5 = quantile(e, 0.05, false);
    result.q50 = quantile(e, 0.5, false);
    result.q95 = quantile(e, 0.95, false);
    if (!e->ess)
        return result;
    result.mcse_mean = result.sd / sqrt(measure(e, draws, DRAW, 0));
    result.mcse_sd = sd_error(e, draws, result.mean, sum_squares);
    result.ess_tail = fmin(measure(e, draws, IS_AT_MOST, quantile(e, 0.05, true)),
                           measure(e, draws, IS_AT_MOST, quantile(e, 0.95, true)));
    diagnose_ranks(e, &result);
    return result;
}

double leap_estimator_ess_mean(leap_estimator *estimator, const double *draws)
{
    return estimator->ess ? measure(estimator, draws, DRAW, 0) : NAN;
}
