/* Which axis of each array is its rows, and which loops run over rows.
 *
 * The loops decide, not the sizes. An axis that a row loop walks is an axis of rows. Any other loop
 * with independent iterations that walks such an axis runs over rows too, and passes that on to the
 * other arrays that it walks. So a row loop over the series of y[S, T] makes S the rows of y, of
 * the data that y was computed from, and of a y_rep that is computed from y, even if S equals T.
 *
 * That starts from the density's row loops, then from the loops of a draw that they did not reach,
 * and last from those of the setup block. An array keeps the first axis that it is given.
 *
 * Sizes only say what pays (compiler/analysis/extent.h): which of two nested loops is the better
 * rows, and whether an array that is read through an index is rows or a small table. */
#ifndef LEAP_COMPILER_ANALYSIS_ROW_AXES_H
#define LEAP_COMPILER_ANALYSIS_ROW_AXES_H

#include "compiler/ir/ir.h"

typedef struct {
    int *axis;          /* by id, for an array: its axis of rows, or a negative number */
    bool *is_over_rows; /* by id, for a loop. No such loop lies inside another */
} leap_row_axes;

/* The density's loops and arrays, and the local parameters, must be marked as divided and sharded,
 * and keep that. So may a draw's other loops be that are to run over rows. Those that unconstrain
 * initial values get no rows, since the shards cannot communicate there. */
leap_row_axes leap_find_row_axes(leap_ir *ir);

/* Whether a loop of about this length reads data, and such a loop could run over rows. It is for
 * passes that prepare loops before the row loops are marked, and needs leap_find_uniformity. */
bool leap_can_count_rows(const leap_ir *ir, leap_node *size);

/* Of two nested loops that could each run over rows, whether the inner one is the better choice. */
bool leap_prefers_inner(const leap_ir *ir, leap_node *outer, leap_node *inner);

#endif
