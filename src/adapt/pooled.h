/* Sums over a cluster's members for each of many items, such as the parameters. They are reduced a
 * piece at a time, so they take no memory that grows with the items. */
#ifndef LEAP_ADAPT_POOLED_H
#define LEAP_ADAPT_POOLED_H

#include "adapt/chain_cluster.h"

/* Writes a member's terms for item i. There are at most LEAP_BUFFER_ROW. */
typedef void leap_term_finder(const leap_chain_stats *member, int64_t i, const void *context,
                              double *terms);

typedef struct {
    const leap_cluster *cluster;
    int64_t n_items, n_terms;
    leap_term_finder *find;
    const void *context;
    int64_t next, first, end; /* the piece that has been summed is from first to end */
    const double *sums;
} leap_sweep;

/* Peers give the same n_items. Call leap_sweep_next that many times, with nothing between the calls
 * that communicates or may fail. Each gives the next item's sums. */
leap_sweep leap_sweep_begin(const leap_cluster *cluster, int64_t n_items, int64_t n_terms,
                            leap_term_finder *find, const void *context);
const double *leap_sweep_next(leap_sweep *sweep);

/* The terms of a parameter's variances within the chains, and of its squared mean gradient. Their
 * sums are the cluster's n_records times those. It needs no context. */
enum { LEAP_OF_DRAWS, LEAP_OF_GRADIENTS, LEAP_SQUARED_SLOPE, LEAP_N_VARIANCES };
leap_term_finder leap_find_variance_terms;

/* The effective size of the cluster's records for the slowest parameter of each kind, from the
 * jumps between them. It is small too if the chains have not mixed. */
typedef struct {
    double shared, local;
} leap_least_ess;

leap_least_ess leap_cluster_ess(const leap_cluster *cluster);
/* The lesser of those. */
double leap_cluster_min_ess(const leap_cluster *cluster);

#endif
