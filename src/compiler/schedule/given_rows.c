/* Decides whether a draw can be written for a few rows at a time, as cross-validation asks. */
#include "compiler/schedule/schedule.h"

/* A divided loop reads another iteration's row only through a collective. An array of rows that is
 * not sharded would be computed whole for every few rows. */
static bool can_write_rows_apart(const leap_ir *ir)
{
    if (!ir->plan->is_generate_only || ir->plan->for_gpu)
        return false;
    bool has_output = false;
    LEAP_EACH_WITHIN (node, ir->write) {
        const bool is_output = node->op == LEAP_OP_MEMORY && node->storage == LEAP_STORAGE_OUTPUT;
        const bool is_whole = node->op == LEAP_OP_MEMORY && !node->is_sharded;
        if (leap_ir_is_shard_service(node) || (is_whole && (is_output || node->has_row_axis)))
            return false;
        has_output |= is_output;
    }
    return has_output;
}

void leap_choose_given_rows(leap_ir *ir)
{
    ir->writes_rows_apart = can_write_rows_apart(ir);
}

bool leap_keeps_to_given_rows(const leap_ir *ir, const leap_node *node)
{
    return ir->writes_rows_apart && (node->is_divided || node->is_sharded) &&
           leap_ir_within(node, ir->write);
}
