#include "analysis/diagnostics/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/ess.h"
#include "analysis/diagnostics/nested.h"
#include "analysis/diagnostics/pooled_order.h"

enum { MIN_DRAWS = 4 };

/* The place of the middle draw of an odd chain, which neither half has. */
static const size_t UNUSED = SIZE_MAX;

enum { Q5, Q50, Q95, N_QUANTILES };
static const double probabilities[N_QUANTILES] = {0.05, 0.5, 0.95};

/* Diagnostics treat the two halves of each chain as separate sequences. Each step is taken for all
 * the scalars in hand, so that ranks which divide the chains need few messages. */
struct leap_estimator {
    leap_division division;
    size_t n_draws, n_all;    /* of a chain, and of all of them */
    size_t n_own, n_split;    /* on this rank, and those less the middle draws */
    size_t *places;           /* [n_own], in a scalar's part of split */
    double *scores;           /* [2 n_split]: the normal score of the rank 1 + i / 2 */
    leap_pooled_order *order; /* in place of those, if ranks divide the chains */
    leap_ess *ess;            /* NULL if there are too few draws */

    /* The scalars in hand. Each array has an item for each. */
    size_t count;
    const double *draws;
    leap_placed *room, **sorted, **spare; /* each of n_own */
    double *split;                        /* each of n_split */
    double *sums, *points, *n_nans;
    double (*neighbours)[LEAP_POOLED_WANTED]; /* the draws below and above each quantile */
    leap_mixing *mixings;
    leap_nesting *nestings; /* and as many again */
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

static double blom_probability(double rank, double n)
{
    return (rank - 0.375) / (n + 0.25);
}

/* Ties share their mean rank, so halves occur. */
static void fill_scores(double *scores, size_t n)
{
    double z = -10;
    for (size_t i = 0; i < n; i++) {
        z = lower_normal_quantile(blom_probability(1 + (double)i / 2, (double)n), z);
        scores[i] = z;
        scores[2 * n - 2 - i] = -z;
    }
}

static double score_rank(double rank, double n)
{
    const double p = blom_probability(fmin(rank, n + 1 - rank), n);
    return copysign(lower_normal_quantile(p, -sqrt(-2 * log(p))), 2 * rank - n - 1);
}

static void fill_places(leap_estimator *e)
{
    size_t next = 0;
    for (size_t i = 0; i < e->n_own; i++) {
        bool is_middle = e->n_draws % 2 == 1 && i % e->n_draws == e->n_draws / 2;
        e->places[i] = is_middle ? UNUSED : next++;
    }
    e->n_split = next;
}

static bool allocate_scalars(leap_estimator *e, size_t capacity)
{
    e->room = calloc(e->n_own, 2 * capacity * sizeof *e->room);
    e->sorted = calloc(2 * capacity, sizeof(leap_placed *));
    e->split = calloc(e->n_own, capacity * sizeof *e->split);
    e->sums = calloc(3 * capacity, sizeof *e->sums);
    e->neighbours = calloc(capacity, sizeof *e->neighbours);
    e->mixings = calloc(capacity, sizeof *e->mixings);
    e->nestings = calloc(2 * capacity, sizeof *e->nestings);
    if (!e->room || !e->sorted || !e->split || !e->sums || !e->neighbours || !e->mixings ||
        !e->nestings)
        return false;
    for (size_t i = 0; i < 2 * capacity; i++)
        e->sorted[i] = e->room + i * e->n_own;
    e->spare = e->sorted + capacity;
    e->points = e->sums + capacity;
    e->n_nans = e->points + capacity;
    return true;
}

leap_estimator *leap_estimator_create(const leap_division *division, int64_t n_draws,
                                      int64_t capacity)
{
    leap_estimator *e = malloc(sizeof *e);
    if (!e)
        return NULL;
    *e = (leap_estimator){*division, (size_t)n_draws, (size_t)(division->n_chains * n_draws),
                          .n_own = (size_t)(division->own.count * n_draws)};
    e->places = calloc(e->n_own, sizeof *e->places);
    if (division->comm)
        e->order = leap_pooled_order_create(division, (size_t)capacity);
    else
        e->scores = calloc(e->n_own, 2 * sizeof *e->scores);
    const bool has_enough = n_draws >= MIN_DRAWS;
    e->ess = has_enough ? leap_ess_create(division, e->n_draws / 2, (size_t)capacity) : NULL;
    if (!allocate_scalars(e, (size_t)capacity) || !e->places || (!e->order && !e->scores) ||
        (has_enough && !e->ess)) {
        leap_estimator_destroy(e);
        return NULL;
    }
    fill_places(e);
    if (e->scores)
        fill_scores(e->scores, e->n_split);
    return e;
}

void leap_estimator_destroy(leap_estimator *estimator)
{
    if (!estimator)
        return;
    leap_ess_destroy(estimator->ess);
    leap_pooled_order_destroy(estimator->order);
    free(estimator->places);
    free(estimator->scores);
    free(estimator->room);
    free(estimator->sorted);
    free(estimator->split);
    free(estimator->sums);
    free(estimator->neighbours);
    free(estimator->mixings);
    free(estimator->nestings);
    free(estimator);
}

static unsigned sort_digit(double value, size_t digit)
{
    return (unsigned)(leap_order_key(value) >> 8 * digit) & 0xFF;
}

static void swap_with_spare(leap_estimator *e, size_t scalar)
{
    leap_placed *sorted = e->sorted[scalar];
    e->sorted[scalar] = e->spare[scalar];
    e->spare[scalar] = sorted;
}

/* A radix sort: qsort would take most of a summary's time. */
static void sort_draws(leap_estimator *e, size_t scalar)
{
    const double *draws = e->draws + scalar * e->n_own;
    const size_t n = e->n_own;
    size_t next[sizeof(double)][256] = {0};
    for (size_t i = 0; i < n; i++) {
        e->sorted[scalar][i] = (leap_placed){draws[i], e->places[i]};
        for (size_t digit = 0; digit < sizeof(double); digit++)
            next[digit][sort_digit(draws[i], digit)]++;
    }
    for (size_t digit = 0; digit < sizeof(double); digit++) {
        if (next[digit][sort_digit(draws[0], digit)] == n)
            continue;
        for (size_t byte = 0, start = 0; byte < 256; byte++) {
            size_t count = next[digit][byte];
            next[digit][byte] = start;
            start += count;
        }
        leap_placed *from = e->sorted[scalar], *to = e->spare[scalar];
        for (size_t i = 0; i < n; i++)
            to[next[digit][sort_digit(from[i].value, digit)]++] = from[i];
        swap_with_spare(e, scalar);
    }
}

/* Hyndman and Fan's type 7, from 1. */
static double rank_of_quantile(const leap_estimator *e, size_t which)
{
    return (double)e->n_all * probabilities[which] + (1 - probabilities[which]);
}

static double rank_below_quantile(const leap_estimator *e, size_t which)
{
    return floor(fmax(fmin(rank_of_quantile(e, which), (double)e->n_all - 1), 1));
}

static void find_neighbours(leap_estimator *e)
{
    size_t positions[LEAP_POOLED_WANTED];
    for (size_t k = 0; k < LEAP_POOLED_WANTED; k++)
        positions[k] = (size_t)rank_below_quantile(e, k / 2) - 1 + (e->n_all > 1 ? k % 2 : 0);
    if (e->order)
        leap_pooled_order_select(e->order, &(leap_sorted_draws){e->sorted, e->count, e->n_draws},
                                 positions, (double *)e->neighbours);
    for (size_t s = 0; !e->order && s < e->count; s++) {
        for (size_t k = 0; k < LEAP_POOLED_WANTED; k++)
            e->neighbours[s][k] = e->sorted[s][positions[k]].value;
    }
}

/* Between tied draws the rounding decides which side of the quantile they fall, so a threshold
 * takes the very operations that ArviZ does. */
static double quantile(const leap_estimator *e, size_t scalar, size_t which, bool is_threshold)
{
    double part = fmin(fmax(rank_of_quantile(e, which) - rank_below_quantile(e, which), 0), 1);
    double below = e->neighbours[scalar][2 * which], above = e->neighbours[scalar][2 * which + 1];
    if (!is_threshold && (below == above || part == 0))
        return below;
    return (1 - part) * below + part * above;
}

/* Fills split with the normal scores of the sorted draws, which have no middle ones. */
static void fill_ranked(leap_estimator *e)
{
    if (e->order)
        leap_pooled_order_score(e->order,
                                &(leap_sorted_draws){e->sorted, e->count, e->n_draws / 2 * 2},
                                score_rank, e->split);
    for (size_t s = 0; !e->order && s < e->count; s++) {
        const leap_placed *items = e->sorted[s];
        for (size_t first = 0, end = 0; first < e->n_split; first = end) {
            end = first + 1;
            while (end < e->n_split && items[end].value == items[first].value)
                end++;
            for (size_t i = first; i < end; i++)
                e->split[s * e->n_split + items[i].place] = e->scores[first + end - 1];
        }
    }
}

static void drop_middle_draws(const leap_estimator *e, leap_placed *sorted)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < e->n_own; i++) {
        if (sorted[i].place != UNUSED)
            sorted[n_kept++] = sorted[i];
    }
}

