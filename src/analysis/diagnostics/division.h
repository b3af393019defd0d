/* How the ranks that compute statistics together divide a trace's chains. The calls are collective
 * over them. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_DIVISION_H
#define LEAP_ANALYSIS_DIAGNOSTICS_DIVISION_H

#include <assert.h>

#include "io/trace/reader.h"
#include "mpi/doubling.h"

typedef struct {
    leap_comm *comm; /* in the order of their chains; NULL if one process has them all */
    int64_t n_chains;
    leap_share own; /* at least one */
} leap_division;

/* Local. Has the reader keep this rank's chains. comm has no more ranks than there are chains. */
static inline leap_division leap_division_of(leap_trace_reader *reader, leap_comm *comm)
{
    const int64_t n_chains = leap_trace_reader_contents(reader)->n_chains;
    if (!comm)
        return (leap_division){NULL, n_chains, {0, n_chains}};
    const leap_share own = leap_share_of(n_chains, leap_comm_size(comm), leap_comm_rank(comm));
    leap_trace_reader_keep_chains(reader, own);
    return (leap_division){comm, n_chains, own};
}

static inline leap_status leap_division_agree(const leap_division *division, leap_status st,
                                              leap_error *err)
{
    const leap_status agreed = division->comm ? leap_comm_agree(division->comm, st, err) : st;
    assert(st == LEAP_OK || agreed != LEAP_OK);
    return agreed;
}

static inline void leap_division_sum(const leap_division *division, double *values, size_t count)
{
    if (division->comm)
        leap_comm_sum(division->comm, values, count);
}

/* As leap_comm_combine. */
static inline void leap_division_combine(const leap_division *division, leap_items items,
                                         leap_combiner *combine)
{
    if (division->comm)
        leap_comm_combine(division->comm, items, combine);
}

#endif
