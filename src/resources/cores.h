/* How many threads a rank can run without competing for its node's cores. */
#ifndef LEAP_RESOURCES_CORES_H
#define LEAP_RESOURCES_CORES_H

#include "mpi/comm.h"

typedef struct {
    int n_allowed; /* that the rank may run on */
    int n_own;     /* its part, at least 1, of those and of its control group's CPU limit */
} leap_cores;

/* Collective. Each core counts in equal parts for the ranks that may run on it. */
leap_cores leap_cores_count(leap_comm *world);
/* Local. The threads of a command that runs on one rank: those asked for, if that is positive. */
int leap_cores_choose_alone(int64_t n_asked);

#endif
