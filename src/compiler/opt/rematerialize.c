/* Rematerialisation. A row-long array that is read at other indices than it was written at, as
 * through a list of rows or by ragged groups, would keep its loops from being row loops. Each read
 * computes its element again instead, so that the array is no longer needed. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

/* Each read gets a copy of the code. */
enum { MAX_READS = 8 };

typedef struct {
    leap_ir *ir;
    const leap_numbering *numbering;
    leap_node *array;
    int axis;
    int inner_axis; /* along which a row's elements can be computed singly too, or -1 */
    int n_producers, n_reads;
    leap_node **producers, **reads;
} recomputation;

/* Whether the statement could be, or be part of, a row loop if the array were gone. */
static bool only_writes(const leap_loop_deps *deps, const leap_node *array)
{
    return !(deps->effects & LEAP_EFFECT_PRINTS) && leap_only_writes(deps, array);
}

/* Whether any iteration can be repeated later, alone and cheaply, to give its part of the array. */
static bool is_producer(const recomputation *r, leap_node *loop, int axis)
{
    if (loop->op != LEAP_OP_FOR || !leap_same_count(loop->args[0], r->array->args[axis]))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(r->ir, loop);
    if (!only_writes(deps, r->array) || !(leap_dep_of(deps, r->array)->index_axes >> axis & 1))
        return false;
    for (const leap_dep *dep = deps->outer; dep; dep = dep->next)
        if (dep->kind == LEAP_DEP_READ_ONLY && !leap_is_final_at(r->numbering, dep->memory, loop))
            return false;
    LEAP_EACH_WITHIN (node, loop)
        if (node->op == LEAP_OP_CALL)
            return false;
    return true;
}

static bool has_loop(leap_node *statement)
{
    LEAP_EACH_WITHIN (node, statement)
        if (leap_ir_is_loop(node))
            return true;
    return false;
}

/* Whether all the loops that fill a row are producers themselves, along that other axis. */
static bool has_inner_producers(const recomputation *r, int axis)
{
    for (int i = 0; i < r->n_producers; i++)
        for (leap_node *inner = r->producers[i]->body->first; inner; inner = inner->next)
            if (leap_ir_uses(inner, r->array)
                    ? !leap_ir_writes(inner, r->array) || !is_producer(r, inner, axis)
                    : has_loop(inner))
                return false;
    return true;
}

static bool reads_longer_data(const leap_ir *ir, leap_node *region, leap_extent extent)
{
    LEAP_EACH_WITHIN (node, region)
        for (int d = 0; leap_is_data_load(ir, node) && d < node->args[0]->n_args; d++)
            if (leap_extent_exceeds(ir, leap_extent_of_size(ir, node->args[0]->args[d]), 1, extent))
                return true;
    return false;
}

/* Whether the read may run more often than the producers do, as that of a group's effect does in
 * a loop over observations. Computing the element each time would then multiply the work. */
static bool is_repeated(const recomputation *r, const leap_node *read)
{
    leap_ir *ir = r->ir;
    leap_extent n_parts = leap_extent_of_size(ir, r->array->args[r->axis]);
    if (r->inner_axis >= 0)
        n_parts =
            leap_extent_times(ir, n_parts, leap_extent_of_size(ir, r->array->args[r->inner_axis]));
    leap_node *ragged = NULL;
    leap_extent n_runs = leap_extent_of_size(ir, leap_ir_int(ir, 1));
    for (leap_node *at = read->parent->owner; at != ir->density; at = at->parent->owner) {
        if (!leap_ir_is_loop(at))
            continue;
        const leap_extent count = leap_extent_of_size(ir, at->args[0]);
        if (count.formula)
            n_runs = leap_extent_times(ir, n_runs, count);
        else
            ragged = at;
    }
    if (!ragged)
        return leap_extent_exceeds(ir, n_runs, 1, n_parts);
    /* Groups of unknown sizes are taken to share out the data that they read. */
    return !leap_extent_exceeds(ir, n_parts, 1, n_runs) || reads_longer_data(ir, ragged, n_parts);
}

