/* Builds and edits the IR. fold.c has the algebra that it applies on the way. */
#include "compiler/ir/builder.h"

#include <string.h>

#include "compiler/ir/ir.h"

/* Inlining can multiply a short program's size. */
enum { MAX_NODES = 2000000 };

leap_builder leap_builder_before(leap_ir *ir, leap_node *node)
{
    return (leap_builder){ir, node->parent, node, node->span};
}

leap_builder leap_builder_after(leap_ir *ir, leap_node *node)
{
    return (leap_builder){ir, node->parent, node->next, node->span};
}

leap_builder leap_builder_at_start(leap_ir *ir, leap_block *block)
{
    return (leap_builder){ir, block, block->first, block->owner->span};
}

leap_builder leap_builder_inside(leap_ir *ir, leap_block *block)
{
    return (leap_builder){ir, block, NULL, block->owner->span};
}

leap_builder leap_builder_in_copy(leap_ir *ir, const leap_node *copy, const leap_block *original)
{
    return leap_builder_inside(ir,
                               original == original->owner->body ? copy->body : copy->otherwise);
}

static leap_node *constant(leap_ir *ir, leap_ir_type type, int64_t integer, double real)
{
    leap_node **bucket = &ir->constants[(uint64_t)integer * 0x9E3779B97F4A7C15U >> 54];
    for (leap_node *known = *bucket; known; known = known->next)
        if (known->type == type && known->integer == integer)
            return known;
    leap_node *node = LEAP_NEW(ir->arena, leap_node, 1);
    *node = (leap_node){.op = LEAP_OP_CONSTANT,
                        .type = type,
                        .id = ir->n_nodes++,
                        .integer = integer,
                        .real = real,
                        .next = *bucket};
    *bucket = node;
    return node;
}

leap_node *leap_ir_bool(leap_ir *ir, bool value)
{
    return constant(ir, LEAP_IR_BOOL, value, value);
}

leap_node *leap_ir_int(leap_ir *ir, int64_t value)
{
    return constant(ir, LEAP_IR_INT, value, (double)value);
}

leap_node *leap_ir_real(leap_ir *ir, double value)
{
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return constant(ir, LEAP_IR_REAL, bits, value);
}

leap_node *leap_ir_zero(leap_ir *ir, leap_ir_type type)
{
    return constant(ir, type, 0, 0);
}

static void insert(leap_builder *b, leap_node *node)
{
    node->parent = b->block;
    node->next = b->before;
    node->previous = b->before ? b->before->previous : b->block->last;
    *(node->previous ? &node->previous->next : &b->block->first) = node;
    *(node->next ? &node->next->previous : &b->block->last) = node;
}

static leap_block *new_block(leap_ir *ir, leap_node *owner)
{
    leap_block *block = LEAP_NEW(ir->arena, leap_block, 1);
    block->owner = owner;
    return block;
}

leap_node *leap_ir_add_like(leap_builder *b, const leap_node *node, leap_node *const *args)
{
    leap_ir *ir = b->ir;
    if (ir->n_nodes >= MAX_NODES)
        leap_ir_refuse(ir, b->span, "the program is too large: over %d operations once inlined",
                       MAX_NODES);
    leap_node *fresh = LEAP_NEW(ir->arena, leap_node, 1);
    *fresh = *node;
    fresh->id = ir->n_nodes++;
    fresh->replacement = NULL;
    fresh->args = LEAP_NEW(ir->arena, leap_node *, (size_t)node->n_args);
    for (int i = 0; i < node->n_args; i++) {
        fresh->args[i] = args[i];
        fresh->varies |= args[i]->varies;
    }
    const int n_blocks = leap_op_describe(node->op)->n_blocks;
    if (n_blocks > 0)
        fresh->body = new_block(ir, fresh);
    if (n_blocks > 1)
        fresh->otherwise = new_block(ir, fresh);
    insert(b, fresh);
    return fresh;
}

leap_node *leap_ir_add(leap_builder *b, leap_op op, leap_ir_type type, int n_args,
                       leap_node *const *args)
{
    leap_node model = {.op = op, .type = type, .span = b->span, .n_args = n_args};
    return leap_ir_add_like(b, &model, args);
}

