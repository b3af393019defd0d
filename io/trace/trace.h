/* Writes a run's draws, as they come, into one netCDF-4 file in ArviZ's schema (docs/formats.md).
 * Call it from one thread. Collective calls return the same status and message on every rank. */
#ifndef LEAP_IO_TRACE_TRACE_H
#define LEAP_IO_TRACE_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "io/attribute.h"
#include "io/output/claim.h"
#include "io/trace/adaptation.h"
#include "mpi/comm.h"

typedef struct leap_trace leap_trace;

/* One variable of a draw, in row-major order from values[offset]. A scalar has rank 0. If it is
 * sharded, the values are this rank's slab alone: n_own indices along one axis, from first. */
typedef struct {
    const char *name;
    bool is_int;
    bool is_parameter; /* declared in the parameters block */
    /* The trace keeps statistics of it in place of draws, and its offset is among those. */
    bool is_summarised;
    int rank;
    const int64_t *dims;
    int64_t offset;
    bool is_sharded;
    int axis;
    int64_t first, n_own;
    /* Read on rank 0 alone. NULL, or for each axis NULL or its coordinates: dims[axis] texts. */
    const char *const *const *labels;
} leap_trace_variable;

/* The same on every rank, but for this rank's chains and slabs. Only the claim, the group
 * and the peers need outlive the call. */
typedef struct {
    const char *path;
    leap_output_claim *claim; /* on the path, held by rank 0 */
    int64_t n_chains;         /* of the whole run */
    int64_t n_draws;          /* the most that a chain will append, until the trace is extended */
    /* Whether the file is there, with these variables, and then how many of its draws stand. */
    bool continues;
    int64_t n_kept;
    /* The chains that this rank writes, from 0; it may have none. One of a chain's writers writes
     * its statistics and the variables that are not sharded, and the others only their slabs. */
    int64_t first_chain, n_local_chains;
    bool writes_only_slabs;
    /* Those writers, in the order of their slabs. Needed only if a variable is sharded. */
    leap_comm *group;
    /* The ranks that write the same parts of the other chains, in the order of those, with any that
     * have none last. NULL if this rank has all the chains. */
    leap_comm *peers;
    const leap_trace_variable *variables;
    int n_variables;
    bool without_statistics;     /* no sampler made the draws, so there is no sample_stats */
    const char *extra_statistic; /* NULL, or the name of one more in sample_stats */
    /* Read on rank 0 alone. The caller gives device, seed and program; the trace adds
     * format_version, created_at and ArviZ's inference_library attributes. */
    const leap_attribute *attributes;
    int n_attributes;
} leap_trace_options;

/* What the sampler says of one draw. */
typedef struct {
    double lp, acceptance_rate, step_size, energy;
    int64_t tree_depth, n_steps;
    bool diverging;
    double extra;
} leap_trace_stats;

/* Local. About how large the finished trace will be. Refuses variables that it cannot hold. */
leap_status leap_trace_measure(const leap_trace_options *options, double *n_bytes, leap_error *err);

/* Collective. A file already at the path is replaced only once the new one is whole, and its
 * checkpoints are then removed. comm must outlive the trace. *out is NULL on failure. */
leap_status leap_trace_create(leap_comm *comm, const leap_trace_options *options, leap_trace **out,
                              leap_error *err);

/* Collective over the group if a variable is sharded, after a failure too, and otherwise local.
 * Adds the next draw of one of this rank's chains, numbered as in the whole run. A failure is this
 * rank's alone. It is remembered, and the next call that is agreed reports it too. */
leap_status leap_trace_append(leap_trace *trace, int64_t chain, const double *values,
                              const leap_trace_stats *stats, leap_error *err);

/* Collective. Makes the draws that every chain has reached durable, and visible to readers. It
 * waits for the disk, so call it every few seconds at most. If is_relied_on, as by a checkpoint, it
 * waits for the count of those draws too, and after a failure the trace can only be closed. */
leap_status leap_trace_commit(leap_trace *trace, bool is_relied_on, leap_error *err);
/* Local. */
int64_t leap_trace_count_committed(const leap_trace *trace);

/* Collective as leap_trace_append is. Adds a chain's next statistic of the summarised variables, in
 * the order of leap_trace_statistic. A failure is reported later. */
void leap_trace_append_statistic(leap_trace *trace, int64_t chain, const double *values);
/* Collective, once every chain has all of them. Has them replace the earlier ones as one step: as
 * the trace is closed if is_last, and otherwise now, which must be just after a commit. */
leap_status leap_trace_commit_summaries(leap_trace *trace, bool is_last, leap_error *err);

/* Collective, just after a commit. Makes room for n_draws of each chain, if there is less. After a
 * failure the trace can only be closed. */
leap_status leap_trace_extend(leap_trace *trace, int64_t n_draws, leap_error *err);

/* Collective. Has closing list these integers, of which each rank gives its own, under names that
 * outlive the trace. */
void leap_trace_list_by_rank(leap_trace *trace, const leap_attribute *figures, int count);

/* Collective; call it after a failure too. Commits, and adds tuned unless it is NULL or empty.
 * Then, as one step, marks the file as closed and adds or replaces rank 0's attributes. Frees the
 * trace, whatever the result. Accepts NULL. */
leap_status leap_trace_close(leap_trace *trace, const leap_attribute *attributes, int n_attributes,
                             const leap_tuned_source *tuned, leap_error *err);

#endif