/* Replaces the sorted draws by their distances from the median, ascending: the greatest is at one
 * of the ends. */
static void fold(leap_estimator *e, size_t scalar, double median)
{
    const leap_placed *low = e->sorted[scalar], *high = low + e->n_split - 1;
    for (size_t i = e->n_split; i-- > 0;) {
        bool is_low = fabs(low->value - median) >= fabs(high->value - median);
        const leap_placed *taken = is_low || low == high ? low++ : high--;
        e->spare[scalar][i] = (leap_placed){fabs(taken->value - median), taken->place};
    }
    swap_with_spare(e, scalar);
}

typedef enum { DRAW, SQUARED_DISTANCE, IS_AT_MOST } feature;

/* Fills the mixings, for the mean of a function of a draw and its scalar's point. */
static void measure(leap_estimator *e, feature kind)
{
    for (size_t s = 0; s < e->count; s++) {
        const double *draws = e->draws + s * e->n_own, point = e->points[s];
        double *split = e->split + s * e->n_split;
        for (size_t i = 0; i < e->n_own; i++) {
            double value = draws[i];
            if (kind == SQUARED_DISTANCE)
                value = (value - point) * (value - point);
            else if (kind == IS_AT_MOST)
                value = value <= point;
            if (e->places[i] != UNUSED)
                split[e->places[i]] = value;
        }
    }
    leap_ess_measure(e->ess, e->split, e->count, true, e->mixings);
}

