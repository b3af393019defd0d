/* Checks that the IR is well formed. */
#include "compiler/ir/ir.h"

static bool has_right_types(const leap_node *node)
{
    if (leap_ir_is_access(node)) {
        const leap_node *memory = node->args[0];
        bool has_value = node->op != LEAP_OP_LOAD;
        if (memory->op != LEAP_OP_MEMORY || node->n_args != 1 + memory->n_args + has_value)
            return false;
        for (int d = 0; d < memory->n_args; d++)
            if (node->args[1 + d]->type != LEAP_IR_INT)
                return false;
        return (has_value ? leap_ir_last_arg(node) : node)->type == memory->type;
    }
    if (node->op == LEAP_OP_SELECT && node->args[1]->type != node->args[2]->type)
        return false;
    if (node->op == LEAP_OP_SELECT || node->op == LEAP_OP_IF || node->op == LEAP_OP_CHECK)
        return node->args[0]->type == LEAP_IR_BOOL;
    if (leap_op_describe(node->op)->is_pure && node->n_args == 2)
        return node->args[0]->type == node->args[1]->type;
    return true;
}

/* Returns the first malformed node, or NULL. */
static const leap_node *verify_block(const leap_block *block, bool *is_visible)
{
    const leap_node *bad = NULL;
    for (const leap_node *node = block->first; node && !bad; node = node->next) {
        for (int i = 0; i < node->n_args; i++)
            if (node->args[i]->op != LEAP_OP_CONSTANT && !is_visible[node->args[i]->id])
                return node;
        if (node->parent != block || !has_right_types(node))
            return node;
        is_visible[node->id] = true;
        if (node->body) {
            bad = verify_block(node->body, is_visible);
            is_visible[node->id] = false;
        }
        if (node->otherwise && !bad)
            bad = verify_block(node->otherwise, is_visible);
    }
    for (const leap_node *node = block->first; node; node = node->next)
        is_visible[node->id] = false;
    return bad;
}

void leap_ir_verify(leap_ir *ir, const char *pass)
{
    const leap_node *bad = verify_block(&ir->setup, LEAP_NEW(ir->arena, bool, (size_t)ir->n_nodes));
    if (bad)
        leap_arena_abandon(ir->arena, LEAP_FAILED,
                           "a bug in the compiler: pass \"%s\" left a malformed %s for line %d",
                           pass, leap_op_describe(bad->op)->name, bad->span.line);
}
