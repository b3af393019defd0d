#include "analysis/diagnostics/pooled_order.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/diagnostics/order.h"
#include "mpi/sums.h"

enum { N_KNOTS = 128, N_SAMPLED = N_KNOTS - 2 };
/* A round of selection settles one digit of each key. */
enum { DIGIT_BITS = 2, N_CUTS = (1 << DIGIT_BITS) - 1 };

struct leap_pooled_order {
    leap_division division;
    uint64_t *keys;  /* [capacity][LEAP_POOLED_WANTED] */
    double *knots;   /* [capacity][N_KNOTS] */
    double *ends;    /* [capacity][2]: the least draw negated, and the greatest */
    int64_t *counts; /* [capacity][N_KNOTS][2]: the draws below a knot, and those up to it */
};

leap_pooled_order *leap_pooled_order_create(const leap_division *division, size_t capacity)
{
    leap_pooled_order *order = malloc(sizeof *order);
    if (!order)
        return NULL;
    *order = (leap_pooled_order){*division, calloc(capacity, sizeof(uint64_t[LEAP_POOLED_WANTED])),
                                 calloc(capacity, sizeof(double[N_KNOTS])),
                                 calloc(capacity, sizeof(double[2])),
                                 calloc(capacity, sizeof(int64_t[N_KNOTS][2]))};
    if (order->keys && order->knots && order->ends && order->counts)
        return order;
    leap_pooled_order_destroy(order);
    return NULL;
}

void leap_pooled_order_destroy(leap_pooled_order *order)
{
    if (!order)
        return;
    free(order->keys);
    free(order->knots);
    free(order->ends);
    free(order->counts);
    free(order);
}

static size_t count_own(const leap_pooled_order *order, const leap_sorted_draws *draws)
{
    return (size_t)order->division.own.count * draws->n_draws;
}

static int64_t count_below(const leap_placed *sorted, size_t count, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (leap_order_key(sorted[middle].value) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)low;
}

