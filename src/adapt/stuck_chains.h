/* A chain is stranded if it is stuck where the posterior has next to no probability, so that all
 * its draws would be wrong. A mode that has any weight is never taken for such a place. */
#ifndef LEAP_ADAPT_STUCK_CHAINS_H
#define LEAP_ADAPT_STUCK_CHAINS_H

#include "adapt/chain_cluster.h"

/* Moves each such chain to one of the heaviest party's, with a warning. True if there was one. */
bool leap_restart_stuck_chains(leap_arena *arena, const leap_clusters *all);

#endif
