/* Gives each rank a GPU. GPUs are told apart by UUID, since a launcher may number them differently
 * for each rank. */
#ifndef LEAP_MPI_GPU_ASSIGN_H
#define LEAP_MPI_GPU_ASSIGN_H

#include <stdbool.h>

#include "mpi/comm.h"

enum { LEAP_MAX_VISIBLE_GPUS = 64 };

typedef struct {
    unsigned char bytes[16];
} leap_uuid;

/* The GPUs that one rank sees, in its own order. */
typedef struct {
    int count; /* may be 0 */
    leap_uuid uuids[LEAP_MAX_VISIBLE_GPUS];
} leap_visible_gpus;

typedef struct {
    int ordinal;   /* among the rank's visible GPUs, or -1 if it has none */
    int n_sharing; /* ranks on that GPU, this one included */
} leap_assignment;

/* Collective. The ranks of a node take turns, those that see the fewest GPUs first and otherwise by
 * local rank, and each takes the first of its least used GPUs. */
leap_assignment leap_assign_gpu(leap_comm *world, const leap_visible_gpus *visible);

/* Collective. True if another rank of comm on this node gives the same UUID as this one. */
bool leap_assign_is_shared(leap_comm *comm, const leap_uuid *uuid);

#endif
