/* Checks that the IR is well formed, as it must be after every pass. Each function returns what is
 * wrong with a node, as the end of a sentence about it, or NULL. */
#include "compiler/ir/ir.h"

/* Where the walk stands in relation to a node. */
enum { NOT_REACHED, IN_SCOPE, OUT_OF_SCOPE };

typedef struct {
    const leap_ir *ir;
    const char *pass;
    unsigned char *states; /* by id */
} verifier;

static const char *check_links(const verifier *v, const leap_node *node, const leap_block *block,
                               const leap_node *previous)
{
    if (node->id >= v->ir->n_nodes || v->states[node->id] != NOT_REACHED)
        return "has no id of its own";
    if (node->parent != block || node->previous != previous || (!node->next && block->last != node))
        return "is not linked to its block and its neighbours";
    if (node->replacement)
        return "was replaced, but is still in its block";
    if ((node->body != NULL) + (node->otherwise != NULL) != leap_op_describe(node->op)->n_blocks)
        return "has the wrong number of blocks";
    if ((node->body && node->body->owner != node) ||
        (node->otherwise && node->otherwise->owner != node))
        return "has a block that belongs to another node";
    return NULL;
}

static const char *check_dominance(const verifier *v, const leap_node *node)
{
    for (int i = 0; i < node->n_args; i++) {
        const leap_node *arg = node->args[i];
        if (!arg || arg->id >= v->ir->n_nodes)
            return "has an argument that is no node of this IR";
        if (arg->op != LEAP_OP_CONSTANT && v->states[arg->id] != IN_SCOPE)
            return "uses a node that does not dominate it";
    }
    return NULL;
}

/* *same is the type of the node's earlier operands of LEAP_OPERAND_SAME, or void. */
static bool fits(leap_operand operand, leap_ir_type type, leap_ir_type *same)
{
    if (operand != LEAP_OPERAND_SAME)
        return operand == LEAP_OPERAND_ANY ? type != LEAP_IR_VOID : type == (leap_ir_type)operand;
    if (*same == LEAP_IR_VOID)
        *same = type;
    return type == *same && type != LEAP_IR_VOID;
}

/* Holds the node to its row of the table of operations. */
static const char *check_signature(const leap_node *node)
{
    const leap_op_info *info = leap_op_describe(node->op);
    int n_fixed = 0;
    while (n_fixed < LEAP_MAX_FIXED_OPERANDS && info->operands[n_fixed] != LEAP_OPERAND_NONE)
        n_fixed++;
    if (node->n_args < n_fixed || (node->n_args > n_fixed && info->rest == LEAP_OPERAND_NONE) ||
        (node->op == LEAP_OP_MATH && node->n_args != leap_math_describe(node->function)->n_args))
        return "has the wrong number of arguments";
    leap_ir_type same = LEAP_IR_VOID;
    for (int i = 0; i < node->n_args; i++) {
        const leap_operand operand = i < n_fixed ? info->operands[i] : info->rest;
        const bool wants_memory = operand == LEAP_OPERAND_READ || operand == LEAP_OPERAND_WRITTEN;
        if (wants_memory != (node->args[i]->op == LEAP_OP_MEMORY))
            return wants_memory ? "has a value in place of a memory"
                                : "has a memory in place of a value";
        if (!wants_memory && !fits(operand, node->args[i]->type, &same))
            return "has an argument of the wrong type";
    }
    return fits(info->result, node->type, &same) ? NULL : "has a result of the wrong type";
}

/* A load, a write, or a push or pop of a tape. */
static const char *check_access(const leap_node *access)
{
    const leap_node *memory = access->args[0];
    const bool has_value = access->type == LEAP_IR_VOID;
    if ((memory->storage == LEAP_STORAGE_TAPE) == leap_ir_is_access(access))
        return "confuses a tape with other memory";
    if (access->n_args != 1 + memory->n_args + has_value)
        return "does not have one index for each axis of its memory";
    for (int d = 0; d < memory->n_args; d++)
        if (access->args[1 + d]->type != LEAP_IR_INT)
            return "has an index that is no int";
    if ((has_value ? leap_ir_last_arg(access) : access)->type != memory->type)
        return "moves a value of another type than its memory's";
    if (memory->storage == LEAP_STORAGE_TARGET && access->op != LEAP_OP_ADD_TO)
        return "uses the target, which may only be added to";
    return NULL;
}

/* The rules that the table of operations cannot state. */
static const char *check_operation(const leap_ir *ir, const leap_node *node)
{
    switch (node->op) {
    case LEAP_OP_CONSTANT:
        return "is in a block";
    case LEAP_OP_MEMORY:
        if (node->fill && (node->fill->op != LEAP_OP_CONSTANT || node->fill->type != node->type))
            return "is filled with what is no constant of its type";
        return node->n_args > LEAP_IR_MAX_RANK ? "has too many axes" : NULL;
    case LEAP_OP_LOAD:
    case LEAP_OP_STORE:
    case LEAP_OP_ADD_TO:
    case LEAP_OP_PUSH:
    case LEAP_OP_POP:
        return check_access(node);
    case LEAP_OP_FOR:
        return node->is_row_loop && node->parent != ir->density->body
                   ? "is a row loop, but is not at the top of the density"
                   : NULL;
    case LEAP_OP_REDUCE:
    case LEAP_OP_EXCHANGE:
    case LEAP_OP_SCAN:
        return leap_ir_within(node, ir->density) && node->parent != ir->density->body
                   ? "is a collective inside a statement of the density"
                   : NULL;
    case LEAP_OP_WHILE:
        return node->args[0]->type != LEAP_IR_BOOL || node->args[0]->n_args > 0
                   ? "has a condition that is no scalar slot of type bool"
                   : NULL;
    case LEAP_OP_ENTRY:
        return node->parent != &ir->setup ? "is not at the top of the setup block" : NULL;
    default:
        return NULL;
    }
}

static void verify_block(const verifier *v, const leap_block *block)
{
    const leap_node *previous = NULL;
    for (const leap_node *node = block->first; node; previous = node, node = node->next) {
        /* Each check relies on those before it. */
        const char *fault = check_links(v, node, block, previous);
        fault = fault ? fault : check_dominance(v, node);
        fault = fault ? fault : check_signature(node);
        fault = fault ? fault : check_operation(v->ir, node);
        if (fault)
            leap_arena_abandon(
                v->ir->arena, LEAP_FAILED,
                "a bug in the compiler: after the pass \"%s\", the \"%s\" for line %d%s %s",
                v->pass, leap_op_describe(node->op)->name, node->span.line,
                v->ir->is_callee ? ", in a callee," : "", fault);
        v->states[node->id] = IN_SCOPE;
        if (!node->body)
            continue;
        verify_block(v, node->body);
        v->states[node->id] = OUT_OF_SCOPE; /* a loop's index is known only in its body */
        if (node->otherwise)
            verify_block(v, node->otherwise);
    }
    for (const leap_node *node = block->first; node; node = node->next)
        v->states[node->id] = OUT_OF_SCOPE;
}

void leap_ir_verify(leap_ir *ir, const char *pass)
{
    const verifier v = {ir, pass, LEAP_NEW_BY_ID(ir, unsigned char)};
    verify_block(&v, &ir->setup);
}
