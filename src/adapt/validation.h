/* The validation set, by which coordinates are judged: the latest records of the first stationary
 * chains, up to a fixed number. Each group converts its own to the coordinates in question.
 * Collective. */
#ifndef LEAP_ADAPT_VALIDATION_H
#define LEAP_ADAPT_VALIDATION_H

#include "adapt/chain_cluster.h"
#include "reparam/cost.h"

typedef struct {
    leap_cluster chains; /* with only its sync point, members and counts */
    int64_t n_earlier;   /* the records of the earlier groups */
} leap_validation;

leap_validation leap_validation_choose(const leap_sync_point *sync);

/* How the records appear in some coordinates. Only the first group gets the deviations. The memory
 * is the prober's. */
leap_appearance leap_validation_measure(leap_validation *validation, leap_prober *prober,
                                        leap_stored_transform transform);

/* On the first group, [n_records][n_hypers][2]: each hyperparameter's value in those coordinates,
 * and its gradient. The memory is the prober's. */
const double *leap_validation_list_hypers(const leap_validation *validation, leap_prober *prober,
                                          leap_stored_transform transform);

#endif
