/* Lowers the statements that add to the log density, and provides for target(). */
#include "compiler/lower/lower_impl.h"

void leap_add_to_target(leap_lowering *l, const leap_value *term)
{
    leap_node *total = leap_value_real(l, term);
    if (!l->target)
        return;
    leap_ir_write(&l->b, LEAP_OP_ADD_TO, l->target, NULL, total);
    if (!l->ir->plan->checks_terms)
        return;
    leap_node *is_finite = leap_ir_binary(&l->b, LEAP_OP_EQUAL, leap_ir_real(l->ir, 0),
                                          leap_ir_binary(&l->b, LEAP_OP_SUBTRACT, total, total));
    leap_add_check(l, is_finite, LEAP_FAILURE_REJECT,
                   (leap_format){"this adds %v to the log density", 1, &total});
}

void leap_lower_tilde(leap_lowering *l, const leap_stmt *stmt)
{
    leap_call call = leap_lower_arguments(l, stmt->value, 0);
    leap_add_to_target(l, leap_lower_density(l, stmt->value->function, &call, true));
    leap_lower_truncation(l, stmt, &call);
}

void leap_lower_increment(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value *term = leap_lower_sum(l, stmt->value);
    if (stmt->kind == LEAP_STMT_JACOBIAN && l->ir->plan->without_jacobian)
        return;
    leap_add_to_target(l, term);
    /* While CmdStan writes a draw, target() counts only the terms of `target +=`. */
    if (!l->target && stmt->kind == LEAP_STMT_TARGET)
        leap_ir_write(&l->b, LEAP_OP_ADD_TO, l->running_total, NULL, leap_value_real(l, term));
}

void leap_feed_running_total(leap_lowering *l)
{
    const leap_node *last_reader = NULL;
    for (leap_node *top = l->running_total; top; top = top->next)
        LEAP_EACH_WITHIN (node, top)
            if (leap_ir_read_memory(node) == l->running_total)
                last_reader = top;
    for (leap_node *top = l->running_total; last_reader && top != last_reader->next;
         top = top->next) {
        LEAP_EACH_WITHIN (node, top) {
            if (leap_ir_written_memory(node) != l->target)
                continue;
            leap_builder b = leap_builder_before(l->ir, node);
            leap_ir_write(&b, LEAP_OP_ADD_TO, l->running_total, NULL, node->args[1]);
        }
    }
}
