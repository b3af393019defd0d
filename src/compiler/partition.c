/* The partition of a program among the shards. */
#include "compiler/collapse/collapse.h"
#include "compiler/compiler.h"
#include "compiler/opt/opt.h"

void leap_partition(leap_ir *ir)
{
    if (ir->plan->is_unoptimised)
        return;
    leap_choose_shards(ir);
    leap_narrow_data(ir);
    leap_confine_to_blocks(ir);
    if (ir->collapse_choices) {
        leap_choose_collapses(ir);
        return;
    }
    const leap_collapsed *collapsed = leap_collapse(ir);
    leap_make_columns(ir);
    leap_make_halos(ir);
    leap_simplify(ir);
    leap_reuse_arrays(ir);
    leap_bypass_collapsed(ir, collapsed);
    leap_regroup_rows(ir);
}
