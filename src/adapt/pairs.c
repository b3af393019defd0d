#include "adapt/pairs.h"

#include <math.h>
#include <string.h>

#include "adapt/post.h"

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

/* The pairs are in the order of their ages, and then of their chains. Returns the place of this
 * group's first pair of each age. */
static int64_t *find_places(const leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    const int64_t n_ages = sync->settings->n_history;
    int64_t *places = LEAP_NEW(sync->arena, int64_t, (size_t)(2 * n_ages));
    int64_t *totals = places + n_ages;
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t age = 0; age < stats->count; age++)
            totals[age] = ++places[age];
    }
    leap_groups_count(sync, totals, n_ages);
    leap_groups_count_earlier(sync, places, n_ages);
    for (int64_t age = 0, n_younger = 0; age < n_ages; n_younger += totals[age++])
        places[age] += n_younger;
    return places;
}

void leap_pairs_gather(const leap_cluster *cluster, const double *weights, int count,
                       const leap_pairs *p, const leap_pairs *held)
{
    const leap_sync_point *sync = cluster->sync;
    const int64_t n = leap_count_shared(sync->settings);
    int64_t *places = find_places(cluster);
    leap_post post = {sync, .n_values = 2 * n};
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t age = 0; leap_comm_rank(sync->shards) == 0 && age < stats->count; age++) {
            const int64_t place = places[age]++;
            if (place >= count)
                continue;
            double *sent = p ? NULL : leap_post_add_new(&post, cluster->home, place);
            write_pair(stats, age, weights, p ? pair_at(p, held, place) : (pair){sent, sent + n});
        }
    }
    leap_post_deliver(&post);
    for (int64_t k = 0; p && k < post.count; k++) {
        const pair to = pair_at(p, held, post.parcels[k].first_place);
        memcpy(to.x, post.parcels[k].values, (size_t)n * sizeof(double));
        memcpy(to.g, post.parcels[k].values + n, (size_t)n * sizeof(double));
    }
}
