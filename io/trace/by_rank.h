/* Figures that each rank gives as a trace is closed, such as its times. A small job lists them in
 * root attributes, and a larger one in a group that the ranks fill. Private to io/. */
#ifndef LEAP_IO_TRACE_BY_RANK_H
#define LEAP_IO_TRACE_BY_RANK_H

#include "io/trace/group.h"

/* The ranks that send their figures to one of them, which writes them. */
enum { LEAP_BY_RANK_TEAM = 64 };

typedef struct {
    int n_ranks, n_figures;
    const char *names[LEAP_TRACE_MOST_ARRAYS];
    leap_share team; /* of no ranks, but on its first */
    int64_t values[LEAP_TRACE_MOST_ARRAYS][LEAP_BY_RANK_TEAM];
} leap_by_rank;

/* Collective. Each figure is an integer, whose name must outlive the lists. */
void leap_by_rank_gather(leap_by_rank *lists, leap_comm *comm, const leap_attribute *figures,
                         int count);
/* As leap_trace_group_add, if the job needs the group. */
leap_status leap_by_rank_add_group(leap_by_rank *lists, leap_comm *comm,
                                   const leap_output_claim *claim, bool may_edit, leap_error *err);

/* These are steps in an edit. The first replaces the attributes, or else removes them. The second
 * removes an earlier job's group. */
bool leap_by_rank_write_attributes(const leap_by_rank *lists, hid_t file);
bool leap_by_rank_remove_group(hid_t file);

#endif
