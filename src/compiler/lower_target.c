/* The log density: the statements that add to it, truncation, and target(). */
#include <string.h>

#include "compiler/lower.h"

static void add_to_target(leap_lowering *l, const leap_value *term)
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
                   (leap_text){"this adds %v to the log density", 1, &total});
}

/* Calls the density's lcdf or lccdf at bound, with its other arguments. */
static const leap_value *tail(leap_lowering *l, const leap_stmt *stmt, const leap_call *density,
                              bool is_upper, const leap_value *bound)
{
    leap_call call = *density;
    call.name = LEAP_FORMAT(l, "%.*s%s", (int)(strlen(call.name) - strlen("lpdf")), call.name,
                            is_upper ? "lccdf" : "lcdf");
    call.args[0] = bound;
    return leap_lower_call(l, is_upper ? stmt->lccdf : stmt->lcdf, &call);
}

static void require_inside(leap_lowering *l, leap_operator op, const leap_value *variate,
                           const leap_value *bound)
{
    if (!bound)
        return;
    leap_nest nest = leap_nest_open(l, variate->rank, variate->dims);
    leap_node *values[] = {leap_value_element(l, variate, nest.index), leap_value_scalar(l, bound)};
    leap_add_check(
        l, leap_value_truth(l, leap_lower_binary(l, op, leap_value_of(l, values[0]), bound)),
        LEAP_FAILURE_REJECT,
        (leap_text){"the variate is %v, which is beyond the truncation at %v", 2, values});
    leap_nest_close(l, &nest);
}

static const leap_value *log_mass(leap_lowering *l, const leap_stmt *stmt, const leap_call *density,
                                  const leap_value *lower, const leap_value *upper)
{
    /* A discrete distribution keeps the mass at its lower bound. */
    if (lower && leap_name_ends(density->name, "_lpmf"))
        lower = leap_lower_binary(l, LEAP_OPERATOR_SUBTRACT, lower,
                                  leap_value_of(l, leap_ir_int(l->ir, 1)));
    if (!lower || !upper)
        return tail(l, stmt, density, lower != NULL, lower ? lower : upper);
    const leap_value *ends[2];
    ends[0] = tail(l, stmt, density, false, upper);
    ends[1] = tail(l, stmt, density, false, lower);
    return leap_lower_call(l, NULL, &(leap_call){"log_diff_exp", 2, ends});
}

/* The mass is taken once for each element of the arguments, or else of the variate. A user's
 * cumulative function that takes the arguments whole has summed over them itself. */
static void truncate(leap_lowering *l, const leap_stmt *stmt, leap_call *density)
{
    const leap_value *lower = stmt->lower ? leap_lower_expr(l, stmt->lower) : NULL;
    const leap_value *upper = stmt->upper ? leap_lower_expr(l, stmt->upper) : NULL;
    const leap_value *shape = density->args[0];
    require_inside(l, LEAP_OPERATOR_GREATER_EQUAL, shape, lower);
    require_inside(l, LEAP_OPERATOR_LESS_EQUAL, shape, upper);
    const leap_function *cumulative = upper ? stmt->lcdf : stmt->lccdf;
    bool takes_whole = false;
    for (int i = 1; i < density->n_args; i++) {
        const leap_value *argument = density->args[i];
        if (argument->rank > 0 && cumulative && leap_type_rank(cumulative->arguments[i].type) > 0)
            takes_whole = true;
        else if (argument->rank > 0 && shape == density->args[0])
            shape = argument;
        else if (argument->rank > 0)
            leap_require_equal(l, shape->dims[0], argument->dims[0],
                               "the arguments' sizes %v and %v must be equal");
    }
    leap_nest nest = leap_nest_open(l, !takes_whole && shape->rank > 0,
                                    shape == density->args[0] && shape->type.array_rank == 0
                                        ? (leap_node *[]){leap_product(l, shape->rank, shape->dims)}
                                        : shape->dims);
    for (int i = 1; i < density->n_args; i++)
        if (!takes_whole && density->args[i]->rank > 0)
            density->args[i] =
                leap_value_settle(l, leap_value_at(l, density->args[i], 1, nest.index));
    add_to_target(
        l, leap_lower_unary(l, LEAP_OPERATOR_NEGATE, log_mass(l, stmt, density, lower, upper)));
    leap_nest_close(l, &nest);
}

void leap_lower_tilde(leap_lowering *l, const leap_stmt *stmt)
{
    leap_call call = leap_lower_arguments(l, stmt->value, 0);
    add_to_target(l, leap_lower_density(l, stmt->value->function, &call, true));
    if (stmt->lower || stmt->upper)
        truncate(l, stmt, &call);
}

void leap_lower_increment(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value *term = leap_lower_sum(l, stmt->value);
    if (stmt->kind == LEAP_STMT_JACOBIAN && l->ir->plan->without_jacobian)
        return;
    add_to_target(l, term);
    /* Where CmdStan writes a draw, target() sees these terms alone. */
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
