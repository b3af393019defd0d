/* The statistics of every cluster's pooled records, from two sweeps: one for the means, and one for
 * what depends on those. */
#ifndef LEAP_ADAPT_CLUSTER_STATS_H
#define LEAP_ADAPT_CLUSTER_STATS_H

#include <math.h>

#include "adapt/chain_cluster.h"

/* Collective. Fills the rest of each cluster. Their mixing takes another pass over the records. */
void leap_clusters_measure(const leap_clusters *all, bool measures_mixing);

static inline double leap_cluster_min_ess(const leap_cluster *cluster)
{
    return fmin(cluster->ess.shared, cluster->ess.local);
}

#endif
