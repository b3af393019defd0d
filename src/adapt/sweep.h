/* Sums over each cluster's members for each of many items, such as the parameters. They are reduced
 * a piece at a time, so they take no memory that grows with the items. A piece may span several
 * clusters. */
#ifndef LEAP_ADAPT_SWEEP_H
#define LEAP_ADAPT_SWEEP_H

#include "adapt/chain_cluster.h"

/* Writes a member's terms for item i, which are 0 before. There are at most LEAP_BUFFER_ROW. */
typedef void leap_term_finder(const leap_cluster *cluster, const leap_chain_stats *member,
                              int64_t i, const void *context, double *terms);

typedef struct {
    leap_clusters all;
    int64_t n_items, n_terms;
    leap_term_finder *find;
    const void *context;
    int64_t next, first, end; /* the piece that has been summed is from first to end */
} leap_sweep;

/* Peers give the same n_items. Call leap_sweep_next that many times for each cluster in turn, with
 * nothing between the calls that communicates or may fail. Each gives the next item's sums. */
leap_sweep leap_sweep_begin(leap_clusters all, int64_t n_items, int64_t n_terms,
                            leap_term_finder *find, const void *context);
const double *leap_sweep_next(leap_sweep *sweep);
/* Local. Begins another over the same clusters, if nothing since the last could have failed. */
void leap_sweep_restart(leap_sweep *sweep, int64_t n_items, int64_t n_terms, leap_term_finder *find,
                        const void *context);

/* The terms of a parameter's variances within the chains, and of its squared mean gradient. Their
 * sums are the cluster's n_records times those. It needs no context. */
enum { LEAP_OF_DRAWS, LEAP_OF_GRADIENTS, LEAP_SQUARED_SLOPE, LEAP_N_VARIANCES };
leap_term_finder leap_find_variance_terms;

#endif
