/* Gives each row loop its own copy of what it reads from elsewhere than its block of a sharded
 * array. It and the density's other divided loops keep what is costly to compute from a row's data
 * as a column. */
#include <assert.h>
#include <string.h>

#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"
#include "compiler/shard/shard.h"

typedef struct {
    leap_node *array;
    int axis;
    leap_node *rows; /* this shard's part, with the axis first */
} shard_array;

typedef struct {
    leap_ir *ir;
    leap_node *loop;
    leap_builder setup;
    leap_node *first, *count; /* this shard's range */
    int n_arrays;
    shard_array *arrays;
} column_maker;

/* An array with a row for each of the loop's, to hold the values of one of its nodes. */
static leap_node *new_shard_memory(column_maker *p, leap_builder *b, const leap_node *value,
                                   int rank, leap_node **dims)
{
    const leap_node *source = value->op == LEAP_OP_LOAD ? value->args[0] : NULL;
    dims[0] = p->count;
    leap_node *memory =
        leap_ir_memory(b, value->type, source ? source->name : "column", rank, dims);
    memory->span = value->span;
    memory->declaration = source ? source->declaration : NULL;
    memory->purpose = source ? LEAP_PURPOSE_COPY : LEAP_PURPOSE_PLAIN;
    memory->tile = p->loop->is_row_loop ? p->loop->lanes : 1;
    memory->is_sharded = true;
    return memory;
}

static bool is_own_load(const leap_node *node)
{
    return node->op == LEAP_OP_LOAD && node->args[0]->is_sharded && !node->is_remote;
}

/* One number a row is worth keeping if it is gathered from memory or costs more than a load. */
static bool is_column(const column_maker *p, const leap_node *node)
{
    if (is_own_load(node) || (node->op == LEAP_OP_TO_REAL && is_own_load(node->args[0]) &&
                              node->args[0]->args[0]->bytes > 0))
        return false;
    const bool is_slow = leap_op_describe(node->op)->is_pure && !leap_ir_is_cheap(node);
    const bool is_costly = is_slow || node->op == LEAP_OP_LOAD || node->op == LEAP_OP_TO_REAL;
    if (p->loop->is_row_loop
            ? node->varies != LEAP_BY_ROW || !is_costly || node->type == LEAP_IR_BOOL
            : node->varies || !is_slow || node->type != LEAP_IR_REAL)
        return false;
    while (node->parent->owner->op == LEAP_OP_IF)
        node = node->parent->owner;
    return node->parent->owner == p->loop;
}

void leap_hide_density_data(leap_ir *ir, bool is_hidden)
{
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        top->is_per_chain = is_hidden && !top->body;
    leap_find_uniformity(ir);
}

/* Columns that only feed other columns are removed as dead code afterwards. */
static void make_columns(column_maker *p)
{
    leap_node_map *copies = leap_map_create(p->ir->arena);
    leap_node *filler =
        leap_map_put(copies, p->loop, leap_ir_open(&p->setup, LEAP_OP_FOR, p->count));
    leap_copy_data_work(&p->setup, p->loop->body, false, copies);
    leap_ir_close(&p->setup, filler);
    filler->is_divided = true;
    LEAP_EACH_WITHIN (node, p->loop) {
        if (node == p->loop || !is_column(p, node) || !leap_map_has(copies, node))
            continue;
        leap_builder b = leap_builder_before(p->ir, filler);
        leap_node *column = new_shard_memory(p, &b, node, 1, (leap_node *[1]){NULL});
        if (node->parent != p->loop->body)
            column->fill = leap_ir_zero(p->ir, node->type);
        b = leap_builder_after(p->ir, leap_map_get(copies, node));
        leap_ir_write(&b, LEAP_OP_STORE, column, &filler, leap_map_get(copies, node));
        b = leap_builder_before(p->ir, node);
        leap_ir_replace(node, leap_ir_load(&b, column, &p->loop));
    }
    leap_dce(p->ir);
}

static leap_node *copy_rows(column_maker *p, const leap_node *load, int axis)
{
    leap_node *array = load->args[0];
    for (int i = 0; i < p->n_arrays; i++)
        if (p->arrays[i].array == array && p->arrays[i].axis == axis)
            return p->arrays[i].rows;
    leap_builder *b = &p->setup;
    int rank = array->n_args;
    assert(rank > 0);
    leap_node *dims[LEAP_IR_MAX_RANK], *to[LEAP_IR_MAX_RANK] = {0}, *from[LEAP_IR_MAX_RANK];
    for (int d = 0; d < rank; d++)
        dims[d == axis ? 0 : d + (d < axis)] = array->args[d];
    leap_node *rows = new_shard_memory(p, b, load, rank, dims);
    for (int d = 0; d < rank; d++)
        to[d] = leap_ir_open(b, LEAP_OP_FOR, dims[d]);
    to[0]->is_divided = true;
    for (int d = 0; d < rank; d++)
        from[d] = d == axis ? leap_ir_binary(b, LEAP_OP_ADD, to[0], p->first) : to[d + (d < axis)];
    /* The loop may be longer than the array, and read it under a branch. */
    leap_node *value = leap_ir_load(b, array, from);
    value->is_speculative = true;
    value->is_remote = array->is_sharded;
    leap_ir_write(b, LEAP_OP_STORE, rows, to, value);
    leap_ir_close(b, to[0]);
    LEAP_APPEND(p->ir->arena, p->arrays, p->n_arrays, ((shard_array){array, axis, rows}));
    return rows;
}

/* The one axis along which the load is at the row, while its other indices are the same for all
 * rows; otherwise -1. */
static int row_axis(const leap_node *load, const leap_node *row)
{
    int axis = -1;
    for (int d = 0; d < load->args[0]->n_args; d++) {
        if (load->args[1 + d] == row && axis < 0)
            axis = d;
        else if (load->args[1 + d]->varies & LEAP_BY_ROW)
            return -1;
    }
    return axis;
}

static void shard_arrays(column_maker *p, const leap_node *row)
{
    LEAP_EACH_WITHIN (load, p->loop) {
        int axis = leap_is_data_load(p->ir, load) ? row_axis(load, row) : -1;
        if (axis < 0 || (load->args[0]->is_sharded && axis > 0))
            continue;
        load->is_remote = false;
        load->args[0] = copy_rows(p, load, axis);
        memmove(&load->args[2], &load->args[1], (size_t)axis * sizeof(leap_node *));
        load->args[1] = p->loop;
    }
}

/* The loop's index among all the shards' rows, if anything uses it. */
static const leap_node *find_whole_index(const column_maker *p)
{
    const leap_node *loop = p->loop;
    const leap_node *first = loop->body->first;
    return first && first->op == LEAP_OP_ADD && first->args[0] == loop && first->args[1] == p->first
               ? first
               : NULL;
}

void leap_make_columns(leap_ir *ir)
{
    for (leap_node *loop = ir->density->body->first; loop; loop = loop->next) {
        if (!loop->is_divided)
            continue;
        column_maker p = {.ir = ir, .loop = loop, .setup = leap_builder_before(ir, ir->density)};
        p.setup.span = loop->span;
        p.count = loop->args[0];
        p.first = leap_block_of(ir, loop).own.first;
        leap_hide_density_data(ir, true);
        make_columns(&p);
        leap_hide_density_data(ir, false);
        const leap_node *row = find_whole_index(&p);
        if (row && loop->is_row_loop)
            shard_arrays(&p, row);
    }
}
