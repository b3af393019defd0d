/* The columns of a draw, and one rank's draws on their way into them. Private to io/. */
#ifndef LEAP_IO_TRACE_BUFFER_H
#define LEAP_IO_TRACE_BUFFER_H

#include "io/trace/gather.h"

typedef struct {
    int64_t n_added;
    int64_t n_flushed; /* of those, the draws that the last flush left in no queue but the pooled */
} leap_chain_progress;

/* The rows that wait for one store. They are written when they reach a multiple of the capacity in
 * their chunk, or its end.
 *
 * A pooled queue is instead a ring of whole chunks, which waits for a flush. One rank of each team
 * of chains then writes all their rows of a chunk at once, again from its first draw. A chain that
 * fills its ring before that writes its oldest chunk alone. */
typedef struct {
    const leap_store *store; /* NULL if there is none */
    int64_t capacity;
    bool is_pooled;
    double *rows; /* [n_chains][own tiles][capacity][width], or NULL if the capacity is 1 */
} leap_row_queue;

typedef struct {
    leap_gather gather;
    leap_row_queue values, checksums;
} leap_column_writer;

/* Starts zeroed. */
typedef struct {
    const leap_trace_layout *layout;
    leap_store_file *file;
    leap_column_writer *writers; /* one for each column */
    /* For each column, whether an int that was added is missing, and whether one has spilled. They
     * are one array. */
    int64_t *has_missing, *has_spilled;
    int64_t first_chain, n_chains;
    leap_chain_progress *chains;
    leap_bands teams;  /* of the chains, among the peers. Zeroed unless they have teams */
    int64_t n_pooled;  /* the draws of every peer's chains that the pooled queues have passed on */
    int64_t n_written; /* that count, before any failure */
    int64_t n_turns;   /* the pooled writes so far */
    double *scratch;
    bool has_failed; /* to write. Nothing more is written then, so n_written stays true */
} leap_trace_buffer;

/* Local. The caller clears the layouts, after a failure too. */
leap_status leap_trace_plan_columns(leap_trace_layout *layout, leap_trace_layout *summaries,
                                    const leap_trace_options *options, leap_error *err);

/* Local. The layout and the file must outlive the buffer, which the caller clears, after a failure
 * too. */
leap_status leap_trace_buffer_open(leap_trace_buffer *buffer, const leap_trace_layout *layout,
                                   leap_store_file *file, const leap_trace_options *options,
                                   leap_error *err);
/* Collective, and not agreed. Divides the tiles of storages[n_columns], which must
 * outlive the buffer too. */
leap_status leap_trace_buffer_plan(leap_trace_buffer *buffer, const leap_storage *storages,
                                   const leap_trace_options *options, leap_error *err);
/* Local, when nothing waits. Has every chain go on from that draw. */
void leap_trace_buffer_seek(leap_trace_buffer *buffer, int64_t draw);
void leap_trace_buffer_clear(leap_trace_buffer *buffer);

/* When one of these fails, the file has the cause. */

/* Collective as leap_trace_append is. Adds a chain's next draw. */
bool leap_trace_buffer_add(leap_trace_buffer *buffer, int64_t chain, const double *values,
                           const leap_trace_stats *stats);
/* Collective over the peers. Writes all that wait, but pooled rows that some chain has yet to
 * reach. Lowers *n_whole to the draws of which this rank has written all its part, and raises
 * *n_most to those that any chain here has been given. */
bool leap_trace_buffer_flush(leap_trace_buffer *buffer, int64_t *n_whole, int64_t *n_most);

#endif
