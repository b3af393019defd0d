/* The data to which a metric's diagonal and its correction are fitted: pairs of columns, of
 * displacements, and of the changes of the gradient that go with them. Their memory comes from a
 * leap_matrix_pool. */
#ifndef LEAP_ADAPT_PAIRS_H
#define LEAP_ADAPT_PAIRS_H

#include "adapt/metric.h"
#include "linalg/blas.h"

typedef struct {
    leap_matrix both, x, g;
} leap_pairs;

/* The scales' fit takes this many spare columns at a time. */
enum { LEAP_PAIRS_BLOCK = 16 };

/* Gathers the latest n_max pairs, leaving out the very latest n_skipped. Each chain is centred on
 * its own mean, so that separate modes do not look like one wide one. A chain that is not
 * stationary gives the differences between its draws instead. */
leap_pairs leap_pairs_gather(leap_matrix_pool *pool, const leap_cluster *cluster, int n_skipped,
                             int n_max);

/* Parameters whose directions are fitted apart from the others'. There may be none. */
typedef struct {
    const int64_t *parameters;
    int count;
    bool is_all; /* the others have no directions that few pairs could find */
} leap_apart;

/* These two fit the metric of the cluster's first chain, in this order. The first returns a
 * parameter that has spread without limit, or -1. */
int leap_pairs_fit_scale(leap_matrix_pool pool, const leap_cluster *cluster, const leap_pairs *p);
/* Overwrites the pairs. Any held-out ones check the directions that the others give. */
void leap_pairs_fit_directions(leap_matrix_pool *pool, const leap_cluster *cluster,
                               const leap_pairs *p, const leap_pairs *held, leap_apart apart,
                               leap_metric_form form);

#endif
