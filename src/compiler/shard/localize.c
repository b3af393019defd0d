/* Localisation. Confines the sharded arrays and the divided loops to this shard's block. An array
 * at the top of the setup block gets its sharded axis first, in the tiles that the row loops read.
 */
#include <string.h>

#include "compiler/analysis/loop_deps.h"
#include "compiler/shard/shard.h"

static void put_first(leap_node **items, int position)
{
    leap_node *item = items[position];
    memmove(items + 1, items, (size_t)position * sizeof(leap_node *));
    items[0] = item;
}

/* Zeroes each element on all shards but one, so that the all-reduce counts its earlier value once.
 * That is the shard which owns its row along the axis or, if the axis is -1, the first. */
static void restart_sum(leap_builder b, leap_node *sum, int axis)
{
    leap_node *index[LEAP_IR_MAX_RANK], *is_other = NULL;
    if (axis < 0) {
        leap_node *shard = leap_ir_add(&b, LEAP_OP_SHARD, LEAP_IR_INT, 0, NULL);
        is_other = leap_ir_binary(&b, LEAP_OP_LESS, leap_ir_int(b.ir, 0), shard);
    } else {
        leap_ir_range own = leap_own_block(&b, leap_ir_not_negative(&b, sum->args[axis]));
        index[axis] = leap_ir_open(&b, LEAP_OP_FOR, sum->args[axis]);
        is_other = leap_ir_unary(&b, LEAP_OP_NOT, leap_lies_in(&b, index[axis], own));
    }
    leap_ir_open(&b, LEAP_OP_IF, is_other);
    for (int d = 0; d < sum->n_args; d++)
        if (d != axis)
            index[d] = leap_ir_open(&b, LEAP_OP_FOR, sum->args[d]);
    leap_ir_write(&b, LEAP_OP_STORE, sum, index, leap_ir_zero(b.ir, sum->type));
}

/* Combines the shards' copies of what the loop writes and is not sharded. An array whose rows the
 * iterations fill is a sum too, of one shard's row and the others' zeros. */
static void reduce_after(leap_ir *ir, leap_node *loop)
{
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    leap_builder before = leap_builder_before(ir, loop), after = leap_builder_after(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->memory->is_sharded || dep->memory == ir->target)
            continue;
        const leap_reduction op = dep->is_reducible ? dep->op : LEAP_REDUCTION_SUM;
        if (op == LEAP_REDUCTION_SUM)
            restart_sum(before, dep->memory, dep->is_reducible ? -1 : leap_filled_axis(deps, dep));
        leap_ir_add(&after, LEAP_OP_REDUCE, LEAP_IR_VOID, 1, &dep->memory)->reduction = op;
    }
}

/* The blocks of the density, and of whatever may have a border, are found once, in the setup block.
 */
static leap_builder builder_for_block(leap_ir *ir, leap_node *node)
{
    const bool is_once = leap_ir_within(node, ir->density) || leap_is_draw_array(ir, node);
    return leap_builder_before(ir, is_once ? ir->density : node);
}

/* Makes the loop count this shard's rows from 0. Accesses to its own rows use that index, and all
 * other uses get the index among all the shards' rows. */
static void divide(leap_ir *ir, leap_node *loop)
{
    leap_builder b = builder_for_block(ir, loop);
    leap_node *total = leap_ir_not_negative(&b, leap_bare_count(loop->args[0]));
    leap_ir_range own = loop->is_balanced ? leap_block_of(ir, loop).own : leap_own_block(&b, total);
    b = leap_builder_at_start(ir, loop->body);
    leap_node *row = leap_ir_binary(&b, LEAP_OP_ADD, loop, own.first);
    LEAP_EACH_WITHIN (node, loop) {
        bool is_own = leap_ir_is_access(node) && leap_find_owner(node) == loop;
        for (int i = 0; i < node->n_args && node != row; i++)
            if (node->args[i] == loop && !(is_own && i == 1 + node->args[0]->axis))
                node->args[i] = row;
        if (is_own && loop->is_row_loop && leap_is_data_load(ir, node) &&
            node->args[0]->tile < loop->lanes)
            node->args[0]->tile = loop->lanes;
    }
    loop->args[0] = own.count;
    if (loop->is_row_loop)
        leap_ir_insert_arg(ir, loop, 1, total);
    if ((!loop->is_row_loop || loop->is_balanced) && loop->parent == ir->density->body &&
        leap_effects(ir, loop) & LEAP_EFFECT_CALLS)
        leap_ir_insert_arg(ir, loop, loop->n_args, own.first);
}

static void declare_sharded(leap_ir *ir, const leap_node *output)
{
    int n_seen = 0;
    for (leap_node *top = ir->setup.first; top; top = top->next) {
        if (top->op == LEAP_OP_DECLARE && ++n_seen == output->variable) {
            top->is_sharded = true;
            top->axis = output->axis;
        }
    }
}

static void localize_array(leap_ir *ir, leap_node *array)
{
    leap_builder b = builder_for_block(ir, array);
    leap_node *total = leap_ir_not_negative(&b, leap_bare_count(array->args[array->axis]));
    leap_ir_range own = leap_own_block(&b, total);
    array->args[array->axis] = own.count;
    if (array->storage == LEAP_STORAGE_OUTPUT)
        declare_sharded(ir, array);
    if (array->parent != &ir->setup)
        return;
    array->tile += array->tile == 0;
    put_first(array->args, array->axis);
    if (array->storage == LEAP_STORAGE_FILE) {
        array->storage = LEAP_STORAGE_HOSTED;
        b = leap_builder_after(ir, array);
        leap_ir_add(&b, LEAP_OP_READ, LEAP_IR_VOID, 2, (leap_node *[]){array, total});
    }
}

