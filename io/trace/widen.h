/* Gives 8 bytes to the ints of a variable that has outgrown 4. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_WIDEN_H
#define LEAP_IO_TRACE_WIDEN_H

#include "io/trace/store.h"

typedef struct {
    const char *spill_path; /* as in leap_store_file */
    int64_t n_chains;
    int64_t n_committed, n_written, n_room; /* draws; the second is the most that a chain has */
} leap_widening;

/* A step in an edit. Moves every packed chunk that holds a draw past the committed ones to new
 * room, where it skips the filter, and puts the ints that have spilled in their places. */
bool leap_trace_widen(leap_h5_edit *edit, const leap_store *store, const leap_widening *widening);

#endif
