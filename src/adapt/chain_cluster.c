#include "adapt/chain_cluster.h"

#include <math.h>
#include <string.h>

#include "adapt/pooled.h"
#include "base/minmax.h"

/* Two chains are apart beyond this many standard deviations, and unlike beyond this ratio of the
 * fourth powers of their scales. */
static const double max_distance = 5.0, max_quartic_ratio = 256.0;
static const double curved_abnormality = 1.0;
/* A chain is compared with at most this many clusters, so the time is linear in the chains. */
enum { MAX_COMPARED = 16 };

/* What a chain is compared with, in one parameter. */
typedef struct {
    double mean, variance, quartic_scale;
} profile;

static profile profile_of(const leap_chain_stats *stats, int64_t i)
{
    return (profile){stats->mean[i], stats->variance[i],
                     stats->variance[i] / stats->gradient_variance[i]};
}

/* Each is 0 or 1. */
typedef struct {
    double is_apart, is_unlike;
} difference;

static void compare(profile a, profile b, difference *d)
{
    if (fabs(a.mean - b.mean) > max_distance * sqrt(a.variance + b.variance))
        d->is_apart = 1.0;
    if (a.quartic_scale > max_quartic_ratio * b.quartic_scale ||
        b.quartic_scale > max_quartic_ratio * a.quartic_scale)
        d->is_unlike = 1.0;
}

/* This group's stationary chains that have no cluster yet, in order. */
typedef struct {
    leap_chain_stats *items;
    int64_t count;
} candidates;

/* Compares each with the first one of the home group, which sends its profiles a piece at a time.
 */
static const difference *compare_all(const leap_sync_point *sync, const candidates *left, int home)
{
    const int64_t n = sync->settings->n_parameters, piece = LEAP_BUFFER_WORDS / 3;
    difference *differences = LEAP_NEW(sync->arena, difference, (size_t)left->count);
    profile *profiles = (profile *)leap_sync_point_buffer(sync);
    leap_sync_point_check(sync);
    for (int64_t first = 0; first < n; first += piece) {
        const int64_t count = leap_min(piece, n - first);
        for (int64_t i = 0; leap_comm_rank(sync->groups) == home && i < count; i++)
            profiles[i] = profile_of(left->items, first + i);
        leap_comm_broadcast(sync->groups, profiles, (size_t)count * sizeof *profiles, home);
        for (int64_t c = 0; c < left->count; c++) {
            for (int64_t i = 0; i < count; i++)
                compare(profile_of(&left->items[c], first + i), profiles[i], &differences[c]);
        }
    }
    leap_shards_max(sync, (double *)differences, 2 * left->count);
    return differences;
}

/* Takes the first candidate of all the groups, and those that belong with it. */
static leap_cluster found_cluster(const leap_sync_point *sync, candidates *left, int64_t first_id)
{
    leap_cluster cluster = {
        sync, LEAP_NEW(sync->arena, leap_chain_stats, (size_t)left->count), .first_id = first_id,
        .home = leap_sync_point_find_group(sync, first_id), .is_stationary = true};
    leap_chain_stats first = left->count > 0 ? left->items[0] : (leap_chain_stats){0};
    leap_groups_broadcast(sync, &first, sizeof first, cluster.home); /* for its scalars */
    const difference *differences = compare_all(sync, left, cluster.home);
    int64_t n_left = 0;
    for (int64_t c = 0; c < left->count; c++) {
        const leap_chain_stats stats = left->items[c];
        if (fabs(stats.lp_mean - first.lp_mean) > stats.lp_tolerance + first.lp_tolerance ||
            differences[c].is_apart * differences[c].is_unlike > 0.0) {
            left->items[n_left++] = stats;
        } else {
            cluster.members[cluster.n_members++] = stats;
            cluster.n_records += stats.count;
        }
    }
    left->count = n_left;
    int64_t counts[] = {cluster.n_members, cluster.n_records};
    leap_groups_count(sync, counts, 2);
    cluster.n_all_members = counts[0];
    cluster.n_records = counts[1];
    return cluster;
}

static void find_mean_term(const leap_chain_stats *member, int64_t i, const void *context,
                           double *terms)
{
    (void)context;
    terms[0] = member->mean[i] * (double)member->count;
}

static void locate(leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    const int64_t n = sync->settings->n_parameters;
    leap_tally lp = leap_tally_begin(sync, 1);
    for (LEAP_EACH_MEMBER(stats, cluster))
        leap_tally_add(&lp, &stats->lp_mean);
    cluster->mean_lp = leap_tally_finish(&lp)[0] / (double)cluster->n_all_members;
    double *centre = LEAP_NEW(sync->arena, double, (size_t)n);
    leap_sweep sweep = leap_sweep_begin(cluster, n, 1, find_mean_term, NULL);
    for (int64_t i = 0; i < n; i++)
        centre[i] = leap_sweep_next(&sweep)[0] / (double)cluster->n_records;
    cluster->centre = centre;
}

/* This shard's part of the rise from the mean to a record, by the trapezoid rule. Under a normal
 * that is exact. */
