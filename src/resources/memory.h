/* How much memory a rank may count on. */
#ifndef LEAP_RESOURCES_MEMORY_H
#define LEAP_RESOURCES_MEMORY_H

#include "mpi/comm.h"

/* Collective. The least that any rank has: of its node's memory or its control group's, when the
 * ranks of a node share that equally, or of what its own limits let it still map. *source receives
 * which of those it is. */
double leap_memory_find_share(leap_comm *world, const char **source);

#endif
