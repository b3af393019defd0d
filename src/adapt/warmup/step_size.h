/* What a cluster does with the step sizes that its chains have adapted since the last sync point.
 * Local. */
#ifndef LEAP_ADAPT_WARMUP_STEP_SIZE_H
#define LEAP_ADAPT_WARMUP_STEP_SIZE_H

#include "adapt/chain_cluster.h"

/* Gives the chains their mean step size. A chain whose step is far smaller keeps it, since it needs
 * it to leave the region where it is. */
void leap_step_size_pool(const leap_cluster *cluster);

/* Raises the chains' target acceptance rate as the posterior is further from normal, or they have
 * diverged. A step that suits the bulk of such a posterior would keep them out of its tails, or
 * stuck in them. */
void leap_step_size_raise_target(const leap_cluster *cluster);

#endif
