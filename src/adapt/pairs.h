/* The data to which a metric's correction is fitted: pairs of columns, of displacements of the
 * shared parameters, and of the changes of the gradient that go with them. Each chain is centred on
 * its own mean, so that separate modes do not look like one wide one. A chain that is not
 * stationary gives the differences between its draws instead.
 *
 * One rank, the *fitter*, holds a cluster's pairs: the first shard of its root group. */
#ifndef LEAP_ADAPT_PAIRS_H
#define LEAP_ADAPT_PAIRS_H

#include "adapt/metric.h"
#include "adapt/router.h"
#include "linalg/blas.h"

typedef struct {
    leap_matrix both, x, g;
} leap_pairs;

/* The scales' fit takes this many spare columns at a time. */
enum { LEAP_PAIRS_BLOCK = 16 };

/* Local. */
leap_pairs leap_pairs_new(leap_matrix_pool *pool, int n_rows, int count);

/* The factors of the latest differences of a cluster that is not stationary, from the last one
 * back. NULL for any other. */
const double *leap_pairs_weigh(const leap_cluster *cluster, int count);

/* The pairs of every cluster, once they are with its fitter. A cluster's are in the order of their
 * ages, and then of their chains. */
typedef struct {
    const leap_clusters *all;
    int64_t *places; /* [the pooled clusters][n_history]: of this group's first pair of each age */
    leap_router received;
} leap_gathered_pairs;

/* Collective. Each cluster k has its latest counts[k] pairs gathered. */
leap_gathered_pairs leap_pairs_gather(const leap_clusters *all, const int *counts);

/* Local, on the fitter of cluster k. Fills p with its latest pairs, and held with the rest. */
void leap_pairs_take(const leap_gathered_pairs *gathered, int64_t k, const double *weights,
                     const leap_pairs *p, const leap_pairs *held);

/* Parameters whose directions are fitted apart from the others'. There may be none. */
typedef struct {
    const int64_t *parameters;
    int count;
    bool is_all; /* the others have no directions that few pairs could find */
} leap_apart;

/* These three fit the metric of the cluster's first chain, in this order. */

/* Local, on the fitter. The shared parameters' scales, in the pool, if the last correction is to
 * refine them. Otherwise NULL. */
const double *leap_pairs_refine_scale(leap_matrix_pool pool, const leap_cluster *cluster,
                                      const leap_pairs *p);
/* Local, in the root. Fails the sync point if a parameter has spread without limit. */
void leap_pairs_fit_scale(const leap_cluster *cluster, const double *weights, int count,
                          const double *refined);
/* Local, on the fitter. Overwrites the pairs. Any held-out ones check the directions that the
 * others give. */
void leap_pairs_fit_directions(leap_matrix_pool *pool, const leap_cluster *cluster,
                               const leap_pairs *p, const leap_pairs *held, leap_apart apart,
                               leap_metric_form form);

#endif
