/* The records by which coordinates are judged: the latest of the first stationary chains, up to a
 * fixed number. Each group converts its own to the coordinates in question. Collective. */
#ifndef LEAP_ADAPT_WITNESSES_H
#define LEAP_ADAPT_WITNESSES_H

#include "adapt/chain_cluster.h"
#include "reparam/cost.h"

typedef struct {
    leap_cluster chains; /* with only its sync point, members and counts */
    int64_t n_earlier;   /* the records of the earlier groups */
} leap_witnesses;

leap_witnesses leap_witnesses_choose(const leap_sync_point *sync);

/* How the records appear in some coordinates. Only the first group gets the deviations. The memory
 * is the prober's. */
leap_appearance leap_witnesses_measure(leap_witnesses *witnesses, leap_prober *prober,
                                       leap_stored_transform transform);

/* On the first group, [n_hypers][2][n_records]: each hyperparameter's values in those coordinates,
 * and then its gradients. The memory is the prober's. */
const double *leap_witnesses_list_hypers(const leap_witnesses *witnesses, leap_prober *prober,
                                         leap_stored_transform transform);

#endif
