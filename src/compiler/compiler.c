/* The table of passes, and the driver that runs it. */
#include "compiler/compiler.h"

#include <assert.h>
#include <string.h>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/footprint.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/autodiff/differentiate.h"
#include "compiler/collapse/collapse.h"
#include "compiler/lower/lower.h"
#include "compiler/opt/opt.h"
#include "compiler/schedule/cuda_draws.h"
#include "compiler/schedule/cuda_threads.h"
#include "compiler/schedule/schedule.h"

enum {
    PROGRAM = 1,   /* runs on the program's IR */
    CALLEES = 2,   /* runs on the IR of each function that is not inlined */
    OPTIMISES = 4, /* is skipped if the plan is unoptimised */
    FOR_GPU = 8,   /* is skipped unless the plan is for a GPU */
    REPEATS = 16,  /* a rewrite that runs until it changes nothing */
};

/* A pass has either `run` or `rewrite`. A rewrite returns whether it made a change that other
 * passes can exploit, and those that `then` names run next if so. Any pass may also tidy up with
 * leap_simplify or leap_dce, and recompute the analyses that it needs. It runs no other pass. */
typedef struct {
    const char *name;
    unsigned flags;
    void (*run)(leap_ir *ir);
    bool (*rewrite)(leap_ir *ir);
    const char *then[3];
} pass;

