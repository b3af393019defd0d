/* A loop over all the elements of a matrix, as `to_vector(z) ~ std_normal()` makes, finds each
 * element's row and column by a division. As a nest over the columns and the rows it walks each
 * axis with a loop of its own, which the shards can divide. */
#include "compiler/opt/opt.h"

static bool splits_index(const leap_node *node, const leap_node *loop)
{
    return (node->op == LEAP_OP_DIVIDE || node->op == LEAP_OP_MODULO) && node->args[0] == loop;
}

/* Which factor of the loop's count divides its index, or -1. */
static int find_divisor(leap_node *loop)
{
    const leap_node *count = leap_bare_count(loop->args[0]);
    LEAP_EACH_WITHIN (node, loop)
        for (int i = 0; i < 2 && count->op == LEAP_OP_MULTIPLY && splits_index(node, loop); i++)
            if (node->args[1] == count->args[i])
                return i;
    return -1;
}

static void unflatten(leap_ir *ir, leap_node *loop, int divisor)
{
    leap_node *const *factors = leap_bare_count(loop->args[0])->args;
    leap_builder b = leap_builder_before(ir, loop);
    leap_node *outer = leap_ir_open(&b, LEAP_OP_FOR, factors[1 - divisor]);
    leap_node *inner = leap_ir_open(&b, LEAP_OP_FOR, factors[divisor]);
    leap_node *flat = leap_ir_binary(
        &b, LEAP_OP_ADD, leap_ir_binary(&b, LEAP_OP_MULTIPLY, outer, factors[divisor]), inner);
    LEAP_EACH_WITHIN (node, loop)
        if (splits_index(node, loop) && node->args[1] == factors[divisor])
            leap_ir_replace(node, node->op == LEAP_OP_DIVIDE ? outer : inner);
    leap_ir_splice(&b, loop->body);
    leap_ir_replace(loop, flat);
    leap_ir_resolve_all(ir);
}

void leap_unflatten_loops(leap_ir *ir)
{
    if (!ir->plan->has_local_parameters)
        return;
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        const bool is_candidate =
            top->op == LEAP_OP_FOR && !top->needs_rows && !leap_loops_over_data(ir, top);
        const int divisor = is_candidate ? find_divisor(top) : -1;
        if (divisor >= 0)
            unflatten(ir, top, divisor);
    }
}
