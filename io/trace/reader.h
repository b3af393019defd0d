/* Reads the committed draws of a trace, which may be live, a block of elements at a time. It
 * writes to no file. Local. */
#ifndef LEAP_IO_TRACE_READER_H
#define LEAP_IO_TRACE_READER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/shape.h"
#include "base/status.h"
#include "io/trace/format.h"
#include "mpi/grid.h"

typedef struct leap_trace_reader leap_trace_reader;

typedef struct {
    char *name;        /* as the program has it */
    char *stored_path; /* in the file */
    leap_trace_group group;
    bool is_parameter, is_int;
    bool is_summarised; /* it has no draws. Its group is the one that they would be in */
    leap_shape shape;   /* of one draw */
} leap_trace_entry;

typedef struct {
    int64_t n_chains, n_draws;
    int n_entries;
    leap_trace_entry *entries; /* by group, then in the program's order; summaries last */
} leap_trace_contents;

typedef enum {
    LEAP_TRACE_WHOLE,   /* its run has finished, or another tool saved it */
    LEAP_TRACE_LIVE,    /* a run is writing it */
    LEAP_TRACE_STOPPED, /* its run stopped or failed, and closed it */
    LEAP_TRACE_KILLED,  /* its run died without closing it */
} leap_trace_state;

/* *out is NULL on failure. */
leap_status leap_trace_reader_open(const char *path, leap_trace_reader **out, leap_error *err);
void leap_trace_reader_destroy(leap_trace_reader *reader);
const leap_trace_contents *leap_trace_reader_contents(const leap_trace_reader *reader);
const char *leap_trace_reader_path(const leap_trace_reader *reader);
/* For io/ alone: the open HDF5 file, until the next read of draws. */
int64_t leap_trace_reader_file(const leap_trace_reader *reader);
leap_trace_state leap_trace_reader_state(const leap_trace_reader *reader);
/* Refuses a trace with no committed draws, as bad input. */
leap_status leap_trace_reader_need_draws(const leap_trace_reader *reader, leap_error *err);
/* NULL if the group has no such variable. */
const leap_trace_entry *leap_trace_reader_find(const leap_trace_reader *reader,
                                               leap_trace_group group, const char *name);
/* The label at an index, from 0, along one of the entry's axes, for the caller to free; or NULL. */
char *leap_trace_reader_label(const leap_trace_reader *reader, const leap_trace_entry *entry,
                              int axis, int64_t index);

/* A root attribute, or 0 or NULL if there is none of that type. The caller frees the text. */
int64_t leap_trace_reader_integer(const leap_trace_reader *reader, const char *name);
char *leap_trace_reader_text(const leap_trace_reader *reader, const char *name);
/* False unless the root attribute, or else that list of the ranks' figures, has exactly count
 * numbers. */
bool leap_trace_reader_numbers(const leap_trace_reader *reader, const char *name, double *values,
                               int64_t count);
/* Has the contents and later reads keep at most the first n_draws. */
void leap_trace_reader_cut(leap_trace_reader *reader, int64_t n_draws);
/* Has the contents and later reads keep only every thin-th draw, from the first. Call it once. */
void leap_trace_reader_thin(leap_trace_reader *reader, int64_t thin);
/* Has the two reads of all the chains below give only these, and read nothing of the others. */
void leap_trace_reader_keep_chains(leap_trace_reader *reader, leap_share chains);

/* Fills values[n_chains][n_draws][*count] with the entry's elements from the row-major position
 * first: at least one and at most max_count, as many as one read can give. A missing int is NaN.
 * Draws that fail their checksums are bad input. */
leap_status leap_trace_reader_read(leap_trace_reader *reader, const leap_trace_entry *entry,
                                   int64_t first, int64_t max_count, double *values, int64_t *count,
                                   leap_error *err);
/* The same for some of the draws, which are numbered through one chain after another. It fills
 * values[draws.count][*count], and *count does not depend on the draws. */
leap_status leap_trace_reader_read_draws(leap_trace_reader *reader, const leap_trace_entry *entry,
                                         leap_share draws, int64_t first, int64_t max_count,
                                         double *values, int64_t *count, leap_error *err);

/* Refuses a summarised entry, as bad input. The two reads above do so too. */
leap_status leap_trace_reader_need_draws_of(const leap_trace_reader *reader,
                                            const leap_trace_entry *entry, leap_error *err);
/* For a summarised entry. Fills values[n_chains][LEAP_N_STATISTICS][*count], which are NaN until
 * the run has stored some. */
leap_status leap_trace_reader_read_summary(leap_trace_reader *reader, const leap_trace_entry *entry,
                                           int64_t first, int64_t max_count, double *values,
                                           int64_t *count, leap_error *err);

#endif
