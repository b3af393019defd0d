/* Truncation. The mass between two bounds is a difference of the distribution function, as in Stan,
 * unless that has lost its digits. Then it is a difference of the complement, in the upper tail, or
 * a quadrature of the density, over a narrow interval. The arithmetic and the choice are in
 * library/truncation.stan; here are the calls of the distribution's own functions. */
#include <math.h>
#include <string.h>

#include "compiler/lower/lower_impl.h"

typedef struct {
    leap_lowering *l;
    const leap_stmt *stmt;
    const leap_call *density; /* its arguments are those of one element */
    bool is_discrete;
    const leap_value *lower, *upper; /* either may be NULL */
} truncation;

/* The logs of the two tails whose difference is the mass. */
typedef struct {
    const leap_value *outer, *inner;
} tails;

static const leap_value *new_slot(leap_lowering *l, const leap_value *value)
{
    const leap_value *slot =
        leap_value_allocate(l, leap_plain_type(LEAP_TYPE_REAL), NULL, "log_mass", true);
    leap_value_store(l, slot, NULL, leap_value_real(l, value));
    return slot;
}

static bool is_in_while(const leap_node *node, const leap_node *region)
{
    while (node != region && node->op != LEAP_OP_WHILE)
        node = node->parent->owner;
    return node->op == LEAP_OP_WHILE;
}

/* Makes the statement's checks pass whenever the condition holds. Guards of memory are left alone,
 * and so are checks in a while loop, which may be all that ends it. */
static void waive_checks(leap_ir *ir, leap_node *statement, leap_node *condition)
{
    LEAP_EACH_WITHIN (node, statement) {
        if (node->op != LEAP_OP_CHECK || node->kind == LEAP_FAILURE_GUARD ||
            is_in_while(node, statement))
            continue;
        leap_builder b = leap_builder_before(ir, node);
        node->args[0] = leap_ir_binary(&b, LEAP_OP_OR, condition, node->args[0]);
    }
}

static const char *name_with(const truncation *t, const char *suffix)
{
    const char *name = t->density->name;
    return LEAP_FORMAT(t->l, "%.*s%s", (int)(strlen(name) - strlen("lpdf")), name, suffix);
}

/* Calls the distribution's function with this suffix at x. Where the result gets no weight, an
 * infinite slope must not make the gradient NaN. The library's slopes are finite within a
 * function's domain, but is_waived allows x to be outside. */
static const leap_value *call_at(const truncation *t, leap_overload overload, const char *suffix,
                                 const leap_value *x, leap_node *is_waived)
{
    leap_lowering *l = t->l;
    leap_call call = *t->density;
    call.name = name_with(t, suffix);
    call.args[0] = x;
    leap_node *mark = leap_new_flag(l, "mark");
    const leap_value *result = leap_lower_named_call(l, overload.function, &call);
    if (!overload.function && leap_ir_is_constant(is_waived, 0))
        return result;
    for (leap_node *top = mark; top != l->b.before; top = top->next) {
        waive_checks(l->ir, top, is_waived);
        LEAP_EACH_WITHIN (node, top)
            node->is_speculative |= leap_op_describe(node->op)->is_pure;
    }
    return result;
}

/* The log of the mass above or below a bound. A discrete distribution keeps the mass at its lower
 * bound. An infinite bound is no bound, whatever the distribution makes of it. */
static const leap_value *tail(const truncation *t, bool is_above, bool at_lower)
{
    leap_lowering *l = t->l;
    const leap_value *bound = at_lower ? t->lower : t->upper;
    if (t->is_discrete && at_lower)
        bound = leap_lower_binary(l, LEAP_OPERATOR_SUBTRACT, bound,
                                  leap_value_of(l, leap_ir_int(l->ir, 1)));
    leap_node *is_absent = leap_ir_bool(l->ir, false);
    if (bound->type.kind == LEAP_TYPE_REAL)
        is_absent = leap_ir_binary(&l->b, LEAP_OP_EQUAL, leap_value_real(l, bound),
                                   leap_ir_real(l->ir, at_lower ? -INFINITY : INFINITY));
    const leap_value *found = call_at(t, is_above ? t->stmt->lccdf : t->stmt->lcdf,
                                      is_above ? "lccdf" : "lcdf", bound, is_absent);
    leap_node *limit = leap_ir_real(l->ir, is_above == at_lower ? 0 : -INFINITY);
    return leap_value_of(l, leap_ir_select(&l->b, is_absent, limit, leap_value_real(l, found)));
}

static leap_node *open_branch(leap_lowering *l, const leap_value *condition)
{
    return leap_ir_open(&l->b, LEAP_OP_IF, leap_value_truth(l, condition));
}

/* Closes a branch of calls that Stan itself would not make, so they must not add terms, print or
 * fail. Their results are used only if they agree with the distribution function. */
static void close_silently(leap_lowering *l, leap_node *branch)
{
    leap_ir_close(&l->b, branch);
    leap_remove_terms(l, branch);
    leap_remove_prints(l, branch);
    waive_checks(l->ir, branch, leap_ir_bool(l->ir, true));
}

static void store_if(leap_lowering *l, const leap_value *condition, const leap_value *slot,
                     const leap_value *value)
{
    leap_value_store(l, slot, NULL,
                     leap_ir_select(&l->b, leap_value_truth(l, condition),
                                    leap_value_real(l, value), leap_value_element(l, slot, NULL)));
}

