/* How the shards that run a setup block, or write a draw, agree on failures and combine their sums.
 *
 * A shard can fail, and return, while the others go on to a service that is collective. So each
 * such service starts with an agreement, and code that may have used one ends with
 * leap_shards_finish. The first agreement that carries a failure is the last on every shard. */
#ifndef LEAP_RUNTIME_SHARDS_H
#define LEAP_RUNTIME_SHARDS_H

#include "mpi/sparse.h"
#include "runtime/workspace.h"

/* Local. This shard's block of `total` rows, and the shard whose block has the row. */
leap_share leap_shards_own_block(const leap_context *context, int64_t total);
int leap_shards_find_owner(const leap_context *context, int64_t total, int64_t row);

/* Collective over the workspace's group. */
bool leap_shards_agree(leap_workspace *w); /* the agreement: false if any shard has failed */
bool leap_shards_reduce(leap_context *context, leap_reduction how, bool is_int, void *values,
                        int64_t count);
/* leap_comm_deliver between two agreements. The caller frees *received, after a failure too. */
bool leap_shards_deliver(leap_workspace *w, const leap_requests *sent, leap_requests *received);
/* The all-reduce alone. A minimum or a maximum has at most a value for each chain of a batch. */
void leap_shards_combine(leap_comm *group, leap_reduction how, bool is_int, void *values,
                         int64_t count);
/* Takes this shard's own status and message, and gives those of the group. */
leap_status leap_shards_finish(leap_workspace *w, leap_status st, leap_error *err);

#endif
