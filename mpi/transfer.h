/* Bytes between a rank and any number of others at once. */
#ifndef LEAP_MPI_TRANSFER_H
#define LEAP_MPI_TRANSFER_H

#include <stdbool.h>

#include "mpi/comm.h"

typedef struct {
    int peer;
    bool is_outward;
    void *bytes;
    size_t n_bytes; /* below 2^31, or 2^34 if they are whole words; 0 makes no message */
    void *request;  /* private */
} leap_transfer;

/* Makes all the transfers, each of which its peer must match. It does not allocate. */
void leap_comm_transfer(leap_comm *comm, leap_transfer *transfers, int64_t count);

#endif