/* In the upper tail, replaces the two values of the CDF by those of its complement, if these are
 * more precise. */
static tails try_upper_tails(const truncation *t, tails below)
{
    leap_lowering *l = t->l;
    const tails slots = {new_slot(l, below.outer), new_slot(l, below.inner)};
    leap_node *branch = open_branch(l, LEAP_CALL_LIBRARY(l, "is_in_upper_tail", below.inner));
    const leap_value *outer = tail(t, true, true);
    const leap_value *inner = tail(t, true, false);
    const leap_value *is_better =
        LEAP_CALL_LIBRARY(l, "has_precise_complements", below.inner, below.outer, outer, inner);
    store_if(l, is_better, slots.outer, outer);
    store_if(l, is_better, slots.inner, inner);
    close_silently(l, branch);
    const leap_value *chosen = leap_value_force(l, slots.outer);
    return (tails){chosen, leap_value_force(l, slots.inner)};
}

/* Over a narrow interval, replaces the mass by Simpson's rule on the density, if the two agree. */
static const leap_value *try_quadrature(const truncation *t, tails ends, const leap_value *mass)
{
    leap_lowering *l = t->l;
    const leap_value *slot = new_slot(l, mass);
    leap_node *branch =
        open_branch(l, LEAP_CALL_LIBRARY(l, "is_narrow_interval", ends.outer, ends.inner));
    const leap_type type = leap_plain_type(t->is_discrete ? LEAP_TYPE_INT : LEAP_TYPE_REAL);
    const leap_value *low = leap_value_promote(l, t->lower, type);
    const leap_value *high = leap_value_promote(l, t->upper, type);
    const leap_value *at[] = {low, LEAP_CALL_LIBRARY(l, "midpoint", low, high), high};
    for (size_t i = 0; i < LEAP_COUNT(at); i++)
        at[i] = call_at(t, t->stmt->density, t->is_discrete ? "lpmf" : "lpdf", at[i],
                        leap_ir_bool(l->ir, false));
    const leap_value *sum = LEAP_CALL_LIBRARY(l, "log_simpson", low, high, at[0], at[1], at[2]);
    store_if(l, LEAP_CALL_LIBRARY(l, "agrees_with_tails", sum, low, high, ends.outer, ends.inner),
             slot, sum);
    close_silently(l, branch);
    return leap_value_force(l, slot);
}

/* Calls the library's own log mass of an interval, which takes both bounds and then the
 * distribution's parameters. */
static const leap_value *call_log_mass(const truncation *t)
{
    leap_call call = {name_with(t, "log_mass"), t->density->n_args + 1, NULL};
    call.args = LEAP_NEW(t->l->ir->arena, const leap_value *, (size_t)call.n_args);
    for (int i = 0; i < call.n_args; i++)
        call.args[i] = i == 0 ? t->lower : i == 1 ? t->upper : t->density->args[i - 1];
    return leap_lower_call(t->l, NULL, &call);
}

static const leap_value *log_mass(const truncation *t)
{
    if (!t->lower || !t->upper)
        return tail(t, t->lower != NULL, t->lower != NULL);
    if (!t->stmt->lcdf.function && leap_library_has(t->l, name_with(t, "log_mass")))
        return call_log_mass(t);
    tails ends;
    ends.outer = tail(t, false, false);
    ends.inner = tail(t, false, true);
    if (t->stmt->lccdf.exists)
        ends = try_upper_tails(t, ends);
    const leap_value *mass = LEAP_CALL_LIBRARY(t->l, "log_diff_exp", ends.outer, ends.inner);
    return t->stmt->density.exists ? try_quadrature(t, ends, mass) : mass;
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
        (leap_format){"the variate is %v, which is beyond the truncation at %v", 2, values});
    leap_nest_close(l, &nest);
}

/* The log mass is subtracted once for each element of the distribution's parameters or, if those
 * are scalars, of the variate. A user's cumulative function that takes containers has summed over
 * them itself. */
void leap_lower_truncation(leap_lowering *l, const leap_stmt *stmt, leap_call *density)
{
    const leap_value *lower = stmt->lower ? leap_lower_expr(l, stmt->lower) : NULL;
    const leap_value *upper = stmt->upper ? leap_lower_expr(l, stmt->upper) : NULL;
    if (!lower && !upper)
        return;
    const leap_value *shape = density->args[0];
    require_inside(l, LEAP_OPERATOR_GREATER_EQUAL, shape, lower);
    require_inside(l, LEAP_OPERATOR_LESS_EQUAL, shape, upper);
    const leap_function *cumulative = (upper ? stmt->lcdf : stmt->lccdf).function;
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
    leap_nest nest =
        leap_nest_open(l, !takes_whole && shape->rank > 0,
                       shape == density->args[0] && shape->type.array_rank == 0
                           ? (leap_node *[]){leap_multiply_all(l, shape->rank, shape->dims)}
                           : shape->dims);
    for (int i = 1; i < density->n_args; i++)
        if (!takes_whole && density->args[i]->rank > 0)
            density->args[i] =
                leap_value_force(l, leap_value_at(l, density->args[i], 1, nest.index));
    const truncation t = {l, stmt, density, leap_name_ends(density->name, "_lpmf"), lower, upper};
    leap_add_to_target(l, leap_lower_unary(l, LEAP_OPERATOR_NEGATE, log_mass(&t)));
    leap_nest_close(l, &nest);
}
