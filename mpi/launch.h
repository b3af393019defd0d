/* Starts and ends MPI in a program of our own. It is no part of the library, whose caller does. */
#ifndef LEAP_MPI_LAUNCH_H
#define LEAP_MPI_LAUNCH_H

#include <mpi.h>
#include <stdbool.h>

/* Local. The rank that mpirun gave this process, or 0, for work that has no need to start MPI. */
int leap_launch_rank(void);

/* Local. Whether mpirun started this very program from one of several command lines, as in
 * `mpirun A : B`. The other ranks may then be waiting for this one to start MPI. */
bool leap_launch_has_several_commands(void);

/* Collective, once in a process, with or without mpirun. Gives all the ranks, and this one's
 * number. SIGUSR1, which a scheduler may send at any time, is held back until a command asks for
 * it. */
MPI_Comm leap_launch_begin(int *rank);
/* Collective. Ends MPI once every rank has flushed its output. */
void leap_launch_end(void);

#endif
