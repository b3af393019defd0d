/* The collectives inside a pass of the density. kernels/model/abi.h describes the services.
 *
 * Every shard's pass has the same ones in the same order, but a shard can return early. So each
 * starts with a roll call, and a shard that has left answers the next one through
 * leap_collectives_leave. All shards then abandon the pass, and call no more. Everything here is
 * collective over the workspace's group. */
#ifndef LEAP_RUNTIME_COLLECTIVES_H
#define LEAP_RUNTIME_COLLECTIVES_H

#include "runtime/workspace.h"

/* False if the pass is abandoned, as it is if this workspace's status is a failure. */
bool leap_collectives_call_roll(leap_workspace *w);
/* Abandons the pass, if this shard has not come to all of its first n_due collectives. */
void leap_collectives_leave(leap_workspace *w, int64_t n_due);

bool leap_collectives_combine(leap_context *context, leap_reduction how, bool is_int, void *values,
                              int64_t count);
bool leap_collectives_carry(leap_context *context, bool is_backward, leap_link *link);

#endif
