/* What a rank learns of the others' values in steps of doubling distance, so that its messages and
 * memory grow only with the logarithm of their number. Collective. */
#ifndef LEAP_MPI_DOUBLING_H
#define LEAP_MPI_DOUBLING_H

#include "mpi/comm.h"

/* The greatest of the lower ranks' values, or INT64_MIN on rank 0. */
int64_t leap_comm_max_before(leap_comm *comm, int64_t value);
/* The same of the higher ranks. */
int64_t leap_comm_max_after(leap_comm *comm, int64_t value);

/* A list, and as much room again. It has under 2^31 bytes. */
typedef struct {
    void *list, *spare;
    size_t count, item_bytes;
} leap_items;

/* Adds to an item the same one of the ranks that follow those that it covers. */
typedef void leap_combiner(void *item, const void *next, size_t item_bytes);

/* Leaves rank 0 with each item combined over all the ranks, in their order. */
void leap_comm_combine(leap_comm *comm, leap_items items, leap_combiner *combine);

#endif
