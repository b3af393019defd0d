#include "adapt/smc/population.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "adapt/reduce.h"
#include "adapt/router.h"
#include "adapt/smc/mixture.h"
#include "base/minmax.h"

static int64_t count_each(const leap_population *p)
{
    return p->sync->settings->n_particles;
}

/* The population's chains among the run's first `end`. */
static int64_t count_chains_before(const leap_sync_point *sync, int64_t index, int64_t end)
{
    return (end - index + sync->options->n_populations - 1) / sync->options->n_populations;
}

const leap_chain *leap_population_chain(const leap_population *population, int64_t c)
{
    const leap_sync_point *sync = population->sync;
    return sync->chains + (population->index - (int64_t)sync->chains->state->id +
                           (population->n_earlier + c) * sync->options->n_populations);
}

/* i counts this group's particles. */
static double *record_at(const leap_population *p, int64_t i)
{
    return leap_history_record(leap_population_chain(p, i / count_each(p)), i % count_each(p));
}

static double find_log_ratio(const leap_chain *chain, const double *record)
{
    for (int64_t i = 0; i <= 2 * chain->settings->n_parameters; i++) {
        if (!isfinite(record[i]))
            return -INFINITY;
    }
    return record[0] - leap_reference_log_density(chain, record + 1);
}

leap_population leap_population_find(const leap_sync_point *sync, int64_t index)
{
    const int64_t first_id = (int64_t)sync->chains->state->id;
    leap_population p = {sync, index, .n_earlier = count_chains_before(sync, index, first_id),
                         .peak = -INFINITY};
    p.n_chains = count_chains_before(sync, index, first_id + sync->n_chains) - p.n_earlier;
    p.count = count_chains_before(sync, index, sync->n_all_chains) * count_each(&p);
    const int64_t n_own = p.n_chains * count_each(&p);
    p.log_ratios = LEAP_NEW(sync->arena, double, (size_t)n_own);
    for (int64_t i = 0; i < n_own; i++) {
        p.log_ratios[i] =
            find_log_ratio(leap_population_chain(&p, i / count_each(&p)), record_at(&p, i));
        p.n_alive += isfinite(p.log_ratios[i]) != 0;
        p.peak = fmax(p.peak, p.log_ratios[i]);
    }
    leap_groups_count(sync, &p.n_alive, 1);
    leap_groups_max(sync, &p.peak, 1);
    if (p.n_alive == 0)
        leap_arena_abandon(sync->arena, LEAP_FAILED,
                           "the log density is finite at none of the %" PRId64 " particles that a "
                           "population drew from the reference; declare the bounds that the "
                           "parameters must keep, lower --spread from %g, or raise --draws",
                           p.count, sync->options->spread);
    for (int64_t i = 0; i < n_own; i++)
        p.log_ratios[i] -= p.peak;
    return p;
}

leap_weights leap_population_weigh(const leap_population *population, double rise)
{
    const int64_t n_each = count_each(population);
    leap_tally tally = leap_tally_begin(population->sync, 2);
    for (int64_t c = 0; c < population->n_chains; c++) {
        double terms[2] = {0.0, 0.0};
        for (int64_t i = c * n_each; i < (c + 1) * n_each; i++) {
            const double weight = leap_fixed_exp(rise * population->log_ratios[i]);
            terms[0] += weight;
            terms[1] += weight * weight;
        }
        leap_tally_add(&tally, terms);
    }
    const double *sums = leap_tally_finish(&tally);
    return (leap_weights){sums[0], sums[0] * sums[0] / sums[1]};
}

/* Weights as integers, whose running sums are the same however the groups divide them. */
static int64_t weigh_in_units(const leap_population *p, double rise, int64_t i)
{
    const double weight = leap_fixed_exp(rise * p->log_ratios[i]);
    return weight > 0.0 && weight <= 1.0 ? (int64_t)(weight * (0x1p62 / (double)p->count)) : 0;
}

/* The places that go to the particles whose weights add up to this much. */
static int64_t count_places(const leap_population *p, int64_t sum, int64_t total, double uniform)
{
    return sum == total ? p->count
                        : (int64_t)ceil((double)sum / (double)total * (double)p->count - uniform);
}

static int find_group(const leap_population *p, int64_t place)
{
    return leap_sync_point_find_group(p->sync, p->index + place / count_each(p) *
                                                              p->sync->options->n_populations);
}

