/* The draw axis of a trace, which shows only the committed draws although every dataset has chunks
 * for more. While the ranks write into those, the listed datasets keep their extents side by side
 * in a table, so that one small write lengthens them all. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_AXIS_H
#define LEAP_IO_TRACE_AXIS_H

#include "io/trace/layout.h"

/* A dataset with a draw axis. */
typedef struct {
    const leap_column *column; /* NULL for a group's coordinates of the draws */
    leap_trace_group group;
    haddr_t header;
    size_t offset; /* of its extents in the table */
} leap_axis_member;

/* A zeroed one is empty. */
typedef struct {
    int n_members;
    leap_axis_member *members; /* the layout's columns first, in their order */
    haddr_t table_address, count_address;
    size_t table_bytes;
    uint8_t *table;
} leap_trace_axis;

void leap_trace_axis_clear(leap_trace_axis *axis);

/* When a step of an edit fails, leap_h5_edit_end says why. */

/* The first step in any edit of a trace, after which HDF5 may change it. Makes the axis n_draws
 * long, and allocates the chunks that this takes, without filling them. Its cost does not depend on
 * those that exist. Fills storages[n_columns], but for where the chunks are. */
bool leap_trace_axis_resize(leap_trace_axis *axis, leap_h5_edit *edit,
                            const leap_trace_layout *layout, int64_t n_draws, int64_t n_committed,
                            leap_storage *storages);
/* The last step in a trace that the ranks are to write. Makes it show n_committed draws, and
 * completes the storages. */
bool leap_trace_axis_open(leap_trace_axis *axis, leap_h5_edit *edit,
                          const leap_trace_layout *layout, int64_t n_committed,
                          leap_storage *storages);

/* Makes an open axis show n_committed draws, and then sets their count. False, with errno set, on
 * failure. */
bool leap_trace_axis_show(leap_trace_axis *axis, int file, int64_t n_committed);

#endif
