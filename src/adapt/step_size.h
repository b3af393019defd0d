/* What a party does with the step sizes that its chains have tuned since their last meeting. */
#ifndef LEAP_ADAPT_STEP_SIZE_H
#define LEAP_ADAPT_STEP_SIZE_H

#include "adapt/chain_cluster.h"

/* Gives the chains their mean. One whose step is far below it needs that to leave where it is. */
void leap_steps_pool(const leap_cluster *cluster);

/* Raises the chains' target acceptance rate as the posterior is further from normal, or they have
 * diverged. A step that suits the bulk of such a posterior would keep them out of its tails, or
 * stuck in them. */
void leap_raise_target_accept(const leap_cluster *cluster);

#endif
