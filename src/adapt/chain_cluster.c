#include "adapt/chain_cluster.h"

#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "mpi/sums.h"

/* Two chains are apart beyond this many standard deviations, and unlike beyond this ratio of the
 * fourth powers of their scales. */
static const double max_distance = 5.0, max_quartic_ratio = 256.0;

/* In each round the first chains that have no cluster are *seeds*. Every chain joins the first seed
 * that it belongs with, among those that have joined no earlier one. */
enum { N_ROUNDS = 2, MAX_SEEDS = LEAP_MAX_POOLED / N_ROUNDS };

/* What chains are compared by. A seed sends its level, and then a profile for each parameter. */
typedef struct {
    double mean, variance, quartic_scale;
} profile;

typedef struct {
    double number, lp_mean, lp_tolerance; /* the number is the id plus 1, or 0 for no chain */
} level;

typedef union {
    level level;
    profile profile;
} seed_item;

static profile profile_of(const leap_chain_stats *stats, int64_t i)
{
    return (profile){stats->mean[i], stats->variance[i],
                     stats->variance[i] / stats->gradient_variance[i]};
}

static level level_of(const leap_chain_stats *stats)
{
    return (level){(double)stats->chain->state->id + 1.0, stats->lp_mean, stats->lp_tolerance};
}

/* Each is 0 or 1. */
typedef struct {
    double is_apart, is_unlike;
} difference;

static void compare(profile a, profile b, difference *d)
{
    const double distance = a.mean - b.mean;
    if (distance * distance > max_distance * max_distance * (a.variance + b.variance))
        d->is_apart = 1.0;
    if (a.quartic_scale > max_quartic_ratio * b.quartic_scale ||
        b.quartic_scale > max_quartic_ratio * a.quartic_scale)
        d->is_unlike = 1.0;
}

typedef struct {
    leap_chain_stats *items;
    int64_t count;
} chain_list;

typedef struct {
    int64_t n_slots, n_seeds;
    int64_t n_earlier, n_own; /* the earlier groups' chains that are left, and this one's seeds */
    level levels[MAX_SEEDS];
    /* From each seed: of the seeds, and then of this group's other chains that are left. */
    difference (*differences)[MAX_SEEDS];
} seeding;

static void compare_parameter(const seeding *s, const chain_list *left, const seed_item *seeds,
                              int64_t i)
{
    for (int64_t later = 1; later < s->n_seeds; later++) {
        for (int64_t k = 0; k < later; k++)
            compare(seeds[later].profile, seeds[k].profile, &s->differences[later][k]);
    }
    for (int64_t c = s->n_own; c < left->count; c++) {
        const profile own = profile_of(&left->items[c], i);
        for (int64_t k = 0; k < s->n_seeds; k++)
            compare(own, seeds[k].profile, &s->differences[MAX_SEEDS + c][k]);
    }
}

/* The seeds' items arrive a piece at a time. Item -1 is the level. */
static void compare_with_seeds(const leap_sync_point *sync, const chain_list *left, seeding *s)
{
    const int64_t n = sync->settings->n_parameters, n_words = LEAP_WORDS_OF(seed_item);
    const int64_t piece = LEAP_BUFFER_WORDS / (n_words * s->n_slots);
    seed_item *items = (seed_item *)leap_sync_point_buffer(sync);
    for (int64_t first = -1; first < n && (first < 0 || s->n_seeds > 0); first += piece) {
        const int64_t end = leap_min(first + piece, n);
        memset(items, 0, (size_t)((end - first) * s->n_slots) * sizeof *items);
        for (int64_t c = 0; c < s->n_own; c++) {
            for (int64_t i = first; i < end; i++)
                items[(i - first) * s->n_slots + s->n_earlier + c] =
                    i < 0 ? (seed_item){.level = level_of(&left->items[c])}
                          : (seed_item){.profile = profile_of(&left->items[c], i)};
        }
        leap_comm_merge(sync->groups, (double *)items, (end - first) * s->n_slots * n_words);
        for (int64_t k = 0; first < 0 && k < s->n_slots && items[k].level.number > 0.0; k++)
            s->levels[s->n_seeds++] = items[k].level;
        for (int64_t i = leap_max(first, 0); i < end; i++)
            compare_parameter(s, left, items + (i - first) * s->n_slots, i);
    }
    if (s->n_seeds > 0)
        leap_comm_greatest(sync->shards, (double *)s->differences,
                           (MAX_SEEDS + left->count) * MAX_SEEDS * LEAP_WORDS_OF(difference));
}

