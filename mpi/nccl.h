/* Sums in device memory over ranks that each have a GPU of their own, through NCCL, which is opened
 * at run time. As with MPI, a failure of communication itself ends the job with a message. */
#ifndef LEAP_MPI_NCCL_H
#define LEAP_MPI_NCCL_H

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"
#include "mpi/comm.h"

typedef struct leap_nccl leap_nccl;
struct CUstream_st;

/* Collective, with each rank's GPU current. Fails with LEAP_BAD_INPUT, on every rank, if NCCL is
 * missing or cannot join the ranks. The caller owns *out, which is NULL on failure. */
leap_status leap_nccl_create(leap_comm *group, leap_nccl **out, leap_error *err);
/* Collective, once every sum has ended and every graph that holds one is destroyed. */
void leap_nccl_destroy(leap_nccl *nccl);

/* Collective. Enqueues a sum in place of count doubles at a device address. The stream may be
 * capturing, but NCCL connects the ranks in the first sum of a size, so make that one directly. */
void leap_nccl_sum(leap_nccl *nccl, uint64_t values, size_t count, struct CUstream_st *stream);

/* Local. A sum that has failed may never end, so wait for one by querying its stream or an event,
 * and call this between the queries. Ends the job if NCCL reports an error, or if the wait has
 * lasted so long that a peer must be dead: LEAPSHARD_NCCL_TIMEOUT seconds, by default 600. */
void leap_nccl_watch(leap_nccl *nccl, double waited_s);

/* Local. Stops the sums and ends the job, as leap_comm_abort does. nccl may be NULL. */
_Noreturn void leap_nccl_abort(leap_nccl *nccl, const char *message);

#endif