static const pass passes[] = {
    /* From the typed tree to IR in the program's own order. */
    {"lower", PROGRAM, .run = leap_lower},
    {"simplify-callees", CALLEES, .run = leap_simplify},
    {"mark-printing-calls", PROGRAM, .run = leap_mark_printing_calls},
    {"key-random", PROGRAM, .run = leap_key_random},
    {"number-effects", PROGRAM, .run = leap_number_effects},
    {"simplify-values", PROGRAM | OPTIMISES, .run = leap_simplify_values},

    /* Gather each row's work into one iteration that depends on no other. */
    {"privatize", PROGRAM | CALLEES | OPTIMISES, .rewrite = leap_privatize},
    {"simplify", PROGRAM | CALLEES, .run = leap_simplify},
    {"split-target", PROGRAM | OPTIMISES, .run = leap_split_target},
    /* This comes before the checks are staged, so that the staged checks can be sharded too. */
    {"solve-inductions", PROGRAM | OPTIMISES, .run = leap_solve_inductions},
    {"stage-checks", PROGRAM, .run = leap_stage_checks},
    {"fuse", PROGRAM | CALLEES | OPTIMISES | REPEATS, .rewrite = leap_fuse,
     .then = {"simplify", "split-target"}},
    {"solve-inductions-again", PROGRAM | OPTIMISES, .run = leap_solve_inductions},
    {"rematerialize", PROGRAM | OPTIMISES | REPEATS, .rewrite = leap_rematerialize,
     .then = {"simplify", "split-target", "fuse"}},
    {"align-loops", PROGRAM | OPTIMISES, .rewrite = leap_align_loops,
     .then = {"fuse", "rematerialize"}},
    {"licm", PROGRAM | CALLEES | OPTIMISES, .run = leap_licm},
    /* Hoisting shares equal indices between inner loops, which can show that more is private. */
    {"privatize-again", PROGRAM | OPTIMISES, .rewrite = leap_privatize,
     .then = {"simplify", "split-target", "licm"}},
    {"drop-derivatives-of-data", PROGRAM, .run = leap_drop_derivatives_of_data},
    {"stage", PROGRAM | OPTIMISES, .run = leap_stage},
    {"stage-draw-sizes", PROGRAM | OPTIMISES, .run = leap_stage_draw_sizes},
    {"interchange", PROGRAM | OPTIMISES | REPEATS, .rewrite = leap_interchange, .then = {"licm"}},
    {"make-scans", PROGRAM | OPTIMISES | REPEATS, .rewrite = leap_make_scans,
     .then = {"simplify", "fuse", "licm"}},
    {"merge-copies", PROGRAM | OPTIMISES, .run = leap_merge_copies},
    {"unflatten-loops", PROGRAM | OPTIMISES, .run = leap_unflatten_loops},

    /* Find the row loops, and lay out the data that they read among shards and lanes. */
    {"find-row-loops", PROGRAM, .run = leap_find_row_loops},
    {"choose-batch-width", PROGRAM, .run = leap_choose_batch_width},
    {"choose-lanes", PROGRAM, .run = leap_choose_lanes},
    {"divide-density", PROGRAM | OPTIMISES, .run = leap_divide_density},
    {"note-whole-loops", PROGRAM, .run = leap_note_whole_loops},
    {"choose-shards", PROGRAM | OPTIMISES, .run = leap_choose_shards},
    {"narrow-storage", PROGRAM | OPTIMISES, .run = leap_narrow_storage},
    {"localize", PROGRAM | OPTIMISES, .run = leap_localize},
    {"collapse", PROGRAM | OPTIMISES, .run = leap_collapse},
    {"make-columns", PROGRAM | OPTIMISES, .run = leap_make_columns},
    {"make-halos", PROGRAM | OPTIMISES, .run = leap_make_halos},
    {"simplify-shards", PROGRAM | OPTIMISES, .run = leap_simplify},
    {"reuse-storage", PROGRAM | OPTIMISES, .run = leap_reuse_storage},
    {"move-rows", PROGRAM | OPTIMISES, .run = leap_move_rows},
    {"make-borders", PROGRAM | OPTIMISES, .run = leap_make_borders},
    {"lay-out-position", PROGRAM | OPTIMISES, .run = leap_lay_out_position},
    {"bypass-collapsed", PROGRAM | OPTIMISES, .run = leap_bypass_collapsed},
    {"regroup-rows", PROGRAM | OPTIMISES, .run = leap_regroup_rows},

    /* Add the gradient, and prepare for the emitters. */
    {"use-gemm", PROGRAM | CALLEES | OPTIMISES, .run = leap_use_gemm},
    {"differentiate", PROGRAM | CALLEES, .run = leap_differentiate},
    {"licm-gradient", PROGRAM | OPTIMISES, .run = leap_licm},
    {"multiply-logs", PROGRAM | OPTIMISES, .run = leap_multiply_logs},
    {"count-messages", PROGRAM, .run = leap_count_messages},
    {"find-uniformity", PROGRAM | CALLEES, .run = leap_find_uniformity},
    {"choose-given-rows", PROGRAM, .run = leap_choose_given_rows},
    {"schedule-threads", PROGRAM | FOR_GPU, .run = leap_schedule_threads},
    {"choose-draw-kernels", PROGRAM | FOR_GPU, .run = leap_choose_draw_kernels},
};

static const pass *const last_pass = &passes[LEAP_COUNT(passes) - 1];

/* NULL if no pass has that name. */
static const pass *find_pass(const char *name)
{
    for (const pass *p = passes; p <= last_pass; p++)
        if (strcmp(p->name, name) == 0)
            return p;
    return NULL;
}

static void transform(const pass *p, leap_ir *ir)
{
    assert(p);
    if (p->run) {
        p->run(ir);
        return;
    }
    while (p->rewrite(ir)) {
        for (size_t i = 0; i < LEAP_COUNT(p->then) && p->then[i]; i++)
            transform(find_pass(p->then[i]), ir);
        if (!(p->flags & REPEATS))
            return;
    }
}

static void run_pass(const pass *p, leap_ir *ir)
{
    if ((p->flags & OPTIMISES && ir->plan->is_unoptimised) ||
        (p->flags & FOR_GPU && !ir->plan->for_gpu))
        return;
    if (p->flags & PROGRAM) {
        transform(p, ir);
        leap_ir_verify(ir, p->name);
    }
    for (leap_callee *callee = leap_ir_callees(ir); callee; callee = callee->next) {
        if (p->flags & CALLEES)
            transform(p, &callee->ir);
        leap_ir_verify(&callee->ir, p->name);
    }
}

