/* What a program's setup block reports as it prepares the data: the shapes of its variables, the
 * digests of what it read, and what it reduced and collapsed. Local. */
#ifndef LEAP_RUNTIME_SETUP_H
#define LEAP_RUNTIME_SETUP_H

#include <stdio.h>

#include "base/status.h"
#include "io/digests.h"
#include "kernels/model/abi.h"
#include "kernels/model/parameters.h"

/* One variable of a draw: count values in row-major order, from values[offset]. If it is sharded,
 * they are those of this shard's part: n_own indices along one axis, from first. */
typedef struct {
    const char *name;
    leap_role role;
    bool is_int;
    int rank;
    const int64_t *dims;
    int64_t offset, count;
    bool is_sharded;
    int axis;
    int64_t first, n_own;
} leap_output;

/* What became of the row loops that the plan collapses. */
typedef struct {
    int64_t n_rows, n_summary_rows; /* the first were replaced by the second, over all shards */
    const char *why_kept; /* NULL, or why the loop at that line keeps its rows after all */
    int kept_line;
} leap_collapse_report;

/* What a model says of itself (model/model.h). Its setup block reports most of it. */
typedef struct {
    int64_t n_parameters; /* the unconstrained ones that this shard holds; may be 0 */
    leap_parameter_layout parameters;
    int64_t n_values; /* in this shard's part of one draw */
    leap_output *outputs;
    leap_output *given; /* in a sliced program, the parameters whose values make up a position */
    leap_output *unconstrained; /* in any other, those parts of a position; none for a callback */
    int n_outputs, n_given, n_unconstrained;
    /* Of the data, whatever their format. The model sums the shards' parts once the block has run.
     */
    leap_digests digests;
    leap_collapse_report collapse;
    char *reductions; /* the lines that compiler/provenance/reductions.h stores */
    int64_t n_rows;   /* summed over the row loops */
    /* What one chain adds to the collectives inside a pass, on the shard that has most; or 0. */
    int64_t density_message_bytes;
    bool writes_together;   /* see leap_draw_writer_write */
    bool writes_rows_apart; /* see leap_draw_writer_write_rows */
} leap_model_info;

typedef struct leap_setup {
    leap_model_info *info; /* whose lists the setup owns */

    /* Until leap_setup_finish. */
    FILE *reductions_stream;
    size_t reductions_bytes;
    struct leap_stats *stats;
} leap_setup;

/* Both return false if memory has run out since the setup began. The caller frees it even then. */
bool leap_setup_begin(leap_setup *setup, leap_model_info *info);
bool leap_setup_finish(leap_setup *setup);
/* Accepts a zeroed setup. */
void leap_setup_free(leap_setup *setup);

/* The service leap_runtime.declare. */
bool leap_setup_declare(leap_context *context, const char *name, leap_role role, bool is_int,
                        int axis, int rank, const int64_t *dims);
bool leap_setup_add_digest(leap_setup *setup, leap_data_digest digest);

#endif
