/* How much memory a rank may count on. */
#ifndef LEAP_RESOURCES_MEMORY_H
#define LEAP_RESOURCES_MEMORY_H

#include "mpi/comm.h"

/* Collective. The least that any rank has of its node's memory, or of its control group's, when
 * the ranks of a node share that equally. *source receives which of the two it is. */
double leap_memory_find_share(leap_comm *world, const char **source);

#endif