static bool find_producers_and_reads(recomputation *r)
{
    bool reads_data = false;
    for (leap_node *top = r->array->next; top; top = top->next) {
        if (leap_ir_writes(top, r->array)) {
            if (r->n_reads > 0 || !is_producer(r, top, r->axis))
                return false;
            reads_data |= leap_loops_over_data(r->ir, top);
            LEAP_APPEND(r->ir->arena, r->producers, r->n_producers, top);
            continue;
        }
        LEAP_EACH_WITHIN (node, top) {
            if (leap_ir_read_memory(node) != r->array)
                continue;
            if (r->n_reads == MAX_READS || !only_writes(leap_find_loop_deps(r->ir, top), NULL))
                return false;
            LEAP_APPEND(r->ir->arena, r->reads, r->n_reads, node);
        }
    }
    return reads_data && r->n_reads > 0;
}

/* Copies the producers' bodies before the read, to fill just the row that it asks for, or just
 * the element. Their terms of the target and their rejections stay in the producers. */
static void recompute(const recomputation *r, leap_node *read)
{
    leap_ir *ir = r->ir;
    leap_builder b = leap_builder_before(ir, read);
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_node *row = leap_map_put(copies, r->array, leap_ir_add_like(&b, r->array, r->array->args));
    leap_ir_drop_arg(row, r->axis);
    for (int i = 0; i < r->n_producers; i++) {
        leap_map_put(copies, r->producers[i], read->args[1 + r->axis]);
        leap_ir_copy_block(&b, r->producers[i]->body, copies);
    }
    read->args[0] = row;
    for (leap_node *node = row, *end = leap_ir_walk(read, NULL); node != end;
         node = leap_ir_walk(node, NULL)) {
        if (leap_ir_is_access(node) && node->args[0] == row)
            leap_ir_drop_arg(node, 1 + r->axis);
        if (leap_ir_written_memory(node) == ir->target ||
            leap_own_effects(ir, node) == LEAP_EFFECT_REJECTS)
            leap_ir_remove(node);
    }
    if (r->inner_axis < 0)
        return;
    recomputation inner = {.ir = ir,
                           .array = row,
                           .axis = r->inner_axis - (r->inner_axis > r->axis),
                           .inner_axis = -1};
    for (leap_node *copy = row->next; copy != read; copy = copy->next)
        if (leap_ir_writes(copy, row))
            LEAP_APPEND(ir->arena, inner.producers, inner.n_producers, copy);
    recompute(&inner, read);
    for (int i = 0; i < inner.n_producers; i++)
        leap_ir_remove(inner.producers[i]);
}

static bool recompute_along(leap_ir *ir, const leap_numbering *numbering, leap_node *array,
                            int axis)
{
    recomputation r = {.ir = ir, .numbering = numbering, .array = array, .axis = axis};
    if (array->storage != LEAP_STORAGE_LOCAL || leap_is_short(array->args[axis]) ||
        !leap_extent_of_size(ir, array->args[axis]).formula || !find_producers_and_reads(&r))
        return false;
    r.inner_axis = array->n_args - 1;
    while (r.inner_axis >= 0 && (r.inner_axis == axis || !has_inner_producers(&r, r.inner_axis)))
        r.inner_axis--;
    for (int i = 0; i < r.n_reads; i++)
        if (r.reads[i]->is_speculative || is_repeated(&r, r.reads[i]))
            return false;
    for (int i = 0; i < r.n_reads; i++)
        recompute(&r, r.reads[i]);
    return true;
}

bool leap_rematerialize(leap_ir *ir)
{
    const leap_numbering numbering = leap_ir_number(ir);
    for (leap_node *top = ir->density->body->last; top; top = top->previous)
        for (int d = 0; leap_ir_is_array(top) && d < top->n_args; d++)
            if (recompute_along(ir, &numbering, top, d))
                return true;
    return false;
}