/* Folds the operation or else adds it. `same` is the type of its operands of LEAP_OPERAND_SAME. */
static leap_node *pure(leap_builder *b, leap_op op, leap_ir_type same, int n_args,
                       leap_node *const *args)
{
    leap_node *folded = leap_ir_fold(b, op, args);
    const leap_operand result = leap_op_describe(op)->result;
    const leap_ir_type type = result == LEAP_OPERAND_SAME ? same : (leap_ir_type)result;
    return folded ? folded : leap_ir_add(b, op, type, n_args, args);
}

leap_node *leap_ir_unary(leap_builder *b, leap_op op, leap_node *x)
{
    return pure(b, op, x->type, 1, (leap_node *[3]){x});
}

leap_node *leap_ir_binary(leap_builder *b, leap_op op, leap_node *x, leap_node *y)
{
    return pure(b, op, x->type, 2, (leap_node *[3]){x, y});
}

leap_node *leap_ir_select(leap_builder *b, leap_node *condition, leap_node *x, leap_node *y)
{
    return pure(b, LEAP_OP_SELECT, x->type, 3, (leap_node *[]){condition, x, y});
}

leap_node *leap_ir_offset(leap_builder *b, leap_node *x, int64_t by)
{
    return leap_ir_binary(b, LEAP_OP_ADD, x, leap_ir_int(b->ir, by));
}

leap_node *leap_ir_not_negative(leap_builder *b, leap_node *x)
{
    leap_node *zero = leap_ir_int(b->ir, 0);
    return leap_ir_select(b, leap_ir_binary(b, LEAP_OP_LESS_EQUAL, zero, x), x, zero);
}

leap_node *leap_ir_lesser(leap_builder *b, leap_node *x, leap_node *y)
{
    return leap_ir_select(b, leap_ir_binary(b, LEAP_OP_LESS, x, y), x, y);
}

leap_node *leap_lies_in(leap_builder *b, leap_node *index, leap_ir_range range)
{
    leap_node *end = leap_ir_binary(b, LEAP_OP_ADD, range.first, range.count);
    leap_node *has_begun = leap_ir_binary(b, LEAP_OP_LESS_EQUAL, range.first, index);
    return leap_ir_binary(b, LEAP_OP_AND, has_begun, leap_ir_binary(b, LEAP_OP_LESS, index, end));
}

leap_node *leap_ir_memory(leap_builder *b, leap_ir_type type, const char *name, int rank,
                          leap_node *const *dims)
{
    leap_node *memory = leap_ir_add(b, LEAP_OP_MEMORY, type, rank, dims);
    memory->name = name;
    return memory;
}

leap_node *leap_ir_slot(leap_builder *b, const char *name, leap_node *fill)
{
    leap_node *slot = leap_ir_memory(b, fill->type, name, 0, NULL);
    slot->fill = fill;
    return slot;
}

static leap_node *access(leap_builder *b, leap_op op, leap_node *memory, leap_node *const *index,
                         leap_node *value)
{
    leap_node *args[LEAP_IR_MAX_RANK + 2] = {memory};
    int n_args = 1;
    for (int d = 0; index && d < memory->n_args; d++)
        args[n_args++] = index[d];
    if (value)
        args[n_args++] = value;
    return leap_ir_add(b, op, value ? LEAP_IR_VOID : memory->type, n_args, args);
}

leap_node *leap_ir_load(leap_builder *b, leap_node *memory, leap_node *const *index)
{
    return access(b, LEAP_OP_LOAD, memory, index, NULL);
}

leap_node *leap_ir_write(leap_builder *b, leap_op op, leap_node *memory, leap_node *const *index,
                         leap_node *value)
{
    return access(b, op, memory, index, value);
}

leap_node *leap_ir_buffer(leap_builder *b, const char *name, leap_node *length)
{
    leap_node *buffer = leap_ir_memory(b, LEAP_IR_REAL, name, 1, &length);
    buffer->storage = LEAP_STORAGE_BUFFER;
    return buffer;
}

