/* Chooses the thread-parallel and the cooperative loops, and refuses what a GPU cannot run. */
#include "compiler/schedule/cuda_threads.h"

#include "compiler/analysis/loop_deps.h"
#include "kernels/model/pass.h"

/* The threads compute a scan's terms ahead of the body, so no check there may be guarding them. */
static bool can_compute_terms_first(const leap_ir *ir, const leap_dep *scan)
{
    for (const leap_node *node = scan->first_write; node; node = node->previous)
        if (node->body || (node->op == LEAP_OP_CHECK && ir->has_barriers))
            return false;
    return true;
}

static bool is_parallel(const leap_ir *ir, leap_node *loop)
{
    if (loop->op != LEAP_OP_FOR)
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    /* Few iterations repay only the combining of a scalar sum. */
    const bool is_short =
        loop->args[0]->op == LEAP_OP_CONSTANT && loop->args[0]->integer < LEAP_WARP;
    int n_scans = 0;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->kind == LEAP_DEP_OWNED)
            continue;
        const bool is_reduction = dep->kind == LEAP_DEP_REDUCTION;
        const bool is_scan = dep->kind == LEAP_DEP_SCAN && can_compute_terms_first(ir, dep);
        const bool is_scalar_sum =
            is_reduction && dep->op == LEAP_REDUCTION_SUM && dep->memory->n_args == 0;
        if (dep->memory->type != LEAP_IR_REAL ||
            !(is_short ? is_scalar_sum : is_reduction || is_scan))
            return false;
        n_scans += is_scan;
    }
    /* Each thread would stop at its own first failure, which need not be the program's first. */
    return n_scans <= 1 && !(deps->effects & LEAP_EFFECT_STOPS);
}

static bool contains_parallel(const leap_loop_threads *threads, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node != loop && threads[node->id].is_thread_parallel)
            return true;
    return false;
}

/* A value is popped by the thread that pushed it, so a loop and its reverse must run alike. */
static void match_reverses(const leap_ir *ir, leap_loop_threads *threads)
{
    leap_node **pushes = LEAP_NEW_BY_ID(ir, leap_node *);
    LEAP_EACH_WITHIN (node, ir->density) {
        if (node->op == LEAP_OP_PUSH)
            pushes[node->args[0]->id] = node;
        if (node->op != LEAP_OP_POP)
            continue;
        leap_node *forward = pushes[node->args[0]->id]->parent->owner,
                  *backward = node->parent->owner;
        for (; forward != backward;
             forward = forward->parent->owner, backward = backward->parent->owner) {
            leap_loop_threads *both = &threads[forward->id];
            both->is_thread_parallel &= threads[backward->id].is_thread_parallel;
            both->is_cooperative |= threads[backward->id].is_cooperative;
            threads[backward->id] = *both;
        }
    }
}

static void refuse_host_work(const leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->density) {
        if (node->op == LEAP_OP_PRINT)
            leap_ir_refuse(ir, node->span,
                           "a print outside generated quantities and transformed "
                           "data cannot run on a GPU");
        if (node->op == LEAP_OP_CALL)
            leap_ir_refuse(ir, node->span, "%s%s cannot run on a GPU", node->name,
                           node->routine == LEAP_ROUTINE_function ? " is recursive, so it" : "");
    }
}

void leap_schedule_threads(leap_ir *ir)
{
    refuse_host_work(ir);
    leap_loop_threads *threads = LEAP_NEW_BY_ID(ir, leap_loop_threads);
    LEAP_EACH_WITHIN (node, ir->density)
        threads[node->id].is_thread_parallel = is_parallel(ir, node);
    match_reverses(ir, threads);
    LEAP_EACH_WITHIN (node, ir->density)
        threads[node->id].is_cooperative =
            leap_ir_is_loop(node) && contains_parallel(threads, node);
    match_reverses(ir, threads);
    ir->loop_threads = threads;
}
