/* Places each loop of a draw on the host or the GPU, and lists the arguments of the kernels. */
#include "compiler/schedule/cuda_draws.h"

#include "compiler/ir/describe.h"
#include "kernels/model/draws.h"

bool leap_is_shared_sum(const leap_kernel *kernel, const leap_node *array)
{
    return !array->is_sharded && leap_dep_of(kernel->deps, array)->is_reducible;
}

/* Makes the node an argument of the kernel, with an array's sizes, unless the loop defines it. */
static void take(leap_ir *ir, leap_kernel *kernel, leap_node *node)
{
    if (node->op == LEAP_OP_CONSTANT || leap_ir_within(node, kernel->loop))
        return;
    leap_list_include(ir, leap_ir_is_array(node) ? &kernel->arrays : &kernel->scalars, node);
    for (int d = 0; leap_ir_is_array(node) && d < node->n_args; d++)
        take(ir, kernel, node->args[d]);
}

static leap_kernel describe(leap_ir *ir, leap_node *loop)
{
    leap_kernel kernel = {.loop = loop, .deps = leap_find_loop_deps(ir, loop)};
    for (const leap_dep *dep = kernel.deps->shared; dep; dep = dep->next_shared)
        if (dep->memory->n_args == 0)
            take(ir, &kernel, dep->memory);
    kernel.n_totals = kernel.scalars.count;
    LEAP_EACH_WITHIN (node, loop)
        for (int i = 0; i < node->n_args; i++)
            take(ir, &kernel, node->args[i]);
    return kernel;
}

/* By id: whether the node is the setup block's, or can be computed from its scalars alone. */
static const bool *find_fixed(const leap_ir *ir)
{
    bool *is_fixed = LEAP_NEW_BY_ID(ir, bool);
    for (const leap_node *top = ir->setup.first; top; top = top->next)
        is_fixed[top->id] = true;
    LEAP_EACH_WITHIN (node, ir->write) {
        bool is_so = node->op == LEAP_OP_LOAD
                         ? node->n_args == 1
                         : leap_op_describe(node->op)->is_pure && node->op != LEAP_OP_RANDOM;
        for (int i = 0; i < node->n_args; i++)
            is_so &= node->args[i]->op == LEAP_OP_CONSTANT || is_fixed[node->args[i]->id];
        is_fixed[node->id] = is_so;
    }
    return is_fixed;
}

typedef struct {
    leap_ir *ir;
    const bool *is_fixed;
    bool *is_on_device; /* by id: the arrays that a kernel has written so far */
} chooser;

#define TEXT(c, ...) leap_arena_format((c)->ir->arena, __VA_ARGS__)

/* The device's memory is taken before the first draw. */
static bool has_fixed_size(const chooser *c, const leap_node *node)
{
    for (int d = 0; d < node->n_args; d++)
        if (node->args[d]->op != LEAP_OP_CONSTANT && !c->is_fixed[node->args[d]->id])
            return false;
    return true;
}

static const char *find_unsupported(const chooser *c, const leap_node *node)
{
    if (leap_own_effects(c->ir, node) & LEAP_EFFECT_PRINTS)
        return "it prints";
    if (node->op == LEAP_OP_CALL && node->routine == LEAP_ROUTINE_function)
        return TEXT(c, "%s is recursive, so it cannot run on a GPU", node->callee->function->name);
    if (node->op == LEAP_OP_CALL)
        return TEXT(c, "%s calls a routine that cannot run on a GPU",
                    leap_describe_line(c->ir, node->span));
    const leap_node *array = leap_ir_is_access(node) ? node->args[0] : node;
    if (leap_ir_is_array(array) && !has_fixed_size(c, array))
        return TEXT(c, "the size of %s is not known before the draw",
                    leap_describe_memory(c->ir, array, node));
    return NULL;
}

/* What in the loop itself keeps it on the host, or NULL. */
static const char *find_obstacle(const chooser *c, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop) {
        const char *why = find_unsupported(c, node);
        if (why)
            return why;
    }
    if (!loop->is_divided)
        return "the shards do not divide it";
    const leap_kernel kernel = describe(c->ir, loop);
    for (const leap_dep *dep = kernel.deps->shared; dep; dep = dep->next_shared) {
        const leap_node *memory = dep->memory;
        if (memory->is_sharded ? dep->kind != LEAP_DEP_OWNED : !dep->is_reducible)
            return TEXT(c, "its iterations share %s", leap_describe_memory(c->ir, memory, loop));
        if (!memory->is_sharded && memory->has_row_axis)
            return TEXT(c, "every shard adds to all the rows of %s",
                        leap_describe_memory(c->ir, memory, loop));
    }
    if (!has_fixed_size(c, loop))
        return "its length is not known before the draw";
    return kernel.arrays.count + kernel.scalars.count > LEAP_MAX_WORDS
               ? "it uses more values than a kernel can be given"
               : NULL;
}