/* The cluster of the first seed that has one, and that the chain belongs with, or NULL. */
static leap_cluster *find_cluster(const seeding *s, leap_cluster *const *founded, level own,
                                  const difference *differences)
{
    for (int64_t k = 0; k < s->n_seeds; k++) {
        const level seed = s->levels[k];
        if (founded[k] &&
            !(fabs(own.lp_mean - seed.lp_mean) > own.lp_tolerance + seed.lp_tolerance) &&
            differences[k].is_apart * differences[k].is_unlike == 0.0)
            return founded[k];
    }
    return NULL;
}

static void add_member(leap_cluster *cluster, const leap_chain_stats *stats)
{
    const leap_chain_state *state = stats->chain->state;
    const leap_adaptation *adaptation = &state->adaptation;
    cluster->members[cluster->n_members++] = *stats;
    cluster->n_all_members++;
    cluster->n_records += stats->count;
    cluster->epoch.n_iterations += adaptation->n_iterations;
    cluster->epoch.n_divergent += adaptation->n_divergent;
    if (state->depth_limit < stats->chain->settings->max_depth)
        cluster->epoch.n_cut += adaptation->n_at_limit;
    cluster->target_accept = fmax(cluster->target_accept, adaptation->target_accept);
}

/* Adds this round's clusters, and takes their members out of those that are left. It cannot fail.
 */
static void take_round(leap_clusters *all, chain_list *left, difference (*differences)[MAX_SEEDS])
{
    const leap_sync_point *sync = all->sync;
    seeding s = {leap_min(MAX_SEEDS, sync->n_all_chains), .n_earlier = left->count,
                 .differences = differences};
    leap_comm_sum_lower_ranks(sync->groups, &s.n_earlier, 1);
    s.n_own = leap_max(leap_min(s.n_slots - s.n_earlier, left->count), 0);
    memset(differences, 0, (size_t)(MAX_SEEDS + left->count) * sizeof *differences);
    compare_with_seeds(sync, left, &s);
    leap_cluster *founded[MAX_SEEDS] = {0}, *joined[MAX_SEEDS] = {0};
    for (int64_t k = 0; k < s.n_seeds; k++) {
        if ((joined[k] = find_cluster(&s, founded, s.levels[k], differences[k])))
            continue;
        leap_cluster *cluster = joined[k] = founded[k] = &all->clusters[all->count++];
        cluster->first_id = (int64_t)s.levels[k].number - 1;
        cluster->root = leap_sync_point_find_group(sync, cluster->first_id);
    }
    int64_t n_left = 0;
    for (int64_t c = 0; c < left->count; c++) {
        const leap_chain_stats *stats = &left->items[c];
        leap_cluster *cluster =
            c < s.n_own ? joined[s.n_earlier + c]
                        : find_cluster(&s, founded, level_of(stats), differences[MAX_SEEDS + c]);
        if (cluster)
            add_member(cluster, stats);
        else
            left->items[n_left++] = *stats;
    }
    left->count = n_left;
}

