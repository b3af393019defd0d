/* Groups the chains into clusters, each of which adapts from its pooled draws. A cluster's chains
 * are stationary at one level of the log density, and have either the same location or the same
 * scales. A chain that is not yet stationary is a cluster of its own.
 *
 * Only a few clusters have several chains, and every group takes part in those, with members or
 * without. A cluster of one chain is known to that chain's group alone. Any call that takes a
 * cluster is collective over the cluster's own sync point. One that takes all the clusters is
 * collective, and its reductions serve them all at once, however many there are. */
#ifndef LEAP_ADAPT_CHAIN_CLUSTER_H
#define LEAP_ADAPT_CHAIN_CLUSTER_H

#include "adapt/chain_stats.h"
#include "adapt/reduce.h"

/* With fewer records, a cluster's abnormality and divergences may be due to a poor metric. */
enum { LEAP_TELLING_RECORDS = 80 };
/* With more parameters, the sum of their errors keeps the steps small enough for each one's tails.
 */
enum { LEAP_FEW_PARAMETERS = 128 };

/* Totals over a cluster's chains, since the last sync point. */
typedef struct {
    int64_t n_iterations, n_divergent;
    int64_t n_cut; /* the trees that warm-up's depth limit ended */
} leap_epoch_totals;

/* The effective size of a cluster's records for the slowest parameter of each kind, from the jumps
 * between them. It is small too if the chains have not mixed. */
typedef struct {
    double shared, local;
} leap_least_ess;

typedef struct {
    double low, high;
} leap_bounds;

typedef struct {
    const leap_sync_point *sync; /* isolated, if it has one chain */
    leap_chain_stats *members;   /* this group's, in the order of the chains */
    int64_t n_members, n_all_members;
    int64_t first_id;  /* of its first chain */
    int root;          /* the group that has that chain, among its sync point's */
    int64_t n_records; /* that the statistics of all the members cover */
    bool is_stationary;
    leap_epoch_totals epoch;
    double target_accept; /* the highest of its chains' */

    /* The rest is from cluster_stats.h. A group without members has no centre. */
    double mean_lp;
    double *centre;     /* the mean of the records */
    double abnormality; /* the share of the log density's variance that no normal explains */
    /* It is stationary and so far from normal that its gradients say little about its widths. */
    bool is_curved;
    double *scales;               /* of a diagonal metric, in the root of a stationary one */
    double step_floor, step_size; /* the geometric mean of the steps that are above the floor */
    bool has_skewed_scale;        /* among the hyperparameters of the transform */
    /* These two only if its mixing was measured. */
    leap_least_ess ess;
    leap_bounds entropy; /* without a constant, which is the same for every cluster */
} leap_cluster;

/* The head of a for loop over this group's members of a cluster. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the name is declared here */
#define LEAP_EACH_MEMBER(name, cluster)                \
    const leap_chain_stats *name = (cluster)->members; \
    name < (cluster)->members + (cluster)->n_members;  \
    name++
/* NOLINTEND(bugprone-macro-parentheses) */

enum { LEAP_MAX_POOLED = 16 };

typedef struct {
    const leap_sync_point *sync;
    leap_cluster *clusters;
    int64_t count;    /* that this group takes part in */
    int64_t n_pooled; /* the first ones, in which every group does */
    int64_t n_all;
} leap_clusters;

/* Collective. */
leap_clusters leap_clusters_form(const leap_sync_point *sync);

/* Local. A cluster of this chain alone. */
leap_cluster leap_cluster_of(const leap_sync_point *sync, leap_chain_stats *stats);

/* Local. For a call that takes all the clusters, to serve only this one. */
static inline leap_clusters leap_clusters_of_one(leap_cluster *cluster)
{
    return (leap_clusters){cluster->sync, cluster, 1, cluster->sync->n_all_chains > 1, 1};
}

/* Local. Whether this group is the cluster's root. */
static inline bool leap_cluster_is_root(const leap_cluster *cluster)
{
    return leap_comm_rank(cluster->sync->groups) == cluster->root;
}

/* Local. The cluster's first member in its root, and NULL in other groups. */
static inline const leap_chain_stats *leap_cluster_first(const leap_cluster *cluster)
{
    return leap_cluster_is_root(cluster) ? cluster->members : NULL;
}

/* Local. How much of warm-up the cluster's records show. In a short history, each record stands for
 * the iterations since the one before. */
static inline int64_t leap_cluster_count_shown(const leap_cluster *cluster)
{
    const leap_chain *chain = cluster->sync->chains;
    return cluster->n_records *
           (leap_history_is_short(&chain->settings->layout) ? chain->state->adaptation.stride : 1);
}

typedef struct {
    double score;                /* minus infinity if no cluster has won, and then the rest is 0 */
    const leap_cluster *cluster; /* NULL if this group takes no part in it */
    int root;                    /* among all the groups */
    /* Its first member, of whose vectors other groups have copies of the mean and the variance.
     * They have no chain. */
    leap_chain_stats first;
} leap_winner;

/* Collective. The first of the clusters with the highest score, given this group's scores. */
leap_winner leap_clusters_elect(const leap_clusters *all, const double *scores);

#endif
