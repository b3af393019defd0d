/* What the default sampler's warm-up chooses for a posterior that is near normal: the split
 * integrator (kernels/sampler/integrator.h), and then quarter turns in place of NUTS's trees
 * (kernels/sampler/quarter_turn.h). Collective. */
#ifndef LEAP_ADAPT_DYNAMICS_H
#define LEAP_ADAPT_DYNAMICS_H

#include "adapt/chain_cluster.h"
#include "adapt/sync_point.h"

/* Three split steps of this size just pass the half period at which a tree turns back. */
#define LEAP_LARGEST_TREE_STEP 1.2

/* Local. Once the cluster has its metric, and its chains know whether they will search for a step
 * size. */
void leap_dynamics_choose_integrator(const leap_cluster *cluster);

/* In place of the last epoch, starts one that tries quarter turns, if they may gain. Returns its
 * iterations, which are at most n_max, or 0. */
int64_t leap_dynamics_begin_trial(const leap_sync_point *sync, const leap_clusters *all,
                                  int64_t n_max);

/* Local. */
static inline bool leap_dynamics_has_tried(const leap_sync_point *sync)
{
    return sync->chains[0].state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN;
}

/* Goes back to NUTS unless every parameter, and its square, mixed fast in the trial. */
void leap_dynamics_end_trial(const leap_sync_point *sync, const leap_clusters *all);

#endif
