/* Decides how the threads of a block share the density's loops outside the rows, on a GPU.
 *
 * A loop *spreads* if its iterations are independent but for sums, extremes and one running sum,
 * so that each thread can take some. It is
 * *shared* if it contains one that spreads: all threads then go through it together. A loop that is
 * both chooses by its count at run time, and one that is neither runs on one thread. */

#include "compiler/schedule/schedule.h"
#include "kernels/model/pass.h"

/* Whether the index is x * size + an index below size, which gives back both parts. */
static bool has_digits(const leap_node *product, const leap_node *digit, const leap_node **rest)
{
    if (product->op != LEAP_OP_MULTIPLY || digit->op != LEAP_OP_FOR)
        return false;
    *rest = product->args[product->args[0] == digit->args[0]];
    return product->args[0] == digit->args[0] || product->args[1] == digit->args[0];
}

/* Whether different iterations give different values. */
static bool determines_iteration(const leap_node *index, const leap_node *loop)
{
    if (index->op == LEAP_OP_MULTIPLY && index->args[0]->op == LEAP_OP_CONSTANT)
        return index->args[0]->integer != 0 && determines_iteration(index->args[1], loop);
    if (index->op != LEAP_OP_ADD && index->op != LEAP_OP_SUBTRACT)
        return index == loop;
    for (int i = 0; i < 2; i++) {
        const leap_node *part = index->args[i], *other = index->args[1 - i], *rest = NULL;
        if (!leap_ir_within(other, loop))
            return determines_iteration(part, loop);
        if (index->op == LEAP_OP_ADD && has_digits(part, other, &rest) &&
            !leap_ir_within(other->args[0], loop))
            return other == loop || determines_iteration(rest, loop);
    }
    return false;
}

bool leap_is_owned(const leap_node *memory, leap_node *loop)
{
    for (int d = 0; d < memory->n_args; d++) {
        const leap_node *index = NULL;
        bool is_same = true;
        LEAP_EACH_WITHIN (node, loop) {
            if (!leap_ir_is_access(node) || node->args[0] != memory)
                continue;
            is_same &= !index || index == node->args[1 + d];
            index = node->args[1 + d];
        }
        if (index && is_same && determines_iteration(index, loop))
            return true;
    }
    return false;
}

static bool is_only_added_to(const leap_node *memory, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node->op != LEAP_OP_ADD_TO && node->n_args > 0 && node->args[0] == memory)
            return false;
    return memory->type == LEAP_IR_REAL;
}

/* The loop's only write to a real cell, if that is directly in its body; or NULL. */
static leap_node *only_write(const leap_node *slot, leap_node *loop)
{
    leap_node *write = NULL;
    LEAP_EACH_WITHIN (node, loop) {
        if (leap_ir_written_memory(node) != slot)
            continue;
        if (write || node->parent != loop->body)
            return NULL;
        write = node;
    }
    return slot->n_args == 0 && slot->type == LEAP_IR_REAL ? write : NULL;
}

const char *leap_find_extreme(const leap_node *slot, leap_node *loop)
{
    const leap_node *store = only_write(slot, loop);
    const leap_node *call = store && store->op == LEAP_OP_STORE ? store->args[1] : NULL;
    if (!call || call->n_uses != 1 ||
        !(leap_ir_is_math(call, LEAP_MATH_fmax) || leap_ir_is_math(call, LEAP_MATH_fmin)))
        return NULL;
    int n_loads = 0;
    LEAP_EACH_WITHIN (node, loop)
        n_loads += leap_ir_read_memory(node) == slot;
    const leap_node *old = call->args[0];
    bool is_fed_back = leap_ir_read_memory(old) == slot && old->parent == loop->body;
    return n_loads == 1 && is_fed_back && old->n_uses == 1
               ? leap_math_describe(call->function)->name
               : NULL;
}