leap_node *leap_ir_put(leap_builder *b, leap_node *buffer, leap_node *word, leap_node *value)
{
    return leap_ir_write(b, LEAP_OP_STORE, buffer, &word, leap_ir_unary(b, LEAP_OP_TO_REAL, value));
}

leap_node *leap_ir_get_int(leap_builder *b, leap_node *buffer, leap_node *word)
{
    return leap_ir_unary(b, LEAP_OP_TO_INT, leap_ir_load(b, buffer, &word));
}

leap_node *leap_ir_call(leap_builder *b, leap_routine_kind routine, const char *name,
                        leap_node *results, leap_node *arguments)
{
    leap_node *call =
        leap_ir_add(b, LEAP_OP_CALL, LEAP_IR_VOID, 2, (leap_node *[]){results, arguments});
    call->routine = routine;
    call->name = name;
    return call;
}

leap_node *leap_ir_open(leap_builder *b, leap_op op, leap_node *argument)
{
    const leap_ir_type type = (leap_ir_type)leap_op_describe(op)->result;
    leap_node *region = leap_ir_add(b, op, type, 1, &argument);
    b->block = region->body;
    b->before = NULL;
    return region;
}

void leap_ir_close(leap_builder *b, leap_node *region)
{
    b->block = region->parent;
    b->before = region->next;
}

void leap_ir_remove(leap_node *node)
{
    *(node->previous ? &node->previous->next : &node->parent->first) = node->next;
    *(node->next ? &node->next->previous : &node->parent->last) = node->previous;
}

void leap_ir_move(leap_builder *b, leap_node *node)
{
    if (b->before == node) {
        b->before = node->next;
        return;
    }
    leap_ir_remove(node);
    insert(b, node);
}

void leap_ir_splice(leap_builder *b, leap_block *block)
{
    while (block->first)
        leap_ir_move(b, block->first);
}

void leap_ir_replace(leap_node *node, leap_node *value)
{
    node->replacement = value;
    leap_ir_remove(node);
}

void leap_ir_redirect(leap_node *region, const leap_node *from, leap_node *to)
{
    LEAP_EACH_WITHIN (node, region)
        for (int i = 0; i < node->n_args; i++)
            if (node->args[i] == from)
                node->args[i] = to;
}

void leap_ir_insert_arg(leap_ir *ir, leap_node *node, int position, leap_node *arg)
{
    leap_node **args = LEAP_NEW(ir->arena, leap_node *, (size_t)node->n_args + 1);
    for (int i = 0; i < node->n_args; i++)
        args[i + (i >= position)] = node->args[i];
    args[position] = arg;
    node->args = args;
    node->n_args++;
}

void leap_ir_drop_arg(leap_node *node, int position)
{
    node->n_args--;
    for (int i = position; i < node->n_args; i++)
        node->args[i] = node->args[i + 1];
}

leap_node *leap_copy_of(const leap_node_map *copies, leap_node *node)
{
    leap_node *copy = leap_map_get(copies, node);
    return copy ? copy : node;
}

leap_node *leap_ir_copy(leap_builder *b, const leap_node *node, leap_node_map *copies)
{
    leap_node *copy = leap_map_put(copies, node, leap_ir_add_like(b, node, node->args));
    for (int i = 0; i < node->n_args; i++)
        copy->args[i] = leap_copy_of(copies, node->args[i]);
    return copy;
}

void leap_ir_copy_block(leap_builder *b, leap_block *block, leap_node_map *copies)
{
    for (leap_node *node = block->first; node; node = node->next) {
        leap_node *copy = leap_ir_copy(b, node, copies);
        for (leap_block *side = node->body; side; side = leap_next_block(side)) {
            leap_builder inside = leap_builder_in_copy(b->ir, copy, side);
            leap_ir_copy_block(&inside, side, copies);
        }
    }
}

void leap_ir_resolve(leap_node *user)
{
    for (int i = 0; i < user->n_args; i++)
        while (user->args[i]->replacement)
            user->args[i] = user->args[i]->replacement;
}

void leap_ir_resolve_all(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir)
        leap_ir_resolve(node);
}
