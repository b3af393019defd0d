/* Finds the row loops. A row loop is a loop at the top of the density that runs over data and only
 * adds to the target. */
#include <math.h>

#include "compiler/analysis/extent.h"
#include "compiler/analysis/linear.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/describe.h"
#include "compiler/ir/numbering.h"
#include "compiler/shard/shard.h"

/* Row loops run last, which is too late for a failure that protects a later statement. */
static const leap_node *find_protected(const leap_ir *ir, leap_node *loop)
{
    const bool can_fail = leap_effects(ir, loop) & LEAP_EFFECTS_FAIL;
    const leap_node *found = NULL;
    for (leap_node *later = loop->next; can_fail && later && !found; later = later->next)
        found = leap_find_effect(ir, later, LEAP_EFFECTS_BARRIER);
    return found;
}

/* How a memory that the loop writes ties its iterations to each other, or to the code around. */
static const char *describe_write(const leap_ir *ir, const leap_dep *dep)
{
    const leap_node *use = dep->culprit ? dep->culprit : dep->first_write;
    const char *verb = "writes", *why = "which another statement uses";
    if (dep->kind == LEAP_DEP_SCAN || (dep->culprit && use->op != LEAP_OP_STORE)) {
        verb = "uses";
        why = "which an earlier iteration may have set";
    } else if (dep->kind == LEAP_DEP_PRIVATE) {
        why = "which is too long to give each iteration its own";
    } else if (dep->kind >= LEAP_DEP_LAST_VALUE) {
        why = "which is read after the loop";
    }
    return leap_arena_format(ir->arena, "%s %s %s, %s", leap_describe_line(ir, use->span), verb,
                             leap_describe_memory(ir, dep->memory, use), why);
}

/* Why the statement cannot be a row loop, or NULL. */
static const char *find_obstacle_to_rows(const leap_numbering *numbering, const leap_ir *ir,
                                         leap_node *statement)
{
    if (ir->plan->is_unoptimised)
        return "optimisation is off";
    if (statement->op != LEAP_OP_FOR)
        return statement->op == LEAP_OP_IF ? "it is under a branch" : "it is a while loop";
    if (leap_ir_within(statement->args[0], ir->density))
        return "its length depends on a parameter";
    const leap_loop_deps *deps = leap_find_loop_deps(ir, statement);
    const leap_node *print = leap_first_effect(ir, deps, LEAP_EFFECT_PRINTS);
    if (print)
        return leap_arena_format(ir->arena, "%s prints", leap_describe_line(ir, print->span));
    const leap_node *stop = leap_first_effect(ir, deps, LEAP_EFFECT_STOPS);
    if (stop && ir->plan->for_gpu)
        return leap_arena_format(ir->arena, "%s can end the run, so a GPU takes the rows in order",
                                 leap_describe_line(ir, stop->span));
    const leap_dep *worst = NULL;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->memory != ir->target && (!worst || dep->kind > worst->kind))
            worst = dep;
    if (worst)
        return describe_write(ir, worst);
    for (const leap_dep *dep = deps->outer; dep; dep = dep->next)
        if (dep->kind == LEAP_DEP_READ_ONLY && !leap_is_final_at(numbering, dep->memory, statement))
            return leap_arena_format(ir->arena, "%s reads %s, which changes later",
                                     leap_describe_line(ir, dep->first_read->span),
                                     leap_describe_memory(ir, dep->memory, dep->first_read));
    const leap_node *later = find_protected(ir, statement);
    return later ? leap_arena_format(ir->arena, "its checks must come before %s",
                                     leap_describe_line(ir, later->span))
                 : NULL;
}

/* The size of the greatest array of data that the statement reads. Short arrays count as 0, and
 * those whose size is not known as `unknown`. */
static double measure_data(const leap_ir *ir, leap_node *statement, double unknown)
{
    double most = 0;
    LEAP_EACH_WITHIN (node, statement) {
        if (!leap_is_data_load(ir, node))
            continue;
        const leap_extent extent = leap_extent_of_array(ir, node->args[0]);
        if (!leap_extent_is_short(extent))
            most = fmax(most, extent.formula ? extent.value : unknown);
    }
    return most;
}

/* Whether the load keeps to one index of a long axis throughout the statement, or has none. */
static bool keeps_to_one_row(const leap_ir *ir, const leap_node *load, const leap_node *statement)
{
    bool has_long_axis = false;
    for (int d = 0; d < load->args[0]->n_args; d++) {
        if (leap_is_short(load->args[0]->args[d]))
            continue;
        if (!leap_linear_is_inside(leap_linear_of(ir->arena, load->args[1 + d]), statement))
            return true;
        has_long_axis = true;
    }
    return !has_long_axis;
}

/* A branch that works on a single row, such as the repeat of a last iteration, is no such loop. */
static bool is_loop_over_data(const leap_ir *ir, leap_node *statement)
{
    if (!leap_loops_over_data(ir, statement))
        return false;
    LEAP_EACH_WITHIN (node, statement)
        if (leap_is_data_load(ir, node) && !keeps_to_one_row(ir, node, statement))
            return true;
    return statement->op != LEAP_OP_IF;
}

/* Whether the statement reads any data outside the divided loops. */
static bool is_repeated(const leap_ir *ir, leap_node *statement)
{
    LEAP_EACH_WITHIN (node, statement)
        if (leap_is_data_load(ir, node) && !leap_divided_around(node))
            return true;
    return false;
}

/* A trial compilation, which alone knows the sizes, also finds the first loop that is worth a
 * warning: its data are at least half as great as any divided loop's. */
void leap_note_whole_loops(leap_ir *ir)
{
    double least = 1;
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        least = top->is_divided ? fmax(least, measure_data(ir, top, 0) / 2) : least;
    const leap_partition *partition = leap_partition_of(ir);
    const char *repeated = NULL;
    for (int i = 0; i < partition->n_obstacles; i++) {
        leap_node *top = partition->obstacles[i].statement;
        const char *reason = partition->obstacles[i].reason;
        const bool is_whole = is_repeated(ir, top);
        leap_add_note(ir, top->span,
                      leap_arena_format(ir->arena, "loop that %s: %s",
                                        is_whole ? "every shard runs whole"
                                                 : "is divided among shards, but not threads",
                                        reason));
        if (is_whole && !repeated && measure_data(ir, top, INFINITY) >= least)
            repeated =
                leap_arena_format(ir->arena, "%s:%d, because %s",
                                  ir->ast->files[top->span.file].path, top->span.line, reason);
    }
    if (ir->trial)
        ir->trial->repeated_loop = repeated;
}

void leap_find_row_loops(leap_ir *ir)
{
    leap_find_uniformity(ir);
    const leap_numbering numbering = leap_ir_number(ir);
    leap_partition *partition = leap_partition_of(ir);
    leap_node_list loops = {0};
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        if (!is_loop_over_data(ir, top))
            continue;
        const char *reason = find_obstacle_to_rows(&numbering, ir, top);
        top->is_row_loop = top->is_divided = !reason;
        if (reason)
            LEAP_APPEND(ir->arena, partition->obstacles, partition->n_obstacles,
                        ((leap_obstacle){top, reason}));
        else
            leap_list_append(ir, &loops, top);
    }
    leap_find_uniformity(ir);
    for (int i = 0; i < loops.count; i++) {
        leap_builder end = leap_builder_inside(ir, ir->density->body);
        leap_ir_move(&end, loops.nodes[i]);
    }
}
