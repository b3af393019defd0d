/* Chooses how many chains one call of the density evaluates together. */
#include "compiler/analysis/uniformity.h"
#include "compiler/schedule/schedule.h"

/* The scalars that a GPU thread may hold. Each takes four of a thread's 255 registers, with its
 * adjoint. */
enum { MAX_THREAD_SCALARS = 28 };

/* The chains of a batch share their control flow and their indices. One that is
 * rejected runs on with the others, so it must meet no barrier. */
static const leap_node *find_obstacle_to_batches(const leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->density)
        if (leap_own_effects(ir, node) & LEAP_EFFECTS_BARRIER ||
            leap_control_depends_on(node, LEAP_BY_CHAIN))
            return node;
    return NULL;
}

/* How many numbers from outside the loop a thread holds for each chain, most with an adjoint. */
static int count_chain_scalars(const leap_ir *ir, leap_node *loop)
{
    int count = 0;
    leap_node_map *counted = leap_map_create(ir->arena);
    LEAP_EACH_WITHIN (node, loop) {
        for (int i = 0; i < node->n_args && node->op != LEAP_OP_CHECK; i++) {
            const leap_node *arg = node->args[i];
            if (arg->parent != loop->parent || arg->type != LEAP_IR_REAL ||
                leap_map_has(counted, arg) || !(arg->varies & LEAP_BY_CHAIN))
                continue;
            leap_map_put(counted, arg, NULL);
            count++;
        }
    }
    return count;
}

/* A GPU thread that takes too many chains runs out of registers. */
static void fit_registers(leap_ir *ir)
{
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop))
        while (ir->batch_width > 1 &&
               ir->batch_width * count_chain_scalars(ir, loop) > MAX_THREAD_SCALARS)
            ir->batch_width /= 2;
}

void leap_choose_batch_width(leap_ir *ir)
{
    const leap_node *obstacle = find_obstacle_to_batches(ir);
    ir->has_barriers = obstacle != NULL;
    ir->batch_width = obstacle ? 1 : ir->plan->batch_width;
    if (ir->plan->for_gpu)
        fit_registers(ir);
    if (obstacle && ir->plan->batch_width > 1)
        leap_add_note(
            ir, obstacle->span,
            leap_arena_format(
                ir->arena, "chains are evaluated one at a time, as %s here",
                leap_ir_runs_program(obstacle)
                    ? "a solver or a recursive function runs"
                    : "the parameters decide an index, a size, a loop, a print or a fatal error"));
}
