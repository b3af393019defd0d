/* Chains that learn together. A party's chains have arrived at one level of the log density, and
 * are either in one place or of one shape. A chain that is still climbing is a party of its own. */
#ifndef LEAP_ADAPT_CHAIN_CLUSTER_H
#define LEAP_ADAPT_CHAIN_CLUSTER_H

#include "adapt/chain_stats.h"

typedef struct {
    leap_chain_stats *members; /* in the order of the chains */
    int64_t n_members;
    int64_t n_records; /* in all their windows */
} leap_cluster;

typedef struct {
    leap_cluster *clusters;
    int64_t count;
} leap_clusters;

leap_clusters leap_clusters_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains);

bool leap_cluster_is_stationary(const leap_cluster *cluster);
double leap_cluster_mean_lp(const leap_cluster *cluster);

/* The share of the log density's variance that no normal explains. */
double leap_cluster_abnormality(const leap_cluster *cluster);

/* The effective size of the party's records for its slowest parameter, from the jumps between them.
 * It is small too if the chains have not met. */
double leap_cluster_least_ess(leap_arena *arena, const leap_cluster *cluster);

#endif
