/* Checks that the IR is well formed. */
#include "compiler/ir/ir.h"

/* *same is the type of the node's earlier operands of LEAP_OPERAND_SAME, or void. */
static bool fits(leap_operand operand, leap_ir_type type, leap_ir_type *same)
{
    if (operand != LEAP_OPERAND_SAME)
        return operand == LEAP_OPERAND_ANY ? type != LEAP_IR_VOID : type == (leap_ir_type)operand;
    if (*same == LEAP_IR_VOID)
        *same = type;
    return type == *same;
}

/* Whether the node's arguments and type are those that the table of operations gives. */
static bool has_signature(const leap_node *node)
{
    const leap_op_info *info = leap_op_describe(node->op);
    leap_ir_type same = LEAP_IR_VOID;
    int n_fixed = 0;
    while (n_fixed < LEAP_MAX_FIXED_OPERANDS && info->operands[n_fixed] != LEAP_OPERAND_NONE)
        n_fixed++;
    for (int i = 0; i < node->n_args; i++) {
        const leap_operand operand = i < n_fixed ? info->operands[i] : info->rest;
        const bool wants_memory = operand == LEAP_OPERAND_READ || operand == LEAP_OPERAND_WRITTEN;
        if (wants_memory != (node->args[i]->op == LEAP_OP_MEMORY) ||
            (!wants_memory && !fits(operand, node->args[i]->type, &same)))
            return false;
    }
    return node->n_args >= n_fixed && fits(info->result, node->type, &same);
}

/* An access has an int for each of its memory's axes, and moves a value of the memory's type. */
static bool suits_memory(const leap_node *access)
{
    const leap_node *memory = access->args[0];
    const bool has_value = access->op != LEAP_OP_LOAD;
    if (access->n_args != 1 + memory->n_args + has_value)
        return false;
    for (int d = 0; d < memory->n_args; d++)
        if (access->args[1 + d]->type != LEAP_IR_INT)
            return false;
    return (has_value ? leap_ir_last_arg(access) : access)->type == memory->type;
}

static bool has_right_types(const leap_node *node)
{
    return has_signature(node) && (!leap_ir_is_access(node) || suits_memory(node));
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
