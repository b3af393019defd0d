/* Gives each iteration of a loop its own stretch of the random numbers, so that iterations do not
 * depend on each other through the count of those used, and any shard can run any of them. */
#include "compiler/opt/opt.h"

/* Multiples of 2^64 / golden ratio spread evenly: the stretches of 10^10 iterations are all over
 * 10^8 long. Any other odd number sets one loop's multiples apart from the next one's. */
static const int64_t iteration_stride = -0x61C8864680B583EB, loop_stride = 0x5851F42D4C957F2D;

/* Whether the loop draws a number. An inlined function that draws none still saves and restores
 * the counter, so a store does not show that. */
static bool draws(leap_node *loop, const leap_node *counter)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node->op == LEAP_OP_ADD_TO && node->args[0] == counter)
            return true;
    return false;
}

static void key_block(leap_ir *ir, leap_block *block, leap_node *counter);

static void key_loop(leap_ir *ir, leap_node *loop, leap_node *counter)
{
    leap_builder b = leap_builder_before(ir, loop);
    leap_node *used = leap_ir_offset(&b, leap_ir_load(&b, counter, NULL), 1);
    /* A sliced program, which lacks some other loops, must get the same numbers. */
    if (draws(loop, counter))
        leap_ir_write(&b, LEAP_OP_STORE, counter, NULL, used);
    leap_node *base = leap_ir_binary(&b, LEAP_OP_MULTIPLY, used, leap_ir_int(ir, loop_stride));

    b = leap_builder_at_start(ir, loop->body);
    leap_node *own = leap_ir_slot(&b, counter->name, counter->fill);
    leap_ir_write(&b, LEAP_OP_STORE, own, NULL,
                  leap_ir_binary(&b, LEAP_OP_MULTIPLY, leap_ir_binary(&b, LEAP_OP_ADD, base, loop),
                                 leap_ir_int(ir, iteration_stride)));
    leap_ir_redirect(loop, counter, own);
    key_block(ir, loop->body, own);
}

static void key_block(leap_ir *ir, leap_block *block, leap_node *counter)
{
    for (leap_node *node = block->first; node; node = node->next) {
        if (!node->body || !leap_ir_uses(node, counter))
            continue;
        if (node->op == LEAP_OP_FOR)
            key_loop(ir, node, counter);
        else
            for (leap_block *side = node->body; side; side = leap_next_block(side))
                key_block(ir, side, counter);
    }
}

void leap_key_random(leap_ir *ir)
{
    leap_node_list counters = {0};
    LEAP_EACH_NODE (node, ir)
        if (node->op == LEAP_OP_RANDOM)
            leap_list_include(ir, &counters, node->args[0]->args[0]);
    for (int i = 0; i < counters.count; i++)
        key_block(ir, counters.nodes[i]->parent, counters.nodes[i]);
}