static void send(const leap_population *p, leap_router *router, int64_t i, int64_t first,
                 int64_t end)
{
    if (first < end)
        leap_router_add(router, (leap_packet){find_group(p, first), find_group(p, end - 1), first,
                                              end, record_at(p, i)});
}

/* Returns the parent of each of this group's places, or the place itself if its parent is in
 * another group. Sends the particles that have children elsewhere. */
static const int64_t *choose_parents(const leap_population *p, double rise, leap_router *router)
{
    const leap_sync_point *sync = p->sync;
    const int64_t n_own = p->n_chains * count_each(p), own = p->n_earlier * count_each(p);
    int64_t total = 0;
    for (int64_t i = 0; i < n_own; i++)
        total += weigh_in_units(p, rise, i);
    int64_t sum = total;
    leap_groups_count(sync, &total, 1);
    leap_groups_count_earlier(sync, &sum, 1);
    const double uniform =
        leap_random_to_unit(leap_random_bits(sync->settings->seed, (uint64_t)p->index,
                                             (uint64_t)sync->iteration, LEAP_RANDOM_RESAMPLING, 0)
                                .v[0]);
    int64_t *parents = LEAP_NEW(sync->arena, int64_t, (size_t)n_own);
    for (int64_t i = 0; i < n_own; i++)
        parents[i] = i;
    for (int64_t i = 0; i < n_own; i++) {
        const int64_t first = count_places(p, sum, total, uniform);
        sum += weigh_in_units(p, rise, i);
        const int64_t end = count_places(p, sum, total, uniform);
        send(p, router, i, first, leap_min(end, own));
        for (int64_t place = leap_max(first, own); place < leap_min(end, own + n_own); place++)
            parents[place - own] = i;
        send(p, router, i, leap_max(first, own + n_own), end);
    }
    return parents;
}

void leap_population_resample(const leap_population *population, double rise)
{
    const leap_population *p = population;
    const int64_t n_own = p->n_chains * count_each(p), own = p->n_earlier * count_each(p);
    leap_router router = {p->sync, .n_values = 2 * p->sync->settings->n_parameters + 1};
    const size_t n_bytes = (size_t)router.n_values * sizeof(double);
    const int64_t *parents = choose_parents(p, rise, &router);
    leap_router_deliver(&router);
    /* Parents never fall, so in these orders each is read before its place is written. */
    for (int64_t i = 0; i < n_own; i++) {
        if (parents[i] > i)
            memcpy(record_at(p, i), record_at(p, parents[i]), n_bytes);
    }
    for (int64_t i = n_own - 1; i >= 0; i--) {
        if (parents[i] < i)
            memcpy(record_at(p, i), record_at(p, parents[i]), n_bytes);
    }
    for (int64_t k = 0; k < router.count; k++) {
        const leap_packet *packet = &router.packets[k];
        const int64_t end = leap_min(packet->end_place - own, n_own);
        for (int64_t i = leap_max(packet->first_place - own, 0); i < end; i++)
            memcpy(record_at(p, i), packet->values, n_bytes);
    }
}

double leap_population_measure_spread(const leap_population *population)
{
    const leap_population *p = population;
    const leap_sync_point *sync = p->sync;
    const int64_t n_each = count_each(p), n_parts = leap_modes_count_mixed(sync->chains) + 1;
    int64_t *parts = LEAP_NEW(sync->arena, int64_t, (size_t)(p->n_chains * n_each));
    leap_tally by_part = leap_tally_begin(sync, 2 * n_parts), squares = leap_tally_begin(sync, 1);
    for (int64_t c = 0; c < p->n_chains; c++) {
        double terms[2 * (LEAP_MAX_MODES + 1)] = {0}; /* each part's count and sum */
        for (int64_t i = c * n_each; i < (c + 1) * n_each; i++) {
            parts[i] = leap_mixture_classify(sync->chains, record_at(p, i) + 1, true);
            terms[2 * parts[i]] += 1.0;
            terms[2 * parts[i] + 1] += p->log_ratios[i];
        }
        leap_tally_add(&by_part, terms);
    }
    const double *sums = leap_tally_finish(&by_part);
    for (int64_t c = 0; c < p->n_chains; c++) {
        double term = 0.0;
        for (int64_t i = c * n_each; i < (c + 1) * n_each; i++) {
            const double deviation = p->log_ratios[i] - sums[2 * parts[i] + 1] / sums[2 * parts[i]];
            term += deviation * deviation;
        }
        leap_tally_add(&squares, &term);
    }
    return leap_tally_finish(&squares)[0];
}
