/* The columns of a draw, and one rank's draws on their way into them. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_BUFFER_H
#define LEAP_IO_TRACE_BUFFER_H

#include "io/trace/layout.h"

typedef struct {
    int64_t n_written, n_waiting;
} leap_chain_progress;

typedef struct {
    hid_t dataset;     /* which the caller opens and closes */
    size_t draw_bytes; /* of this rank's part, which may be none */
    /* [n_chains][capacity][draw_bytes], or NULL if the caller's values will do */
    char *waiting;
    const double *given; /* during an append */
} leap_column_writer;

/* Starts zeroed. */
typedef struct {
    const leap_trace_layout *layout;
    leap_column_writer *writers; /* one for each column */
    int64_t *has_missing;        /* for each column, whether an int that was added is missing */
    int64_t first_chain, n_chains, capacity, chain_stride;
    leap_chain_progress *chains;
    bool has_failed; /* to write. Nothing more is written then, so n_written stays true */
} leap_trace_buffer;

/* The caller clears the layout, after a failure too. */
leap_status leap_trace_plan_columns(leap_trace_layout *layout, const leap_trace_options *options,
                                    leap_error *err);

/* The layout must outlive the buffer, which the caller clears, after a failure too. */
leap_status leap_trace_buffer_open(leap_trace_buffer *buffer, const leap_trace_layout *layout,
                                   const leap_trace_options *options, leap_error *err);
void leap_trace_buffer_clear(leap_trace_buffer *buffer);

/* When one of these fails, leap_h5_cause says why. */

/* Adds a chain's next draw, and writes those that wait if there is no room for more. */
bool leap_trace_buffer_add(leap_trace_buffer *buffer, int64_t chain, const double *values,
                           const leap_trace_stats *stats);
/* Writes all that wait, and lowers *n_whole to the draws that every chain here has in the file. */
bool leap_trace_buffer_flush(leap_trace_buffer *buffer, int64_t *n_whole);

#endif
