/* Questions about the IR that several passes ask. */
#include "compiler/ir/query.h"

#include "compiler/ir/ir.h"

leap_node *leap_ir_walk(const leap_node *node, const leap_node *top)
{
    if (node->body && node->body->first)
        return node->body->first;
    if (node->otherwise && node->otherwise->first)
        return node->otherwise->first;
    while (node && node != top) {
        if (node->next)
            return node->next;
        const leap_node *owner = node->parent->owner;
        if (owner && node->parent == owner->body && owner->otherwise && owner->otherwise->first)
            return owner->otherwise->first;
        node = owner;
    }
    return NULL;
}

leap_block *leap_next_block(const leap_block *block)
{
    return block == block->owner->body ? block->owner->otherwise : NULL;
}

static leap_node *row_loop_from(leap_node *statement)
{
    while (statement && !statement->is_row_loop)
        statement = statement->next;
    return statement;
}

leap_node *leap_first_row_loop(const leap_ir *ir)
{
    return row_loop_from(ir->density->body->first);
}

leap_node *leap_next_row_loop(const leap_node *loop)
{
    return row_loop_from(loop->next);
}

bool leap_list_has(const leap_node_list *list, const leap_node *node)
{
    return leap_list_find(list, node) >= 0;
}

bool leap_ir_is_constant(const leap_node *node, double value)
{
    return node->op == LEAP_OP_CONSTANT && node->real == value;
}

bool leap_ir_is_math(const leap_node *node, leap_math function)
{
    return node->op == LEAP_OP_MATH && node->function == function;
}

bool leap_ir_is_cheap(const leap_node *node)
{
    if (node->op == LEAP_OP_MATH)
        return leap_math_describe(node->function)->cost == 1;
    return leap_op_describe(node->op)->is_cheap;
}

bool leap_ir_is_array(const leap_node *node)
{
    return node->op == LEAP_OP_MEMORY && node->n_args > 0;
}

bool leap_ir_is_loop(const leap_node *node)
{
    return node->op == LEAP_OP_FOR || node->op == LEAP_OP_WHILE;
}

leap_node *leap_ir_lasting_condition(const leap_node *loop)
{
    const leap_node *branch = loop->body->last;
    while (loop->is_counted && branch && branch->op == LEAP_OP_PUSH)
        branch = branch->previous;
    if (loop->op != LEAP_OP_FOR || !branch || branch->op != LEAP_OP_IF || branch->otherwise->first)
        return NULL;
    for (const leap_node *node = loop->body->first; node != branch; node = node->next)
        if (node->op != LEAP_OP_NOT && !(node->op == LEAP_OP_LOAD && node->n_args == 1) &&
            !(loop->is_counted && node->op == LEAP_OP_ADD_TO))
            return NULL;
    return branch->args[0];
}

bool leap_ir_runs_program(const leap_node *node)
{
    return node->op == LEAP_OP_CALL && (node->callee || node->routine == LEAP_ROUTINE_receive);
}

leap_node *leap_ir_read_memory(const leap_node *node)
{
    const leap_operand *operands = leap_op_describe(node->op)->operands;
    const int position = operands[0] == LEAP_OPERAND_WRITTEN;
    return operands[position] == LEAP_OPERAND_READ ? node->args[position] : NULL;
}

leap_node *leap_ir_written_memory(const leap_node *node)
{
    return leap_op_describe(node->op)->operands[0] == LEAP_OPERAND_WRITTEN ? node->args[0] : NULL;
}

bool leap_ir_is_stats_step(const leap_node *node)
{
    return node->op >= LEAP_OP_STATS_OPEN && node->op <= LEAP_OP_STATS_TAKE;
}

bool leap_ir_is_shard_service(const leap_node *node)
{
    return (node->op >= LEAP_OP_READ && node->op <= LEAP_OP_SCAN) || leap_ir_is_stats_step(node);
}

bool leap_ir_is_collective(const leap_node *node)
{
    return node->op == LEAP_OP_REDUCE || node->op == LEAP_OP_EXCHANGE ||
           (node->op == LEAP_OP_SCAN && node->args[0]->is_sharded);
}

