/* How chain groups coordinate without waiting for each other: rounds of one non-blocking sum, which
 * each group polls between its batches. Every rank sees the same totals in the same order, so all
 * may act on a round together, with a blocking collective or by ending the run. */
#ifndef LEAP_MPI_CONTROL_H
#define LEAP_MPI_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "mpi/grid.h"

typedef struct leap_control leap_control;

/* Local. Each round sums n_values. The grid must outlive the control. */
leap_status leap_control_create(const leap_grid *grid, int n_values, leap_control **out,
                                leap_error *err);
/* Local. Only once a poll has returned true, or before the first. */
void leap_control_destroy(leap_control *control);

/* Collective over the group, and never waits for another group. Joins the next round with shard 0's
 * values[n_values], unless the group is still in one. If that round is complete, returns true and
 * fills totals[n_values]. A group that has no more work must keep polling until all agree to end.
 */
bool leap_control_poll(leap_control *control, const int64_t *values, int64_t *totals);

#endif
