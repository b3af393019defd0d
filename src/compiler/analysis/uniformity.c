/* The one uniform/varying analysis. What does not vary by chain is data, and can be staged; what
 * varies by the axis in the lanes is a vector. Only the density has chains and rows. */
#include "compiler/analysis/uniformity.h"

typedef struct {
    const leap_node *row_loop;
    const leap_node *divergent; /* the innermost region whose control flow varies */
    unsigned control;           /* what the control flow of all enclosing regions varies by */
} context;

static bool widen(leap_node *node, unsigned variance)
{
    bool changed = (node->varies | variance) != node->varies;
    node->varies |= variance;
    return changed;
}

static unsigned own_variance(const leap_node *node)
{
    bool by_chain = node->op == LEAP_OP_PRINT || node->is_per_chain ||
                    node->storage == LEAP_STORAGE_INPUT || node->storage == LEAP_STORAGE_OUTPUT ||
                    node->storage == LEAP_STORAGE_TARGET;
    return (by_chain ? LEAP_BY_CHAIN : 0U) | (node->is_row_loop ? LEAP_BY_ROW : 0U);
}

static bool widen_memory(leap_node *memory, const leap_node *write, const context *at)
{
    unsigned variance = write->varies;
    /* A tape is popped under the same conditions as it was pushed. */
    if (at->divergent && write->op != LEAP_OP_PUSH && !leap_ir_within(memory, at->divergent))
        variance |= at->control;
    /* What a row loop adds to outside itself receives the sum over its rows. */
    if (!at->row_loop || !leap_ir_within(memory, at->row_loop))
        variance &= ~(unsigned)LEAP_BY_ROW;
    return widen(memory, variance);
}

static bool visit(leap_block *block, const context *at)
{
    bool changed = false;
    for (leap_node *node = block->first; node; node = node->next) {
        unsigned variance = own_variance(node);
        for (int i = 0; i < (node->op == LEAP_OP_TANGENT ? 2 : node->n_args); i++)
            variance |= node->args[i]->varies;
        widen(node, variance);
        leap_node *memory = leap_ir_written_memory(node);
        if (memory)
            changed |= widen_memory(memory, node, at);
        /* A scan works on a lane for each chain in all its memories. */
        for (int i = 0; node->op == LEAP_OP_SCAN && i < node->n_args; i++)
            changed |= node->args[i]->op == LEAP_OP_MEMORY && widen(node->args[i], LEAP_BY_CHAIN);
        if (!node->body)
            continue;
        context inner = *at;
        if (node->is_row_loop)
            inner.row_loop = node;
        if (node->args[0]->varies) {
            inner.divergent = node;
            inner.control |= node->args[0]->varies;
        }
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            changed |= visit(side, &inner);
    }
    return changed;
}

void leap_find_uniformity(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir)
        node->varies = 0;
    while (visit(ir->density->body, &(context){0}))
        continue;
}

bool leap_control_depends_on(const leap_node *node, unsigned variance)
{
    if (leap_ir_runs_program(node) ||
        (node->op == LEAP_OP_MEMORY && node->storage == LEAP_STORAGE_BUFFER &&
         variance & LEAP_BY_ROW))
        return true;
    int first = 0, end = 0;
    if (leap_ir_is_access(node)) {
        first = 1;
        end = 1 + node->args[0]->n_args;
    } else if (node->op == LEAP_OP_MEMORY) {
        end = node->n_args;
    } else if (leap_ir_is_loop(node)) {
        end = 1;
    }
    for (int i = first; i < end; i++)
        if (node->args[i]->varies & variance)
            return true;
    return false;
}