/* Sums over all the draws their distances from the scalar's point, or the squares of those. */
static void sum_distances(leap_estimator *e, bool is_squared)
{
    for (size_t s = 0; s < e->count; s++) {
        const double *draws = e->draws + s * e->n_own, point = e->points[s];
        double sum = 0;
        for (size_t i = 0; i < e->n_own; i++)
            sum += is_squared ? (draws[i] - point) * (draws[i] - point) : draws[i] - point;
        e->sums[s] = sum;
    }
    leap_division_sum(&e->division, e->sums, e->count);
}

/* Leaves the means in points, and the sums of squares in sums. A second pass mends the rounding of
 * the first. */
static void find_moments(leap_estimator *e, leap_statistics *results)
{
    memset(e->points, 0, e->count * sizeof *e->points);
    for (int pass = 0; pass < 2; pass++) {
        sum_distances(e, false);
        for (size_t s = 0; s < e->count; s++)
            e->points[s] += isfinite(e->points[s]) ? e->sums[s] / (double)e->n_all : 0;
    }
    sum_distances(e, true);
    for (size_t s = 0; s < e->count; s++) {
        results[s].mean = e->points[s];
        results[s].sd = sqrt(e->sums[s] / ((double)e->n_all - 1));
    }
}

/* Just after the moments. That of the sd is by the delta method, from the error of the mean squared
 * distance. */
static void find_errors(leap_estimator *e, leap_statistics *results)
{
    const double n = (double)e->n_all;
    measure(e, DRAW);
    for (size_t s = 0; s < e->count; s++) {
        results[s].mcse_mean = results[s].sd / sqrt(e->mixings[s].ess);
        const double *draws = e->draws + s * e->n_own, mean = results[s].mean;
        double variance = e->sums[s] / n, spread = 0;
        for (size_t i = 0; i < e->n_own; i++) {
            double excess = (draws[i] - mean) * (draws[i] - mean) - variance;
            spread += excess * excess;
        }
        e->sums[s] = spread / n / variance;
    }
    leap_division_sum(&e->division, e->sums, e->count);
    measure(e, SQUARED_DISTANCE);
    for (size_t s = 0; s < e->count; s++)
        results[s].mcse_sd = sqrt(e->sums[s] / e->mixings[s].ess / 4);
}