/* Whether an iteration can compute the addition's term first, without the running sum. */
static bool can_lead(const leap_ir *ir, const leap_node *addition, const leap_node *loop)
{
    bool *is_free = LEAP_NEW(ir->arena, bool, (size_t)ir->n_nodes);
    bool *is_written = LEAP_NEW(ir->arena, bool, (size_t)ir->n_nodes);
    is_written[addition->args[0]->id] = true;
    for (const leap_node *node = loop->body->first; node != addition; node = node->next) {
        if (node->body || (node->op == LEAP_OP_CHECK && ir->has_barriers))
            return false;
        if (leap_ir_written_memory(node))
            is_written[node->args[0]->id] = true;
        is_free[node->id] = node->op == LEAP_OP_LOAD ? !is_written[node->args[0]->id]
                                                     : leap_op_describe(node->op)->is_pure;
        for (int i = 0; i < node->n_args; i++)
            is_free[node->id] &= node->args[i]->parent != loop->body || is_free[node->args[i]->id];
    }
    return addition->args[1]->parent != loop->body || is_free[addition->args[1]->id];
}

/* Takes the cell as the loop's one running sum, if it is one. */
static bool take_scan(const leap_ir *ir, const leap_node *slot, leap_node *loop)
{
    leap_node *addition = only_write(slot, loop);
    if (loop->scan || !addition || addition->op != LEAP_OP_ADD_TO || !can_lead(ir, addition, loop))
        return false;
    loop->scan = addition;
    return true;
}

static bool can_spread(const leap_ir *ir, leap_node *loop)
{
    /* The threads leave at their first failures, of which none need be the program's first. */
    if (loop->op != LEAP_OP_FOR || leap_effects(ir, loop) & LEAP_EFFECT_STOPS)
        return false;
    /* Few iterations repay neither a scan nor the exact sums of an array that they share. */
    bool is_short = loop->args[0]->op == LEAP_OP_CONSTANT && loop->args[0]->integer < LEAP_WARP;
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *memory = leap_ir_is_access(node) ? leap_ir_written_memory(node) : NULL;
        if (!memory || leap_ir_within(memory, loop) || leap_is_owned(memory, loop))
            continue;
        if (is_only_added_to(memory, loop)
                ? is_short && memory->n_args > 0
                : is_short || !(leap_find_extreme(memory, loop) || take_scan(ir, memory, loop)))
            return false;
    }
    return true;
}

static bool contains_spread(leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node != loop && node->is_thread_parallel)
            return true;
    return false;
}

/* A value is popped by the thread that pushed it, so a loop and its reverse must run alike. */
static void match_reverses(leap_ir *ir)
{
    leap_node **pushes = LEAP_NEW(ir->arena, leap_node *, (size_t)ir->n_nodes);
    LEAP_EACH_WITHIN (node, ir->density) {
        if (node->op == LEAP_OP_PUSH)
            pushes[node->args[0]->id] = node;
        if (node->op != LEAP_OP_POP)
            continue;
        leap_node *forward = pushes[node->args[0]->id]->parent->owner,
                  *backward = node->parent->owner;
        for (; forward != backward;
             forward = forward->parent->owner, backward = backward->parent->owner) {
            forward->is_thread_parallel = backward->is_thread_parallel =
                forward->is_thread_parallel && backward->is_thread_parallel;
            forward->is_cooperative = backward->is_cooperative =
                forward->is_cooperative || backward->is_cooperative;
        }
    }
}

void leap_schedule(leap_ir *ir)
{
    if (!ir->plan->for_gpu)
        return;
    leap_ir_number(ir);
    LEAP_EACH_WITHIN (node, ir->density) {
        if (node->op == LEAP_OP_PRINT)
            leap_ir_refuse(ir, node->span,
                           "a print outside generated quantities and transformed "
                           "data cannot run on a GPU");
        if (node->op == LEAP_OP_CALL)
            leap_ir_refuse(ir, node->span, "%s%s cannot run on a GPU", node->name,
                           node->routine == LEAP_ROUTINE_function ? " is recursive, so it" : "");
        node->is_thread_parallel = can_spread(ir, node);
    }
    match_reverses(ir);
    LEAP_EACH_WITHIN (node, ir->density)
        node->is_cooperative = leap_ir_is_loop(node) && contains_spread(node);
    match_reverses(ir);
}
