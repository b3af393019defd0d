/* How chains and rows are laid out in batches and vector lanes. The cuda_*.h headers map loops to a
 * GPU's threads. */
#ifndef LEAP_COMPILER_SCHEDULE_SCHEDULE_H
#define LEAP_COMPILER_SCHEDULE_SCHEDULE_H

#include "compiler/analysis/effects.h"

/* Sets the IR's batch_width and has_barriers. */
void leap_choose_batch_width(leap_ir *ir);

/* Decides what each row loop has in the lanes, and how many rows an iteration takes. */
void leap_choose_lanes(leap_ir *ir);

/* Whether an access of a row loop, at an index that varies by row, can move all the batch's chains
 * at once while the rows are in the lanes. */
bool leap_can_transpose(const leap_node *access, const leap_node *loop);

/* Whether a row loop's addition goes to a *wide* copy of its memory, which has a lane for each row.
 */
bool leap_adds_wide(const leap_node *addition, const leap_node *row_loop);
/* The lanes of an array's wide copy, or 0 if it needs none. */
int leap_count_wide_lanes(const leap_node_list *row_loops, const leap_node *array);

/* The slot of a loop that only adds up arithmetic, which the C compiler can vectorise; or NULL. */
const leap_node *leap_find_simd_sum(const leap_ir *ir, leap_node *loop);

/* Sets the IR's writes_rows_apart. */
void leap_choose_given_rows(leap_ir *ir);
/* Whether the node is a divided loop or a sharded array of a draw that is written so. */
bool leap_keeps_to_given_rows(const leap_ir *ir, const leap_node *node);

#endif
