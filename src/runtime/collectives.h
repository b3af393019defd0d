/* The collectives inside a pass of the density. kernels/model/abi.h describes the services.
 *
 * Every shard's pass has the same ones in the same order, but a shard can return early. It then
 * goes through the rest in leap_collectives_leave, and sends a mark in place of its values. A shard
 * that receives a mark *abandons* the pass, and so leaves too. An all-reduce tells them all, so
 * none calls any later collective. Everything here is collective over the workspace's group. */
#ifndef LEAP_RUNTIME_COLLECTIVES_H
#define LEAP_RUNTIME_COLLECTIVES_H

#include "runtime/workspace.h"

/* Abandons the pass, if this shard has not come to all of its first n_due collectives. */
void leap_collectives_leave(leap_workspace *w, int64_t n_due);

bool leap_collectives_combine(leap_context *context, leap_reduction how, bool is_int, void *values,
                              int64_t count);
bool leap_collectives_carry(leap_context *context, bool is_backward, leap_link *link);

#endif