/* Completes the clusters' counts over the groups. Returns the sum of n_lone. It cannot fail. */
static int64_t total_counts(const leap_clusters *all, int64_t n_lone)
{
    struct counts {
        int64_t n_members, n_records;
        leap_epoch_totals epoch;
    } counts[LEAP_MAX_POOLED + 1];
    double targets[LEAP_MAX_POOLED];
    counts[all->count] = (struct counts){.n_members = n_lone};
    for (int64_t k = 0; k < all->count; k++) {
        const leap_cluster *cluster = &all->clusters[k];
        counts[k] = (struct counts){cluster->n_members, cluster->n_records, cluster->epoch};
        targets[k] = cluster->target_accept;
    }
    leap_comm_sum_int64(all->sync->groups, (int64_t *)counts,
                        (size_t)((all->count + 1) * LEAP_WORDS_OF(struct counts)));
    if (all->count > 0)
        leap_comm_greatest(all->sync->groups, targets, all->count);
    for (int64_t k = 0; k < all->count; k++) {
        leap_cluster *cluster = &all->clusters[k];
        cluster->n_all_members = counts[k].n_members;
        cluster->n_records = counts[k].n_records;
        cluster->epoch = counts[k].epoch;
        cluster->target_accept = targets[k];
    }
    return counts[all->count].n_members;
}

leap_cluster leap_cluster_of(const leap_sync_point *sync, leap_chain_stats *stats)
{
    leap_cluster cluster = {
        .sync = leap_sync_point_isolate(sync, stats->chain),
        .members = stats,
        .first_id = (int64_t)stats->chain->state->id,
        .is_stationary = stats->is_stationary,
        .centre = stats->mean,
    };
    add_member(&cluster, stats);
    return cluster;
}

leap_clusters leap_clusters_form(const leap_sync_point *sync)
{
    const size_t n_chains = (size_t)sync->n_chains;
    leap_clusters all = {sync, .clusters =
                                   LEAP_NEW(sync->arena, leap_cluster, n_chains + LEAP_MAX_POOLED)};
    chain_list left = {.items = LEAP_NEW(sync->arena, leap_chain_stats, n_chains)};
    chain_list lone = {.items = LEAP_NEW(sync->arena, leap_chain_stats, n_chains)};
    for (size_t c = 0; c < n_chains; c++) {
        const leap_chain_stats stats = leap_chain_stats_measure(&sync->chains[c]);
        chain_list *list = stats.is_stationary && sync->n_all_chains > 1 ? &left : &lone;
        list->items[list->count++] = stats;
    }
    for (int k = 0; k < LEAP_MAX_POOLED; k++)
        all.clusters[k] =
            (leap_cluster){sync, LEAP_NEW(sync->arena, leap_chain_stats, (size_t)left.count),
                           .is_stationary = true};
    void *differences = LEAP_NEW(sync->arena, difference, (MAX_SEEDS + n_chains) * MAX_SEEDS);
    leap_sync_point_check(sync);
    for (int64_t round = 0; round < N_ROUNDS && round * MAX_SEEDS < sync->n_all_chains; round++)
        take_round(&all, &left, differences);
    all.n_all = all.count + total_counts(&all, lone.count + left.count);
    for (const leap_cluster *cluster = all.clusters; cluster < all.clusters + all.count;
         cluster++) {
        if (cluster->n_all_members > 1)
            all.clusters[all.n_pooled++] = *cluster;
        else if (cluster->n_members > 0)
            lone.items[lone.count++] = cluster->members[0];
    }
    memcpy(lone.items + lone.count, left.items, (size_t)left.count * sizeof *left.items);
    all.count = all.n_pooled;
    for (int64_t c = 0; c < lone.count + left.count; c++)
        all.clusters[all.count++] = leap_cluster_of(sync, &lone.items[c]);
    return all;
}

leap_winner leap_clusters_elect(const leap_clusters *all, const double *scores)
{
    const leap_sync_point *sync = all->sync;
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
    winner.root = leap_sync_point_find_group(sync, first_id);
    const leap_chain_stats *own = winner.cluster ? leap_cluster_first(winner.cluster) : NULL;
    leap_chain_stats *first = &winner.first;
    if (own)
        *first = *own;
    leap_groups_broadcast(sync, first, sizeof *first, winner.root);
    if (!own) {
        first->chain = NULL;
        first->gradient_mean = first->gradient_variance = NULL;
    }
    const size_t n_bytes = (size_t)sync->settings->n_parameters * sizeof(double);
    first->mean = leap_groups_copy(sync, first->mean, n_bytes, winner.root);
    first->variance = leap_groups_copy(sync, first->variance, n_bytes, winner.root);
    return winner;
}