bool leap_ir_is_access(const leap_node *node)
{
    return node->op == LEAP_OP_LOAD || node->op == LEAP_OP_STORE || node->op == LEAP_OP_ADD_TO;
}

leap_node *leap_ir_last_arg(const leap_node *node)
{
    return node->args[node->n_args - 1];
}

bool leap_ir_within(const leap_node *node, const leap_node *region)
{
    while (node && node != region)
        node = node->parent ? node->parent->owner : NULL;
    return node != NULL;
}

leap_node *leap_ir_top(leap_node *node)
{
    while (node->parent->owner)
        node = node->parent->owner;
    return node;
}

leap_node *leap_ir_statement_in(const leap_block *block, leap_node *node)
{
    while (node && node->parent != block)
        node = node->parent->owner;
    return node;
}

leap_node *leap_outermost_loop_around(const leap_node *node)
{
    leap_node *outer = NULL;
    for (leap_node *at = node->parent->owner; at; at = at->parent->owner)
        outer = leap_ir_is_loop(at) ? at : outer;
    return outer;
}

leap_node *leap_divided_around(const leap_node *node)
{
    leap_node *around = node->parent->owner;
    while (around && !around->is_divided)
        around = around->parent->owner;
    return around;
}

bool leap_has_divided_loop(leap_node *region)
{
    LEAP_EACH_WITHIN (node, region)
        if (node->is_divided)
            return true;
    return false;
}

leap_node *leap_bare_count(leap_node *count)
{
    if (count->op != LEAP_OP_SELECT || !leap_ir_is_constant(count->args[2], 0))
        return count;
    const leap_node *test = count->args[0];
    bool is_clamp = test->op == LEAP_OP_LESS_EQUAL && leap_ir_is_constant(test->args[0], 0) &&
                    test->args[1] == count->args[1];
    return is_clamp ? leap_bare_count(count->args[1]) : count;
}

bool leap_same_count(leap_node *first, leap_node *second)
{
    return leap_bare_count(first) == leap_bare_count(second);
}

bool leap_has_setup_sizes(const leap_node *entry, const leap_node *memory)
{
    for (int d = 0; d < memory->n_args; d++)
        if (leap_ir_within(memory->args[d], entry))
            return false;
    return true;
}

bool leap_is_data_load(const leap_ir *ir, const leap_node *node)
{
    return node->op == LEAP_OP_LOAD && node->args[0]->parent == &ir->setup;
}

bool leap_loops_over_data(const leap_ir *ir, leap_node *statement)
{
    LEAP_EACH_WITHIN (node, statement) {
        if (!leap_is_data_load(ir, node))
            continue;
        for (const leap_node *at = node; at != statement; at = at->parent->owner)
            if (leap_ir_is_loop(at->parent->owner))
                return true;
    }
    return false;
}

int leap_element_bytes(const leap_node *memory)
{
    return memory->bytes ? memory->bytes : (int)sizeof(double);
}

int leap_ir_count_uses(leap_node *region, const leap_node *argument)
{
    int count = 0;
    LEAP_EACH_WITHIN (node, region)
        for (int i = 0; i < node->n_args; i++)
            count += node->args[i] == argument;
    return count;
}

bool leap_ir_uses(leap_node *region, const leap_node *argument)
{
    LEAP_EACH_WITHIN (node, region)
        for (int i = 0; i < node->n_args; i++)
            if (node->args[i] == argument)
                return true;
    return false;
}

bool leap_ir_writes(leap_node *region, const leap_node *memory)
{
    LEAP_EACH_WITHIN (node, region)
        if (leap_ir_written_memory(node) == memory)
            return true;
    return false;
}

leap_node **leap_find_last_users(leap_ir *ir)
{
    leap_node **last_users = LEAP_NEW_BY_ID(ir, leap_node *);
    LEAP_EACH_NODE (node, ir) {
        for (int i = -1; i < node->n_args; i++) {
            const leap_node *array = i < 0 ? node : node->args[i];
            if (leap_ir_is_array(array) && array->parent == &ir->setup)
                last_users[array->id] = node;
        }
    }
    return last_users;
}