static void diagnose_tail(leap_estimator *e, size_t which, leap_statistics *results)
{
    for (size_t s = 0; s < e->count; s++)
        e->points[s] = quantile(e, s, which, true);
    measure(e, IS_AT_MOST);
    for (size_t s = 0; s < e->count; s++)
        results[s].ess_tail = fmin(results[s].ess_tail, e->mixings[s].ess);
}

/* Overwrites the sorted draws. */
static void diagnose_ranks(leap_estimator *e, leap_statistics *results)
{
    for (size_t s = 0; s < e->count; s++)
        drop_middle_draws(e, e->sorted[s]);
    fill_ranked(e);
    leap_ess_measure(e->ess, e->split, e->count, true, e->mixings);
    for (size_t s = 0; s < e->count; s++)
        results[s].ess_bulk = e->mixings[s].ess;
    if (e->division.n_chains < 2)
        return;
    for (size_t s = 0; s < e->count; s++) {
        results[s].r_hat = e->mixings[s].r_hat;
        if (isfinite(results[s].q50))
            fold(e, s, results[s].q50);
    }
    fill_ranked(e);
    leap_ess_measure(e->ess, e->split, e->count, false, e->mixings);
    for (size_t s = 0; s < e->count; s++) {
        if (e->mixings[s].r_hat > results[s].r_hat)
            results[s].r_hat = e->mixings[s].r_hat;
    }
}

static void combine_nestings(void *item, const void *next, size_t n_bytes)
{
    (void)n_bytes;
    leap_nesting_merge(item, next);
}

static void diagnose_nesting(leap_estimator *e, int64_t n_superchains, leap_statistics *results)
{
    for (size_t s = 0; s < e->count; s++) {
        e->nestings[s] = leap_nesting_begin(&e->division, n_superchains);
        for (size_t at = s * e->n_own; at < (s + 1) * e->n_own; at += e->n_draws)
            leap_nesting_add_draws(&e->nestings[s], e->draws + at, (int64_t)e->n_draws);
    }
    leap_division_combine(
        &e->division,
        (leap_items){e->nestings, e->nestings + e->count, e->count, sizeof *e->nestings},
        combine_nestings);
    for (size_t s = 0; s < e->count; s++)
        results[s].r_hat_nested = leap_nesting_r_hat(&e->nestings[s], (int64_t)e->n_draws);
}

/* Returns whether some scalar has none. */
static bool count_nans(leap_estimator *e)
{
    for (size_t s = 0; s < e->count; s++) {
        int64_t count = 0;
        for (size_t i = 0; i < e->n_own; i++)
            count += isnan(e->draws[s * e->n_own + i]) != 0;
        e->n_nans[s] = (double)count;
    }
    leap_division_sum(&e->division, e->n_nans, e->count);
    bool has_clean = false;
    for (size_t s = 0; s < e->count; s++)
        has_clean |= e->n_nans[s] == 0;
    return has_clean;
}

void leap_estimator_run(leap_estimator *estimator, const double *draws, int64_t count,
                        int64_t n_superchains, leap_statistics *results)
{
    static const leap_statistics unknown = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    leap_estimator *e = estimator;
    e->draws = draws;
    e->count = (size_t)count;
    for (size_t s = 0; s < e->count; s++)
        results[s] = unknown;
    if (!count_nans(e))
        return;
    find_moments(e, results);
    for (size_t s = 0; s < e->count; s++)
        sort_draws(e, s);
    find_neighbours(e);
    for (size_t s = 0; s < e->count; s++) {
        results[s].q5 = quantile(e, s, Q5, false);
        results[s].q50 = quantile(e, s, Q50, false);
        results[s].q95 = quantile(e, s, Q95, false);
    }
    if (e->ess) {
        find_errors(e, results);
        diagnose_tail(e, Q5, results);
        diagnose_tail(e, Q95, results);
        diagnose_ranks(e, results);
    }
    if (n_superchains > 0)
        diagnose_nesting(e, n_superchains, results);
    for (size_t s = 0; s < e->count; s++)
        results[s] = e->n_nans[s] > 0 ? unknown : results[s];
}

double leap_estimator_ess_mean(leap_estimator *estimator, const double *draws)
{
    if (!estimator->ess)
        return NAN;
    estimator->draws = draws;
    estimator->count = 1;
    measure(estimator, DRAW);
    return estimator->mixings[0].ess;
}
