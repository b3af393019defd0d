/* Chooses how a row kernel makes its sums, and whether it keeps its registers. */
#include "compiler/schedule/cuda_rows.h"

#include "compiler/analysis/uniformity.h"

bool leap_warp_diverges(const leap_ir *ir, const leap_node *region)
{
    unsigned variance = region->args[0]->varies;
    return variance & LEAP_BY_ROW || (variance & LEAP_BY_CHAIN && ir->batch_width > 1);
}

bool leap_adds_by_warp(const leap_ir *ir, const leap_node *addition, const leap_node *loop)
{
    if (!leap_ir_is_array(addition->args[0]))
        return true;
    for (const leap_node *at = addition->parent->owner; at != loop; at = at->parent->owner)
        if (leap_warp_diverges(ir, at))
            return false;
    return !leap_control_depends_on(addition, LEAP_BY_ROW);
}

bool leap_loop_adds_to(const leap_ir *ir, leap_node *loop, const leap_node *sum, bool by_warp)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_ir_written_memory(node) == sum && leap_adds_by_warp(ir, node, loop) == by_warp)
            return true;
    return false;
}
