/* A set of ranks, and the collective operations on it. A failure of communication itself aborts
 * the job, so only calls that can fail for another reason return a status. */
#ifndef LEAP_MPI_COMM_H
#define LEAP_MPI_COMM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct leap_comm leap_comm;

/* Local. This process alone, which needs no MPI. It cannot be split. */
leap_comm *leap_comm_create_alone(void);
/* Collective. The ranks that give the same colour, in their present order. */
leap_comm *leap_comm_split(leap_comm *comm, int colour);
/* Collective. The count ranks that are `stride` apart from `first`, among which this one is. They
 * all give the same numbers. Unlike a split, it takes no message from every rank. */
leap_comm *leap_comm_select(leap_comm *comm, int first, int stride, int count);
/* Collective. As a split, by a digest, but NULL if all give the same. */
leap_comm *leap_comm_split_unlike(leap_comm *comm, uint64_t digest);
/* Collective. The ranks on this rank's node. */
leap_comm *leap_comm_split_node(leap_comm *comm);
/* Collective. Releases the result of a split. */
void leap_comm_destroy(leap_comm *comm);

/* Local. */
int leap_comm_rank(const leap_comm *comm);
int leap_comm_size(const leap_comm *comm);

/* Collective. Gives every rank the status and message of the lowest rank that failed. */
leap_status leap_comm_agree(leap_comm *comm, leap_status status, leap_error *err);
/* Collective. The same, among the failed ranks whose steps are lexicographically first. With no
 * failure, it is one all-reduce too. */
leap_status leap_comm_agree_on_first(leap_comm *comm, leap_status st, const int64_t *steps,
                                     size_t n_steps, leap_error *err);

/* Collective. Whether all the ranks give the same digest. */
bool leap_comm_are_alike(leap_comm *comm, uint64_t digest);

/* Collective, in place. Every rank receives the same bits. */
void leap_comm_sum(leap_comm *comm, double *values, size_t count);
void leap_comm_sum_int64(leap_comm *comm, int64_t *values, size_t count);
void leap_comm_min_int64(leap_comm *comm, int64_t *values, size_t count);
void leap_comm_max_int64(leap_comm *comm, int64_t *values, size_t count);

/* Collective. */
void leap_comm_barrier(leap_comm *comm);
/* A barrier for a long wait, which leaves the cores to the work that it waits for. */
void leap_comm_wait_idly(leap_comm *comm);
void leap_comm_broadcast(leap_comm *comm, void *bytes, size_t n_bytes, int root);
/* Collective. all receives n_bytes from each rank, in rank order. */
void leap_comm_gather_all(leap_comm *comm, const void *mine, size_t n_bytes, void *all);
/* Collective. The same, but only rank 0 has `all`. */
void leap_comm_gather(leap_comm *comm, const void *mine, int n_bytes, void *all);

/* Each waits for the other rank's matching call. */
void leap_comm_send(leap_comm *comm, const void *bytes, size_t n_bytes, int to);
void leap_comm_receive(leap_comm *comm, void *bytes, size_t n_bytes, int from);

/* Local. Prints the message with this rank's number and ends the whole job with status 1. For
 * failures after which the ranks cannot reach an agreement. */
_Noreturn void leap_comm_abort(const char *message);

#endif
