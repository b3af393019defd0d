/* The metric that brings a party's draws and gradients closest to a standard normal's in Fisher
 * divergence (Seyboldt, Carlson and Carpenter, arXiv 2603.18845). For a normal posterior it is
 * exact wherever the draws lie, so it also serves a chain that is still far away. */
#ifndef LEAP_ADAPT_METRIC_H
#define LEAP_ADAPT_METRIC_H

#include "adapt/chain_cluster.h"

typedef enum {
    LEAP_METRIC_AUTO,
    LEAP_METRIC_DIAGONAL,
    LEAP_METRIC_LOW_RANK,
    LEAP_METRIC_DENSE,
} leap_metric_form;

/* Gives the metric to every chain of the party. Takes time linear in the parameters, unless it is
 * dense. */
leap_status leap_metric_fit(const leap_cluster *cluster, leap_metric_form form, leap_error *err);

/* Fails a meeting because a parameter has spread without limit. Only the meeting's caller can name
 * it, so the chain is marked for leap_metric_find_unlimited, which gives -1 for any other. */
leap_status leap_metric_fail_unlimited(const leap_chain *chain, int64_t parameter, leap_error *err);
int64_t leap_metric_find_unlimited(const leap_chain *chain);

/* Between chains of one run. */
void leap_metric_copy(const leap_chain *to, const leap_chain *from);

#endif
