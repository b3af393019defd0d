/* Which scalars of a trace the user has asked for. Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_SELECTION_H
#define LEAP_ANALYSIS_DIAGNOSTICS_SELECTION_H

#include "io/data_options.h"
#include "io/trace/reader.h"

/* A box of one variable's elements, from low up to but without high. */
typedef struct {
    const leap_trace_entry *entry;
    bool is_whole;
    int64_t low[LEAP_MAX_RANK], high[LEAP_MAX_RANK];
} leap_pick;

/* Starts zeroed. */
typedef struct {
    leap_pick *items;
    int count;
} leap_picks;

/* Adds what the names stand for: a variable, all the members of a tuple, or a part such as
 * theta[2], theta[1:5,3] or theta[:,2]. Messages name the option. The caller frees picks->items,
 * after a failure too. */
leap_status leap_picks_add(leap_picks *picks, const leap_trace_reader *reader, const char *option,
                           leap_words names, leap_error *err);

/* With nothing to keep, it holds all but the sampler's statistics and what is dropped. */
typedef struct {
    leap_picks keep, drop;
} leap_selection;

/* The caller clears *out, after a failure too. */
leap_status leap_selection_read(const leap_trace_reader *reader, leap_words keep, leap_words drop,
                                leap_selection *out, leap_error *err);
void leap_selection_clear(leap_selection *selection);

/* The entry's first selected position from `from` on, or else its number of elements. */
int64_t leap_selection_next(const leap_selection *selection, const leap_trace_entry *entry,
                            int64_t from);
int64_t leap_selection_count(const leap_selection *selection, const leap_trace_entry *entry);

#endif
