/* A chain is stuck if it stays where the posterior has next to no probability, so that all its
 * draws would be wrong. A mode that has any weight is never taken for such a place. */
#ifndef LEAP_ADAPT_WARMUP_STUCK_CHAINS_H
#define LEAP_ADAPT_WARMUP_STUCK_CHAINS_H

#include "adapt/chain_cluster.h"

/* Collective. Moves each such chain to a chain of the heaviest cluster, with a warning. True if
 * there was one. Where there are several clusters, their mixing must have been measured. */
bool leap_stuck_chains_restart(const leap_clusters *all);

#endif
