#include "compiler/autodiff/activity.h"

bool leap_flows_into(const leap_node *node, int argument)
{
    switch (node->op) {
    case LEAP_OP_ADD:
    case LEAP_OP_SUBTRACT:
    case LEAP_OP_MULTIPLY:
    case LEAP_OP_DIVIDE:
    case LEAP_OP_NEGATE:
    case LEAP_OP_SELECT:
    case LEAP_OP_LOAD:
        return true;
    case LEAP_OP_TANGENT:
        return argument < 2;
    default:
        return false;
    }
}

static bool activate(bool *is_active, const leap_node *node)
{
    if (node->type != LEAP_IR_REAL || !(node->varies & LEAP_BY_CHAIN) || is_active[node->id])
        return false;
    is_active[node->id] = true;
    return true;
}

/* One backward sweep. Returns whether it found more active nodes. */
static bool find_active(bool *is_active, const leap_block *block)
{
    bool changed = false;
    for (const leap_node *node = block->last; node; node = node->previous) {
        const leap_node *memory = leap_ir_written_memory(node);
        if (memory && is_active[memory->id])
            changed |= activate(is_active, leap_ir_last_arg(node));
        if (node->op == LEAP_OP_SCAN && is_active[node->args[0]->id])
            changed |= activate(is_active, node->args[LEAP_SCAN_START]);
        /* A call's results are active if its arguments are, even if nothing reads them: the reverse
         * of a send on a channel must run, to take the adjoint that the receive's reverse left. */
        if (node->op == LEAP_OP_CALL && is_active[node->args[1]->id])
            changed |= activate(is_active, node->args[0]);
        for (int i = 0; i < node->n_args && is_active[node->id]; i++)
            if (leap_flows_into(node, i))
                changed |= activate(is_active, node->args[i]);
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            changed |= find_active(is_active, side);
    }
    return changed;
}

bool *leap_find_activity(leap_ir *ir, const leap_node *result)
{
    bool *is_active = LEAP_NEW_BY_ID(ir, bool);
    activate(is_active, result);
    /* Without a gradient only the target is active, so there is nothing to reverse. */
    while ((ir->is_callee || !ir->plan->without_gradient) &&
           find_active(is_active, ir->density->body))
        continue;
    return is_active;
}