/* A sharded array that would cross the bus in each iteration of a loop around this one, or NULL. */
static const leap_node *find_round_trip(const chooser *c, leap_node *loop)
{
    leap_node *outer = leap_outermost_loop_around(loop);
    const leap_node *offloaded = NULL;
    LEAP_EACH_WITHIN (node, outer) {
        if (node->is_divided && !find_obstacle(c, node))
            offloaded = node;
        if (!leap_ir_is_access(node) || (offloaded && leap_ir_within(node, offloaded)))
            continue;
        const leap_node *array = node->args[0];
        if (array->is_sharded && !leap_ir_within(array, outer) && leap_ir_writes(outer, array) &&
            leap_ir_uses(loop, array))
            return array;
    }
    return NULL;
}

static bool only_copies(leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop) {
        const bool is_move = node->op == LEAP_OP_LOAD || node->op == LEAP_OP_STORE ||
                             node->op == LEAP_OP_TO_REAL || node->op == LEAP_OP_FOR;
        if (!is_move && !(node->type != LEAP_IR_REAL && leap_ir_is_cheap(node)))
            return false;
    }
    return true;
}

/* Whether the loop only copies from the position or to an output, what the host has already. */
static bool is_host_copy(const chooser *c, leap_node *loop)
{
    bool is_at_edge = false;
    LEAP_EACH_WITHIN (node, loop) {
        if (!leap_ir_is_access(node))
            continue;
        const leap_node *memory = node->args[0];
        if (c->is_on_device[memory->id])
            return false;
        is_at_edge |=
            memory->storage == LEAP_STORAGE_INPUT || memory->storage == LEAP_STORAGE_OUTPUT;
    }
    return is_at_edge && only_copies(loop);
}

/* Why the loop stays on the host, or NULL. Call it for the loops in their order. */
static const char *place(const chooser *c, leap_node *loop)
{
    const char *why = is_host_copy(c, loop) ? "it only copies" : find_obstacle(c, loop);
    const leap_node *array = why ? NULL : find_round_trip(c, loop);
    if (array)
        return TEXT(c, "a loop around it also uses %s on the host",
                    leap_describe_memory(c->ir, array, loop));
    LEAP_EACH_WITHIN (node, loop)
        if (!why && leap_ir_written_memory(node))
            c->is_on_device[node->args[0]->id] = node->args[0]->is_sharded;
    return why;
}

static chooser start(leap_ir *ir)
{
    return (chooser){ir, find_fixed(ir), LEAP_NEW_BY_ID(ir, bool)};
}

void leap_choose_draw_kernels(leap_ir *ir)
{
    const chooser c = start(ir);
    leap_offloading *chosen = LEAP_NEW(ir->arena, leap_offloading, 1);
    LEAP_EACH_WITHIN (loop, ir->write) {
        if (!loop->is_divided || place(&c, loop))
            continue;
        const leap_kernel kernel = describe(ir, loop);
        LEAP_APPEND(ir->arena, chosen->kernels, chosen->n_kernels, kernel);
        for (int i = 0; i < kernel.arrays.count; i++)
            leap_list_include(ir, &chosen->arrays, kernel.arrays.nodes[i]);
    }
    ir->offloading = chosen;
}

/* Whether the loop is divided, or else is the one that steps through an array of rows. */
static bool is_over_rows(leap_node *loop)
{
    bool steps = false;
    LEAP_EACH_WITHIN (node, loop) {
        if (node->is_divided)
            return node == loop;
        const leap_node *array = leap_ir_is_access(node) ? node->args[0] : NULL;
        steps |= array && array->has_row_axis && node->args[1 + array->axis] == loop;
    }
    return steps;
}

int leap_place_draw_loops(leap_ir *ir, leap_placement **placements)
{
    const chooser c = start(ir);
    const leap_node *last = NULL;
    int count = 0;
    LEAP_EACH_WITHIN (loop, ir->write) {
        if (loop->op != LEAP_OP_FOR || (last && leap_ir_within(loop, last)) || !is_over_rows(loop))
            continue;
        last = loop;
        const leap_placement placement = {loop, place(&c, loop)};
        if (!only_copies(loop))
            LEAP_APPEND(ir->arena, *placements, count, placement);
    }
    return count;
}
