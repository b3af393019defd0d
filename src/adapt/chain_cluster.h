/* Groups the chains into clusters, each of which adapts from its pooled draws. A cluster's chains
 * are stationary at one level of the log density, and have either the same location or the same
 * scales. A chain that is not yet stationary is a cluster of its own. */
#ifndef LEAP_ADAPT_CHAIN_CLUSTER_H
#define LEAP_ADAPT_CHAIN_CLUSTER_H

#include "adapt/chain_stats.h"

/* With fewer records, a cluster's abnormality and divergences may be due to a poor metric. */
enum { LEAP_TELLING_RECORDS = 80 };
/* With more parameters, the sum of their errors keeps the steps small enough for each one's tails.
 */
enum { LEAP_FEW_PARAMETERS = 128 };

typedef struct {
    leap_chain_stats *members; /* in the order of the chains */
    int64_t n_members;
    int64_t n_records;  /* that their statistics cover in all */
    double abnormality; /* the share of the log density's variance that no normal explains */
    /* It is stationary and so far from normal that its gradients say little about its widths. */
    bool is_curved;
} leap_cluster;

/* The head of a for loop over a cluster's members. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the name is declared here */
#define LEAP_EACH_MEMBER(name, cluster)                \
    const leap_chain_stats *name = (cluster)->members; \
    name < (cluster)->members + (cluster)->n_members;  \
    name++
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    leap_cluster *clusters;
    int64_t count;
} leap_clusters;

leap_clusters leap_clusters_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains);

bool leap_cluster_is_stationary(const leap_cluster *cluster);
double leap_cluster_mean_lp(const leap_cluster *cluster);

/* Of one parameter, within the chains. */
typedef struct {
    double of_draws, of_gradients, squared_slope; /* the last is that of the mean gradient */
} leap_variances;

leap_variances leap_cluster_variances(const leap_cluster *cluster, int64_t i);

/* The effective size of the cluster's records for its slowest parameter, from the jumps between
 * them. It is small too if the chains have not mixed. */
double leap_cluster_min_ess(leap_arena *arena, const leap_cluster *cluster);

#endif