/* Opens a branch that only the owner of the access's row takes, and adds there a copy of the access
 * with these arguments. */
static leap_node *access_as_owner(leap_builder *b, const leap_node *access, leap_node **args)
{
    const leap_ir_range own = leap_block_of(b->ir, args[0]).own;
    leap_node **row = &args[1 + args[0]->axis];
    leap_ir_open(b, LEAP_OP_IF, leap_lies_in(b, *row, own));
    *row = leap_ir_binary(b, LEAP_OP_SUBTRACT, *row, own.first);
    leap_node *copy = leap_ir_add_like(b, access, args);
    copy->is_remote = false;
    return copy;
}

/* The row's owner sends all shards as much of it as the load's statement can read. */
static void share_row(leap_ir *ir, leap_node *load)
{
    const leap_node *array = load->args[0];
    leap_node *top = leap_ir_statement_in(array->parent, load);
    leap_builder b = leap_builder_before(ir, top->is_row_loop ? leap_first_row_loop(ir) : top);
    b.span = load->span;
    leap_node *args[LEAP_IR_MAX_RANK + 1] = {load->args[0]}, *dims[LEAP_IR_MAX_RANK];
    leap_node *read_at[LEAP_IR_MAX_RANK], *filled_at[LEAP_IR_MAX_RANK];
    int rank = 0;
    for (int d = 0; d < array->n_args; d++) {
        if (leap_ir_within(load->args[1 + d], top)) {
            read_at[rank] = load->args[1 + d];
            dims[rank++] = array->args[d];
        }
    }
    leap_node *copy = leap_ir_memory(&b, array->type, array->name, rank, dims);
    copy->fill = leap_ir_zero(ir, array->type);
    leap_node *sum = leap_ir_add(&b, LEAP_OP_REDUCE, LEAP_IR_VOID, 1, &copy);
    sum->reduction = LEAP_REDUCTION_SUM;
    b = leap_builder_before(ir, sum);
    for (int d = 0, k = 0; d < array->n_args; d++) {
        args[1 + d] = load->args[1 + d];
        if (leap_ir_within(args[1 + d], top))
            args[1 + d] = filled_at[k++] = leap_ir_open(&b, LEAP_OP_FOR, array->args[d]);
    }
    leap_node *value = access_as_owner(&b, load, args);
    value->is_speculative = true;
    leap_ir_write(&b, LEAP_OP_STORE, copy, filled_at, value);
    b = leap_builder_before(ir, load);
    value = leap_ir_load(&b, copy, read_at);
    value->is_speculative = load->is_speculative;
    leap_ir_replace(load, value);
}

/* Others than these wait for "make-borders". */
static void localize_in_entry(leap_ir *ir, leap_node *access)
{
    if (access->is_remote && leap_reads_one_row(access)) {
        share_row(ir, access);
    } else if (access->is_remote && !leap_divided_around(access)) {
        leap_builder b = leap_builder_before(ir, access);
        access_as_owner(&b, access, access->args);
        leap_ir_remove(access);
    }
}

/* How many of this shard's rows come before that one. */
static leap_node *count_before(leap_builder *b, leap_ir_range own, leap_node *row)
{
    return leap_ir_lesser(
        b, leap_ir_not_negative(b, leap_ir_binary(b, LEAP_OP_SUBTRACT, row, own.first)), own.count);
}

static void localize_scan(leap_ir *ir, leap_node *scan)
{
    const leap_ir_range own = leap_block_of(ir, scan->args[0]).own;
    leap_builder b = leap_builder_before(ir, scan);
    leap_node **first = &scan->args[LEAP_SCAN_FIRST], **count = &scan->args[LEAP_SCAN_COUNT];
    leap_node *end = count_before(&b, own, leap_ir_binary(&b, LEAP_OP_ADD, *first, *count));
    *first = count_before(&b, own, *first);
    *count = leap_ir_binary(&b, LEAP_OP_SUBTRACT, end, *first);
}

static void localize_access(leap_ir *ir, leap_node *access)
{
    const leap_node *array = access->args[0];
    if (leap_ir_within(array, ir->density) || leap_is_draw_array(ir, array)) {
        localize_in_entry(ir, access);
        return;
    }
    if (access->is_remote && access->op == LEAP_OP_STORE) {
        leap_builder b = leap_builder_before(ir, access);
        leap_node **index = &access->args[1 + array->axis];
        *index = leap_ir_binary(&b, LEAP_OP_SUBTRACT, *index, leap_block_of(ir, array).own.first);
        access->is_speculative = true;
        access->is_remote = false;
    }
    if (array->tile)
        put_first(access->args + 1, array->axis);
}

void leap_localize(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir)
        node->is_remote =
            leap_ir_is_access(node) && node->args[0]->is_sharded && !leap_find_owner(node);
    LEAP_EACH_NODE (node, ir)
        if (node->is_divided && !node->is_row_loop)
            reduce_after(ir, node);
    LEAP_EACH_NODE (node, ir)
        if (node->is_divided)
            divide(ir, node);
    LEAP_EACH_NODE (node, ir) {
        leap_ir_resolve(node);
        if (node->op == LEAP_OP_MEMORY && node->is_sharded)
            localize_array(ir, node);
        else if (leap_ir_is_access(node) && node->args[0]->is_sharded)
            localize_access(ir, node);
        else if (node->op == LEAP_OP_SCAN && node->args[0]->is_sharded)
            localize_scan(ir, node);
    }
}
