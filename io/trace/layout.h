/* The structure of a trace: its groups, dimensions, datasets and attributes. One rank builds it
 * before the run and finishes it after, alone. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_LAYOUT_H
#define LEAP_IO_TRACE_LAYOUT_H

#include "io/hdf5/edit.h"
#include "io/parts/columns.h"
#include "io/trace/store.h"
#include "io/trace/trace.h"

/* A dataset of draws. */
typedef struct {
    char *name;        /* as the program has it */
    char *stored_path; /* in the file */
    leap_trace_group group;
    leap_column_type type;
    bool is_parameter;
    leap_shape shape; /* of one draw; never empty */
    int64_t offset;   /* in the draw's values or, for sample_stats, in its statistics */
    bool is_sharded;
    int axis; /* with the next two, as in leap_trace_variable */
    int64_t first, n_own;
    const char *const *const *labels; /* the caller's, so only until the file has been created */
} leap_column;

/* Of all the draws, or of all the summaries, whose statistics count as draws. */
typedef struct {
    int64_t n_chains, n_draws;
    bool has_summaries;
    int n_columns;
    leap_column *columns;
} leap_trace_layout;

/* Appends a column, unless it has no elements. The layout starts with none. */
leap_status leap_trace_layout_add(leap_trace_layout *layout, leap_trace_group group,
                                  leap_column_type type, const leap_trace_variable *variable,
                                  leap_error *err);
/* Sets stored_path, once all the columns are in this layout and in the trace's other one. */
leap_status leap_trace_layout_name(leap_trace_layout *layout, const leap_trace_layout *other,
                                   leap_error *err);
void leap_trace_layout_clear(leap_trace_layout *layout);
bool leap_trace_layout_has_group(const leap_trace_layout *layout, leap_trace_group which);
/* About the size of the file. */
double leap_trace_layout_bytes(const leap_trace_layout *layout);

/* When a function below fails, leap_h5_cause says why. */

/* Begins a file that does not exist. */
void leap_trace_layout_begin(leap_h5_edit *edit, const char *path);
/* Fills a new file, which has no draws and no room for any. The long axes are added to `axes`, and
 * get no coordinates yet. */
bool leap_trace_layout_create(const leap_trace_layout *layout, const leap_trace_layout *summaries,
                              hid_t file, const leap_trace_options *options, leap_columns *axes);
/* A contiguous array, which gets room but no values. Axes of one name are one dimension. */
typedef struct {
    const char *name;
    bool is_int;
    int rank;
    const char *axes[3];
    int64_t dims[3];
} leap_trace_array;
bool leap_trace_layout_add_group(hid_t file, const char *name, const leap_trace_array *arrays,
                                 int n_arrays, leap_columns *axes);
/* Gives an axis the coordinates from first up to end. */
bool leap_trace_layout_number(hid_t dataset, int64_t first, int64_t end);
/* Records whether a run has the file open, which columns have a missing int, if
 * has_missing[n_columns] or the file already says so, and the committed draws. */
bool leap_trace_layout_mark(const leap_trace_layout *layout, hid_t file, bool is_open,
                            const int64_t *has_missing, int64_t n_committed);

#endif
