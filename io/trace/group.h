/* Adds to a trace a group of contiguous arrays, which the ranks fill. Private to io/. */
#ifndef LEAP_IO_TRACE_GROUP_H
#define LEAP_IO_TRACE_GROUP_H

#include "io/trace/layout.h"

enum { LEAP_TRACE_MOST_ARRAYS = 16 };

typedef struct {
    const char *name;
    const leap_trace_array *arrays;
    int n_arrays;
    /* Moves the values that are this rank's to write. The table is the group's name. An array's
     * rows are along its first axis if that is `chain`, and otherwise it is one row. */
    leap_status (*fill)(void *context, leap_columns *columns, leap_error *err);
    void *context;
} leap_added_group;

/* Collective, and agreed. Adds the group, with a checksum for each array, to the claim's trace as
 * one step, unless it is there already or rank 0 may not edit the file. No rank has that open. */
leap_status leap_trace_group_add(leap_comm *comm, const leap_output_claim *claim, bool may_edit,
                                 const leap_added_group *group, leap_error *err);

/* Local. False if the array has none, as in format 1 or after another tool has saved it. */
bool leap_trace_group_find_checksum(hid_t array, uint32_t *checksum);

#endif
