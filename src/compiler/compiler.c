#include "compiler/compiler.h"
#include "compiler/analysis/footprint.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/autodiff/differentiate.h"
#include "compiler/opt/opt.h"
#include "compiler/schedule/schedule.h"
#include "compiler/shard/shard.h"

#include "compiler/lower/lower.h"

static const struct {
    const char *name;
    void (*run)(leap_ir *ir);
    bool only_optimises;
} passes[] = {
    {"lower", leap_lower, false},
    {"key random numbers", leap_key_random, false},
    {"number effects", leap_number_effects, false},
    {"simplify", leap_simplify, false},
    {"split target", leap_split_target, true},
    {"record carried data", leap_record_carried_data, true}, /* so that its checks can be divided */
    {"stage checks", leap_stage_checks, false},
    {"fuse", leap_fuse, true},
    {"record carried data", leap_record_carried_data, true},
    {"recompute", leap_recompute, true},
    {"align loops", leap_align_loops, true},
    {"hoist", leap_hoist, true},
    {"drop derivatives of data", leap_drop_derivatives_of_data, false},
    {"stage", leap_stage, true},
    {"put rows outermost", leap_put_rows_outermost, true},
    {"find rows", leap_find_rows, false},
    {"partition", leap_partition, false},
    {"find products", leap_find_products, true},
    {"differentiate", leap_differentiate, false},
    {"hoist", leap_hoist, true},
    {"multiply logs", leap_multiply_logs, true},
    {"find dependence", leap_find_uniformity, false},
    {"schedule", leap_schedule, false},
};

static bool lacks_rows(const leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->density)
        if (node->needs_rows && !node->is_row_loop)
            return true;
    return false;
}

/* Whether a loop becomes a row loop shows only in the partition. If one that relied on it does not,
 * the passes start again. */
static leap_ir *run_passes(leap_ir start)
{
    leap_ir *ir = LEAP_NEW(start.arena, leap_ir, 1);
    *ir = start;
    for (size_t i = 0; i < LEAP_COUNT(passes); i++) {
        if (ir->plan->is_unoptimised && passes[i].only_optimises)
            continue;
        passes[i].run(ir);
        leap_ir_verify(ir, passes[i].name);
        if (passes[i].run == leap_find_rows && lacks_rows(ir)) {
            start.keeps_barriers = true;
            return run_passes(start);
        }
        if (ir->collapse_choices && passes[i].run == leap_partition)
            break;
    }
    return ir;
}

leap_ir *leap_compile(leap_arena *arena, const leap_ast *ast, const leap_plan *plan)
{
    return run_passes((leap_ir){.arena = arena, .ast = ast, .plan = plan});
}

void leap_plan_choose_collapses(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                                const leap_data_view *view)
{
    run_passes((leap_ir){.arena = arena,
                         .ast = ast,
                         .plan = plan,
                         .collapse_choices = &plan->collapse_choices,
                         .view = view});
}
