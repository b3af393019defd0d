/* The metric that brings a cluster's draws and gradients closest to a standard normal's in Fisher
 * divergence (Seyboldt, Carlson and Carpenter, arXiv 2603.18845). For a normal posterior it is
 * exact wherever the draws lie, so it also serves a chain that is still far away. */
#ifndef LEAP_ADAPT_METRIC_H
#define LEAP_ADAPT_METRIC_H

#include "adapt/chain_cluster.h"

/* Gives every chain its cluster's metric, once the stationary ones have been measured. Takes time
 * linear in the parameters, unless it is dense. Fails the sync point if a parameter has spread
 * without limit. */
void leap_metric_fit(const leap_clusters *all);

/* Local. The most that a rank takes meanwhile, to fit a cluster's directions. */
double leap_metric_count_fit_bytes(const leap_sampler_settings *settings, int64_t n_all_chains);

/* Local. Between chains of one run. */
void leap_metric_copy(const leap_chain *to, const leap_chain *from);
/* Collective. From the root group's chain to each other group's, which may be NULL. */
void leap_metric_broadcast(const leap_sync_point *sync, const leap_chain *chain, int root);
/* From each cluster's first chain to all its others. */
void leap_metric_spread(const leap_clusters *all);

#endif
