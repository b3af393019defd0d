/* A sparse exchange: each rank sends requests to a few others, which do not know whom to expect. */
#ifndef LEAP_MPI_SPARSE_H
#define LEAP_MPI_SPARSE_H

#include "mpi/grid.h"

typedef struct {
    int from, to;
    leap_share rows; /* or whatever else two numbers can say */
} leap_request;

/* Starts zeroed. The caller frees the items. */
typedef struct {
    leap_request *items;
    int64_t count, capacity;
    bool has_failed; /* memory ran out, so some are missing */
} leap_requests;

/* Local. */
void leap_requests_add(leap_requests *list, leap_request request);

/* Collective, but not agreed. `sent` has at most one request to each rank. Returns those to this
 * rank, in the order of their senders. The result has failed if `sent` has, or if this rank has
 * lost a request on its way to any other. */
leap_requests leap_comm_deliver(leap_comm *comm, const leap_requests *sent);

#endif
