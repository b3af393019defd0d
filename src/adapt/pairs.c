#include "adapt/pairs.h"

#include <math.h>
#include <string.h>

#include "mpi/sums.h"

leap_pairs leap_pairs_new(leap_matrix_pool *pool, int n_rows, int count)
{
    const leap_matrix both = leap_matrix_new(pool, n_rows, 2 * count);
    return (leap_pairs){both, leap_matrix_block(both, 0, 0, n_rows, count),
                        leap_matrix_block(both, 0, count, n_rows, count)};
}

/* While the density is rising, early steps are orders of magnitude longer than late ones, and would
 * dominate the fit. */
const double *leap_pairs_weigh(const leap_cluster *cluster, int count)
{
    if (cluster->is_stationary)
        return NULL;
    const leap_sync_point *sync = cluster->sync;
    const leap_chain_stats *stats = cluster->members;
    double *weights = LEAP_NEW(sync->arena, double, (size_t)count);
    for (int age = 0; age < count; age++) {
        const int64_t k = stats->count - 1 - age;
        const double *x = leap_chain_stats_position(stats, k),
                     *x0 = leap_chain_stats_position(stats, k - 1);
        const double *g = leap_chain_stats_gradient(stats, k),
                     *g0 = leap_chain_stats_gradient(stats, k - 1);
        for (int64_t i = leap_shards_first_counted(sync); i < sync->settings->n_parameters; i++)
            weights[age] += fabs((x[i] - x0[i]) * (g[i] - g0[i]));
    }
    leap_shards_sum(sync, weights, count);
    for (double *work = weights; work < weights + count; work++)
        *work = *work > 0.0 && isfinite(*work) ? 1.0 / sqrt(*work) : 1.0;
    return weights;
}

typedef struct {
    double *x, *g;
} pair;

static pair pair_at(const leap_pairs *p, const leap_pairs *held, int64_t place)
{
    const leap_pairs *in = place < p->x.cols ? p : held;
    const int64_t k = place < p->x.cols ? place : place - p->x.cols;
    return (pair){&LEAP_AT(in->x, 0, k), &LEAP_AT(in->g, 0, k)};
}

static void write_pair(const leap_chain_stats *stats, int64_t age, const double *weights, pair to)
{
    const int64_t k = stats->count - 1 - age;
    const double *x = leap_chain_stats_position(stats, k), *g = leap_chain_stats_gradient(stats, k);
    const double *x0 = weights ? leap_chain_stats_position(stats, k - 1) : stats->mean;
    const double *g0 = weights ? leap_chain_stats_gradient(stats, k - 1) : stats->gradient_mean;
    const double weight = weights ? weights[age] : 1.0;
    for (int64_t i = 0; i < leap_count_shared(stats->chain->settings); i++) {
        to.x[i] = weight * (x[i] - x0[i]);
        to.g[i] = weight * (g[i] - g0[i]);
    }
}

static int64_t *find_places(const leap_clusters *all)
{
    const leap_sync_point *sync = all->sync;
    const int64_t n_ages = sync->settings->n_history, count = all->n_pooled * n_ages;
    int64_t *places = LEAP_NEW(sync->arena, int64_t, (size_t)(2 * count)), *totals = places + count;
    for (int64_t k = 0; k < all->n_pooled; k++) {
        for (LEAP_EACH_MEMBER(stats, &all->clusters[k])) {
            for (int64_t i = k * n_ages; i < k * n_ages + stats->count; i++)
                totals[i] = ++places[i];
        }
    }
    leap_groups_count(sync, totals, count);
    leap_comm_sum_lower_ranks(sync->groups, places, count);
    for (int64_t i = 0, n_younger = 0; i < count; n_younger += totals[i++]) {
        n_younger = i % n_ages == 0 ? 0 : n_younger;
        places[i] += n_younger;
    }
    return places;
}

/* The place of a member's pair. A cluster's members must take each age in their order. */
static int64_t take_place(const leap_gathered_pairs *gathered, int64_t k, int64_t age)
{
    const leap_clusters *all = gathered->all;
    return k < all->n_pooled ? gathered->places[k * all->sync->settings->n_history + age]++ : age;
}

leap_gathered_pairs leap_pairs_gather(const leap_clusters *all, const int *counts)
{
    const leap_sync_point *sync = all->sync;
    const int64_t n = leap_count_shared(sync->settings);
    leap_gathered_pairs gathered = {all, .received = {sync, .n_values = 2 * n}};
    if (all->n_pooled == 0 || sync->settings->max_rank == 0)
        return gathered;
    gathered.places = find_places(all);
    for (int64_t k = 0; leap_comm_rank(sync->shards) == 0 && k < all->n_pooled; k++) {
        const leap_cluster *cluster = &all->clusters[k];
        for (LEAP_EACH_MEMBER(stats, cluster)) {
            for (int64_t age = 0; !leap_cluster_is_root(cluster) && age < stats->count; age++) {
                const int64_t place = take_place(&gathered, k, age);
                if (place >= counts[k])
                    continue;
                double *sent = leap_router_add_new(&gathered.received, cluster->root,
                                                   place * LEAP_MAX_POOLED + k);
                write_pair(stats, age, NULL, (pair){sent, sent + n});
            }
        }
    }
    leap_router_deliver(&gathered.received);
    return gathered;
}

void leap_pairs_take(const leap_gathered_pairs *gathered, int64_t k, const double *weights,
                     const leap_pairs *p, const leap_pairs *held)
{
    const leap_router *received = &gathered->received;
    const int64_t n = p->x.rows;
    for (LEAP_EACH_MEMBER(stats, &gathered->all->clusters[k])) {
        for (int64_t age = 0; age < stats->count; age++) {
            const int64_t place = take_place(gathered, k, age);
            if (place < p->x.cols + held->x.cols)
                write_pair(stats, age, weights, pair_at(p, held, place));
        }
    }
    for (int64_t i = 0; i < received->count; i++) {
        const leap_packet *packet = &received->packets[i];
        if (packet->first_place % LEAP_MAX_POOLED != k)
            continue;
        const pair to = pair_at(p, held, packet->first_place / LEAP_MAX_POOLED);
        memcpy(to.x, packet->values, (size_t)n * sizeof(double));
        memcpy(to.g, packet->values + n, (size_t)n * sizeof(double));
    }
}