static double find_rise(const leap_sync_point *sync, const leap_chain_stats *stats, int64_t k)
{
    const double *x = leap_chain_stats_position(stats, k), *g = leap_chain_stats_gradient(stats, k);
    double rise = 0.0;
    for (int64_t i = leap_shards_first_counted(sync); i < sync->settings->n_parameters; i++)
        rise += 0.5 * (x[i] - stats->mean[i]) * (g[i] + stats->gradient_mean[i]);
    return rise;
}

static void judge_shape(leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    leap_tally squares = leap_tally_begin(sync, 2);
    double *rises = LEAP_NEW(sync->arena, double, (size_t)sync->settings->n_history);
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t k = 0; k < stats->count; k++)
            rises[k] = find_rise(sync, stats, k);
        leap_shards_sum(sync, rises, stats->count);
        double sum = 0.0, unexplained = 0.0, whole = 0.0;
        for (int64_t k = 0; k < stats->count; k++) {
            const double deviation = leap_chain_stats_lp(stats, k) - stats->lp_mean;
            sum += deviation - rises[k];
            unexplained += (deviation - rises[k]) * (deviation - rises[k]);
            whole += deviation * deviation;
        }
        leap_tally_add(&squares, (double[]){unexplained - sum * sum / (double)stats->count, whole});
    }
    const double *sums = leap_tally_finish(&squares);
    cluster->abnormality = sums[0] / sums[1];
    cluster->is_curved = cluster->is_stationary && cluster->n_records >= LEAP_TELLING_RECORDS &&
                         cluster->abnormality > curved_abnormality;
}

leap_cluster leap_cluster_of(const leap_sync_point *sync, leap_chain_stats *stats)
{
    return (leap_cluster){
        .sync = leap_sync_point_isolate(sync, stats->chain),
        .members = stats,
        .n_members = 1,
        .n_all_members = 1,
        .first_id = (int64_t)stats->chain->state->id,
        .n_records = stats->count,
        .is_stationary = stats->is_stationary,
        .mean_lp = stats->lp_mean,
        .centre = stats->mean,
    };
}

leap_clusters leap_clusters_form(const leap_sync_point *sync)
{
    const size_t n_chains = (size_t)sync->n_chains;
    leap_clusters all = {.clusters = LEAP_NEW(sync->arena, leap_cluster, n_chains + MAX_COMPARED)};
    candidates left = {.items = LEAP_NEW(sync->arena, leap_chain_stats, n_chains)};
    candidates lone = {.items = LEAP_NEW(sync->arena, leap_chain_stats, n_chains)};
    for (size_t c = 0; c < n_chains; c++) {
        const leap_chain_stats stats = leap_chain_stats_measure(&sync->chains[c]);
        candidates *list = stats.is_stationary ? &left : &lone;
        list->items[list->count++] = stats;
    }
    for (int round = 0; round < MAX_COMPARED && sync->n_all_chains > 1; round++) {
        const int64_t first_id = leap_groups_least(
            sync, left.count > 0 ? (int64_t)left.items->chain->state->id : INT64_MAX);
        if (first_id == INT64_MAX)
            break;
        leap_cluster cluster = found_cluster(sync, &left, first_id);
        if (cluster.n_all_members > 1) {
            locate(&cluster);
            all.clusters[all.count++] = cluster;
        } else if (cluster.n_members > 0) {
            lone.items[lone.count++] = cluster.members[0];
        }
    }
    memcpy(lone.items + lone.count, left.items, (size_t)left.count * sizeof *left.items);
    all.n_all = lone.count += left.count;
    leap_groups_count(sync, &all.n_all, 1);
    all.n_all += all.count;
    for (int64_t c = 0; c < lone.count; c++)
        all.clusters[all.count++] = leap_cluster_of(sync, &lone.items[c]);
    for (int64_t k = 0; k < all.count; k++)
        judge_shape(&all.clusters[k]);
    return all;
}

leap_winner leap_clusters_elect(const leap_sync_point *sync, const leap_clusters *all,
                                const double *scores)
{
    leap_winner winner = {.score = -INFINITY};
    int64_t first_id = INT64_MAX;
    for (int64_t k = 0; k < all->count; k++) {
        const int64_t id = all->clusters[k].first_id;
        if (scores[k] > winner.score || (scores[k] == winner.score && id < first_id)) {
            winner.score = scores[k];
            first_id = id;
        }
    }
    first_id = leap_groups_choose(sync, &winner.score, first_id);
    if (winner.score == -INFINITY)
        return winner;
    for (int64_t k = 0; k < all->count; k++)
        winner.cluster = all->clusters[k].first_id == first_id ? &all->clusters[k] : winner.cluster;
    winner.home = leap_sync_point_find_group(sync, first_id);
    const leap_chain_stats *own = winner.cluster ? leap_cluster_first(winner.cluster) : NULL;
    leap_chain_stats *first = &winner.first;
    if (own)
        *first = *own;
    leap_groups_broadcast(sync, first, sizeof *first, winner.home);
    if (!own) {
        first->chain = NULL;
        first->gradient_mean = first->gradient_variance = NULL;
    }
    const size_t n_bytes = (size_t)sync->settings->n_parameters * sizeof(double);
    first->mean = leap_groups_copy(sync, first->mean, n_bytes, winner.home);
    first->variance = leap_groups_copy(sync, first->variance, n_bytes, winner.home);
    return winner;
}
