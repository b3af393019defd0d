/* Finds the row loops. A row loop is a loop at the top of the density that runs over data and only
 * adds to the target. */
#include "compiler/analysis/uniformity.h"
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

/* Why the statement cannot be a row loop, or NULL. */
static const char *find_obstacle_to_rows(const leap_ir *ir, leap_node *statement)
{
    if (ir->plan->is_unoptimised)
        return "optimisation is off";
    if (statement->op != LEAP_OP_FOR)
        return statement->op == LEAP_OP_IF ? "it is under a branch" : "it is a while loop";
    if (leap_ir_within(statement->args[0], ir->density))
        return "its length depends on a parameter";
    LEAP_EACH_WITHIN (node, statement) {
        const leap_node *read = leap_ir_read_memory(node), *written = leap_ir_written_memory(node);
        const unsigned effects = leap_own_effects(ir, node);
        if (effects & LEAP_EFFECT_PRINTS)
            return leap_arena_format(ir->arena, "line %d prints", node->span.line);
        if (effects & LEAP_EFFECT_STOPS && ir->plan->for_gpu)
            return leap_arena_format(ir->arena,
                                     "line %d can end the run, so a GPU takes the rows in order",
                                     node->span.line);
        if (written && written != ir->target && !leap_ir_within(written, statement))
            return leap_arena_format(
                ir->arena, "line %d writes %s, which another iteration or statement reads",
                node->span.line, written->name);
        if (read && !leap_ir_within(read, statement) && !leap_ir_is_final_at(read, statement))
            return leap_arena_format(ir->arena, "line %d reads %s, which changes later",
                                     node->span.line, read->name);
    }
    const leap_node *later = find_protected(ir, statement);
    return later ? leap_arena_format(ir->arena, "its checks must come before line %d",
                                     later->span.line)
                 : NULL;
}

static bool reads_longest(const leap_ir *ir, leap_node *statement)
{
    LEAP_EACH_WITHIN (node, statement)
        for (int d = 0; leap_is_data_load(ir, node) && d < node->args[0]->n_args; d++)
            if (leap_is_longest(ir, node->args[0]->args[d]))
                return true;
    return false;
}

void leap_find_rows(leap_ir *ir)
{
    leap_find_uniformity(ir);
    leap_ir_number(ir);
    leap_node **loops = NULL;
    int n_loops = 0;
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        if (!leap_loops_over_data(ir, top))
            continue;
        const char *reason = find_obstacle_to_rows(ir, top);
        top->is_row_loop = top->is_divided = !reason;
        if (reason && !ir->whole_loop.text && reads_longest(ir, top))
            ir->whole_loop = (leap_note){top->span, reason};
        if (reason)
            leap_add_note(
                ir, top->span,
                leap_arena_format(ir->arena, "loop that every shard runs whole: %s", reason));
        else
            LEAP_APPEND(ir->arena, loops, n_loops, top);
    }
    leap_find_uniformity(ir);
    for (int i = 0; i < n_loops; i++) {
        leap_builder end = leap_builder_inside(ir, ir->density->body);
        leap_ir_move(&end, loops[i]);
    }
}
