/* Bytes between pairs of ranks. */
#ifndef LEAP_MPI_EXCHANGE_H
#define LEAP_MPI_EXCHANGE_H

#include "mpi/comm.h"

/* Sends to one rank while receiving from another. Their calls must match this one, except that no
 * bytes make no message. Each count is below 2^31. */
void leap_comm_exchange(leap_comm *comm, int to, const void *sent, size_t n_sent, int from,
                        void *received, size_t n_received);

#endif