/* Whether a loop's effects were reordered on the promise that it would become a row loop, and it
 * did not. */
static bool lacks_rows(const leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->density)
        if (node->needs_rows && !node->is_row_loop)
            return true;
    return false;
}

/* Runs the table up to and including `last`, on a copy of an IR that is still empty.
 *
 * Fusion and interchange bet that certain loops will become row loops, which only "find-row-loops"
 * can confirm. If a bet is lost, the table starts again with such bets forbidden. */
static leap_ir *run_passes(leap_ir empty, const pass *last)
{
    leap_ir *ir = LEAP_NEW(empty.arena, leap_ir, 1);
    *ir = empty;
    const pass *const confirms = find_pass("find-row-loops");
    const pass *next = passes;
    while (next <= last && next <= confirms)
        run_pass(next++, ir);
    if (last >= confirms && lacks_rows(ir)) {
        empty.keeps_barriers = true;
        return run_passes(empty, last);
    }
    while (next <= last)
        run_pass(next++, ir);
    return ir;
}

leap_ir *leap_compile(leap_arena *arena, const leap_ast *ast, const leap_plan *plan)
{
    return run_passes((leap_ir){.arena = arena, .ast = ast, .plan = plan}, last_pass);
}

leap_ir *leap_compile_through(leap_arena *arena, const leap_ast *ast, const leap_plan *plan,
                              const char *pass_name)
{
    const pass *last = find_pass(pass_name);
    if (!last) {
        const char *names = passes->name;
        for (const pass *p = passes + 1; p <= last_pass; p++)
            names = leap_arena_format(arena, "%s, %s", names, p->name);
        leap_arena_abandon(arena, LEAP_BAD_INPUT,
                           "there is no pass \"%.60s\". In their order, the passes are: %s",
                           pass_name, names);
    }
    leap_ir *ir = run_passes((leap_ir){.arena = arena, .ast = ast, .plan = plan}, last);
    /* The printer shows each value's uniformity, which most passes leave out of date. */
    run_pass(find_pass("find-uniformity"), ir);
    return ir;
}

/* Tries the plan with local parameters, and keeps them if there are enough. Returns the IR if so.
 */
static leap_ir *try_local_parameters(leap_plan *plan, leap_ir empty, const pass *last)
{
    const leap_data_view *view = empty.trial->view;
    const double least = (double)plan->min_local_parameters;
    if (least <= 0)
        return NULL;
    /* A size from the transformed data is known only once its store is forwarded. */
    const double n_all =
        leap_count_parameters(run_passes(empty, find_pass("simplify-values")), view).all;
    plan->library = empty.trial->library;
    plan->has_local_parameters = n_all >= least;
    leap_ir *ir = plan->has_local_parameters ? run_passes(empty, last) : NULL;
    plan->has_local_parameters = ir && leap_count_parameters(ir, view).local >= least;
    if (plan->has_local_parameters)
        return ir;
    *empty.trial = (leap_trial){.view = view};
    return NULL;
}

void leap_plan_complete(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                        const leap_data_view *view, bool may_collapse)
{
    leap_trial trial = {.view = view};
    const leap_ir empty = {.arena = arena, .ast = ast, .plan = plan, .trial = &trial};
    const pass *const last = find_pass("collapse") - 1;
    leap_ir *ir = try_local_parameters(plan, empty, last);
    ir = ir ? ir : run_passes(empty, last);
    plan->comparisons = trial.comparisons;
    plan->library = trial.library;
    plan->repeated_loop = trial.repeated_loop;
    plan->solver_work = leap_count_solver_work(ir, leap_evaluate_setup(ir, view));
    if (may_collapse)
        plan->collapse_choices = leap_choose_collapses(ir, view);
}
