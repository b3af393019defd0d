/* The services through which the setup block reduces a row loop's inputs to summary rows. They are
 * members of leap_runtime, and kernels/model/abi.h describes the rows. A setup block has one
 * accumulator at a time.
 *
 * A group keeps its heaviest row as its centre, and the mean of its rows' offsets from that. Their
 * offsets from the mean go into the triangular factor of a QR decomposition. Nothing is squared, so
 * neither a large mean nor dependent columns lose digits. */
#ifndef LEAP_RUNTIME_SUFFICIENT_STATS_H
#define LEAP_RUNTIME_SUFFICIENT_STATS_H

#include "runtime/setup.h"

/* Local. */
bool leap_stats_open(leap_context *context, const leap_stats_shape *shape);
bool leap_stats_add(leap_context *context, const double *row);
/* Collective over the workspace's group, whose shards all get the same summary. */
bool leap_stats_close(leap_context *context, int64_t *n_rows);
/* Local. */
void *leap_stats_take(leap_context *context, const leap_array *array);
void leap_stats_destroy(struct leap_stats *stats);

#endif