static double value_of(uint64_t key)
{
    const uint64_t bits = key >> 63 ? key ^ UINT64_C(1) << 63 : ~key;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The wanted key is the greatest that has no more draws below it than its position. */
void leap_pooled_order_select(leap_pooled_order *order, const leap_sorted_draws *draws,
                              const size_t positions[LEAP_POOLED_WANTED], double *values)
{
    const size_t n_keys = draws->count * LEAP_POOLED_WANTED;
    memset(order->keys, 0, n_keys * sizeof *order->keys);
    for (int shift = 64 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        for (size_t i = 0; i < n_keys * N_CUTS; i++)
            order->counts[i] = count_below(draws->scalars[i / N_CUTS / LEAP_POOLED_WANTED],
                                           count_own(order, draws),
                                           order->keys[i / N_CUTS] + ((i % N_CUTS + 1) << shift));
        leap_comm_sum_int64(order->division.comm, order->counts, n_keys * N_CUTS);
        for (size_t i = 0; i < n_keys * N_CUTS; i++) {
            if (order->counts[i] <= (int64_t)positions[i / N_CUTS % LEAP_POOLED_WANTED])
                order->keys[i / N_CUTS] += UINT64_C(1) << shift;
        }
    }
    for (size_t i = 0; i < n_keys; i++)
        values[i] = value_of(order->keys[i]);
}

/* The knots come from evenly spaced chains. The golden ratio spreads each rank's over its own
 * draws, and a cosine crowds them into the tails, where the scores bend most. */
static void choose_knots(leap_pooled_order *order, const leap_sorted_draws *draws)
{
    const leap_division *division = &order->division;
    const size_t n_own = count_own(order, draws);
    memset(order->knots, 0, draws->count * sizeof(double[N_KNOTS]));
    for (int64_t k = 0; k < N_SAMPLED; k++) {
        const int64_t chain = k * division->n_chains / N_SAMPLED - division->own.first;
        const double part = (1 - cos(M_PI * fmod(((double)k + 0.5) * 0.6180339887498949, 1))) / 2;
        const size_t at = (size_t)llround(part * (double)(n_own - 1));
        for (size_t i = 0; chain >= 0 && chain < division->own.count && i < draws->count; i++)
            order->knots[i * N_KNOTS + (size_t)k] = draws->scalars[i][at].value;
    }
    for (size_t i = 0; i < draws->count; i++) {
        order->ends[2 * i] = fmax(-draws->scalars[i][0].value, -INFINITY);
        order->ends[2 * i + 1] = fmax(draws->scalars[i][n_own - 1].value, -INFINITY);
    }
    leap_comm_merge(division->comm, order->knots, (int64_t)draws->count * N_KNOTS);
    leap_comm_greatest(division->comm, order->ends, 2 * (int64_t)draws->count);
    for (size_t i = 0; i < draws->count; i++) {
        double *knots = order->knots + i * N_KNOTS;
        knots[N_SAMPLED] = -order->ends[2 * i];
        knots[N_SAMPLED + 1] = order->ends[2 * i + 1];
        for (size_t k = 0; k < N_SAMPLED; k++)
            knots[k] = isnan(knots[k]) ? knots[N_SAMPLED] : knots[k];
        leap_sort(knots, N_KNOTS);
    }
}

static void count_at_knots(const leap_placed *sorted, size_t n_own, const double *knots,
                           int64_t *counts)
{
    size_t n_below = 0, n_up_to = 0;
    for (size_t k = 0; k < N_KNOTS; k++) {
        while (n_below < n_own && sorted[n_below].value < knots[k])
            n_below++;
        while (n_up_to < n_own && sorted[n_up_to].value <= knots[k])
            n_up_to++;
        counts[2 * k] = (int64_t)n_below;
        counts[2 * k + 1] = (int64_t)n_up_to;
    }
}

/* One scalar's knots, and their counts over all the ranks. */
typedef struct {
    const double *knots;
    const int64_t *counts;
    double n_all;
    leap_rank_score *score;
} scale;

static void score_draws(const scale *s, const leap_placed *sorted, size_t n_own, double *scores)
{
    size_t i = 0;
    for (size_t k = 0; k < N_KNOTS && i < n_own; k++) {
        const double n_below = (double)s->counts[2 * k], n_up_to = (double)s->counts[2 * k + 1];
        if (k > 0 && sorted[i].value < s->knots[k]) {
            const double low = s->score((double)s->counts[2 * k - 1] + 1, s->n_all);
            const double high = s->score(n_below, s->n_all), width = s->knots[k] - s->knots[k - 1];
            for (; i < n_own && sorted[i].value < s->knots[k]; i++) {
                const double part =
                    isfinite(width) ? (sorted[i].value - s->knots[k - 1]) / width : 0.5;
                scores[sorted[i].place] = low + part * (high - low);
            }
        }
        if (i < n_own && sorted[i].value == s->knots[k]) {
            const double tied = s->score((n_below + 1 + n_up_to) / 2, s->n_all);
            for (; i < n_own && sorted[i].value == s->knots[k]; i++)
                scores[sorted[i].place] = tied;
        }
    }
}

void leap_pooled_order_score(leap_pooled_order *order, const leap_sorted_draws *draws,
                             leap_rank_score *score, double *scores)
{
    const size_t n_own = count_own(order, draws);
    choose_knots(order, draws);
    for (size_t i = 0; i < draws->count; i++)
        count_at_knots(draws->scalars[i], n_own, order->knots + i * N_KNOTS,
                       order->counts + 2 * i * N_KNOTS);
    leap_comm_sum_int64(order->division.comm, order->counts, 2 * draws->count * N_KNOTS);
    for (size_t i = 0; i < draws->count; i++) {
        const scale s = {order->knots + i * N_KNOTS, order->counts + 2 * i * N_KNOTS,
                         (double)order->division.n_chains * (double)draws->n_draws, score};
        score_draws(&s, draws->scalars[i], n_own, scores + i * n_own);
    }
}
