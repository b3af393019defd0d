/* How a row loop runs on a GPU, where a thread takes one row at a time.
 *
 * A sum reaches the epilogue in one of two ways, neither of which depends on the order in which
 * threads run. Where a warp's threads all add to the same element, they add up their values and
 * keep the sum for their warp; the block then adds its warps, and the epilogue the blocks. Any
 * other addition is made exactly, in integers. */
#ifndef LEAP_COMPILER_SCHEDULE_CUDA_ROWS_H
#define LEAP_COMPILER_SCHEDULE_CUDA_ROWS_H

#include "compiler/ir/ir.h"

/* Whether the threads of a warp can take different ways through the region. */
bool leap_warp_diverges(const leap_ir *ir, const leap_node *region);

/* Whether an addition to a memory outside the row loop is summed by warp, rather than exactly. */
bool leap_adds_by_warp(const leap_ir *ir, const leap_node *addition, const leap_node *loop);
/* Whether any of the row loop's additions to the sum is made in that way. */
bool leap_loop_adds_to(const leap_ir *ir, leap_node *loop, const leap_node *sum, bool by_warp);

#endif
