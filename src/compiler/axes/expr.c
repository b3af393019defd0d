/* The axes of expressions. */
#include <assert.h>
#include <string.h>

#include "compiler/axes/axes_impl.h"
#include "lang/types.h"

static const char BY_NUMBER[] = "refers to a label by its number";
static const char SLICES[] = "takes a range of its axis";

static leap_axis_value evaluate_literal(leap_axis_finder *f, const leap_expr *expr)
{
    leap_axis_value value = leap_axis_value_of(f, expr->type, expr->span, BY_NUMBER);
    value.counts = leap_axis_new(f);
    value.counts->facts.extent = expr->integer;
    value.counts->extent_span = expr->span;
    value.is_first = expr->integer == 1;
    return value;
}

static leap_axis_value evaluate_variable(leap_axis_finder *f, const leap_expr *expr)
{
    leap_axis_variable *variable = leap_interpreter_look_up(&f->in, expr->name);
    if (!variable) /* a function that is passed by name */
        return (leap_axis_value){0};
    leap_axis_value value = leap_axis_load(f, variable);
    if (value.counts && leap_axis_root(value.counts)->is_size)
        value.values = leap_axis_ordered(f, expr->span, BY_NUMBER);
    return value;
}

leap_axis_node *leap_axis_range(leap_axis_finder *f, const leap_expr *first, const leap_expr *last,
                                leap_axis_node *whole, leap_span span)
{
    const leap_axis_value from =
        first ? leap_axis_evaluate(f, first) : (leap_axis_value){.is_first = true};
    const leap_axis_value to =
        last ? leap_axis_evaluate(f, last) : (leap_axis_value){.counts = whole};
    leap_axis_order(from.values, span, "begins a range with it");
    leap_axis_order(to.values, span, "ends a range with it");
    leap_axis_node *part =
        from.is_first && to.counts ? leap_axis_root(to.counts) : leap_axis_ordered(f, span, SLICES);
    whole = whole ? leap_axis_root(whole) : part;
    if (part->facts.extent > 0 && part->facts.extent == whole->facts.extent) {
        leap_axis_unify(whole, part);
    } else if (part != whole) {
        leap_axis_order(whole, span, SLICES);
        leap_axis_order(part, span, SLICES);
    }
    return part;
}

/* The value of an int that is the size of a dimension of expr. */
static leap_axis_value measure(leap_axis_finder *f, const leap_expr *expr, int64_t dimension)
{
    const leap_axis_value container = leap_axis_locate(f, expr);
    return (leap_axis_value){
        .values = leap_axis_ordered(f, expr->span, BY_NUMBER),
        .counts = dimension >= 0 && dimension < container.rank ? container.dims[dimension] : NULL};
}

static leap_axis_value evaluate_index(leap_axis_finder *f, const leap_expr *expr)
{
    const leap_index *indices = expr->indices;
    if (leap_tree_calls(expr->args[0], "dims") && !indices->is_range &&
        indices->first->kind == LEAP_EXPR_INT)
        return measure(f, expr->args[0]->args[0], indices->first->integer - 1);
    const leap_axis_value whole = leap_axis_locate(f, expr->args[0]);
    leap_axis_value part = whole;
    part.dims = LEAP_NEW(f->arena, leap_axis_node *, (size_t)whole.rank);
    part.rank = 0;
    for (int i = 0; i < whole.rank; i++) {
        if (i >= expr->n_indices) {
            part.dims[part.rank++] = whole.dims[i];
        } else if (indices[i].is_range) {
            part.dims[part.rank++] =
                leap_axis_range(f, indices[i].first, indices[i].last, whole.dims[i], expr->span);
        } else {
            const leap_axis_value subscript = leap_axis_evaluate(f, indices[i].first);
            leap_axis_use_subscript(subscript, whole.dims[i]);
            if (i == 0 && !subscript.is_counter)
                part.rows = subscript.rows;
            if (subscript.rank > 0)
                part.dims[part.rank++] = subscript.dims[0];
        }
    }
    return part;
}

static leap_axis_value evaluate_member(leap_axis_finder *f, const leap_expr *expr)
{
    const leap_axis_value tuple = leap_axis_locate(f, expr->args[0]);
    assert(tuple.members);
    return tuple.members[expr->integer - 1];
}

/* An array or row vector expression: {a, b} or [a, b]. */
static leap_axis_value evaluate_list(leap_axis_finder *f, const leap_expr *expr,
                                     const leap_axis_value *args)
{
    leap_axis_value list = leap_axis_value_of(f, expr->type, expr->span, NULL), element = list;
    leap_axis_order(list.dims[0], expr->span, "lists the elements of its axis by position");
    element.rank--;
    element.dims++;
    for (int i = 0; i < expr->n_args; i++)
        leap_axis_merge(element, args[i], expr->span);
    return list;
}

static leap_axis_value evaluate_choice(const leap_expr *expr, const leap_axis_value *args)
{
    leap_axis_use_condition(args[0], expr->span);
    leap_axis_value value = leap_axis_merge(args[1], args[2], expr->span);
    /* A size of `is_used ? J : 0` switches a variable off. */
    for (int i = 1; i <= 2; i++) {
        if (expr->args[i]->kind == LEAP_EXPR_INT && expr->args[i]->integer == 0)
            value.counts = args[3 - i].counts;
    }
    return value;
}

/* Whether it asks if a label is within a size, as in g <= J, with the size in args[size]. */
static bool is_guard(const leap_expr *expr, const leap_axis_value *args, int size)
{
    const bool is_asked =
        size == 1 ? expr->op == LEAP_OPERATOR_LESS_EQUAL || expr->op == LEAP_OPERATOR_GREATER
                  : expr->op == LEAP_OPERATOR_GREATER_EQUAL || expr->op == LEAP_OPERATOR_LESS;
    return is_asked && args[size].counts && args[1 - size].values;
}

static leap_axis_value evaluate_binary(leap_axis_finder *f, const leap_expr *expr,
                                       const leap_axis_value *args)
{
    const bool is_equality = expr->op == LEAP_OPERATOR_EQUAL || expr->op == LEAP_OPERATOR_NOT_EQUAL;
    const int size = is_guard(expr, args, 1) ? 1 : 0;
    if (is_equality || is_guard(expr, args, size)) {
        const leap_axis_pair guard = {args[1 - size].values, args[size].counts, expr->span};
        if (is_equality)
            leap_axis_merge(args[0], args[1], expr->span);
        else
            LEAP_APPEND(f->arena, f->guards, f->n_guards, guard);
        return leap_axis_value_of(f, expr->type, expr->span, BY_NUMBER);
    }
    if (expr->op == LEAP_OPERATOR_MULTIPLY)
        return leap_axis_apply(f, expr, "multiply", args);
    if (expr->op == LEAP_OPERATOR_LEFT_DIVIDE)
        return leap_axis_apply(f, expr, "mdivide_left", args);
    if (expr->op == LEAP_OPERATOR_DIVIDE && args[1].rank > 0 && args[0].rank > 0)
        return leap_axis_apply(f, expr, "mdivide_right", args);
    return leap_axis_broadcast(f, expr, args);
}

/* The partial sum is followed as if it were given all the terms. */
static bool call_partial_sum(leap_axis_finder *f, const leap_expr *expr,
                             const leap_axis_value *args, leap_axis_value *result)
{
    leap_axis_value *passed = LEAP_NEW(f->arena, leap_axis_value, (size_t)expr->n_args);
    memcpy(passed, args, (size_t)expr->n_args * sizeof *args);
    leap_axis_node *position = leap_axis_ordered(f, expr->span, SLICES);
    passed[0] = args[1];
    passed[1] = (leap_axis_value){.values = position, .is_first = true};
    passed[2] = (leap_axis_value){.values = position, .counts = args[1].dims[0]};
    return leap_axis_call(f, expr->args[0]->function, passed, expr->span, result);
}

static leap_axis_value evaluate_call(leap_axis_finder *f, const leap_expr *expr,
                                     const leap_axis_value *args)
{
    leap_axis_value result;
    if (expr->function && leap_axis_call(f, expr->function, args, expr->span, &result))
        return result;
    if (leap_tree_calls(expr, "reduce_sum reduce_sum_static") &&
        call_partial_sum(f, expr, args, &result))
        return result;
    return leap_axis_apply(f, expr, expr->function ? NULL : expr->name, args);
}

/* The dimension whose size the call gives: -1 for none, and -2 if it is no call of that kind. */
static int find_measured(const leap_expr *expr)
{
    const leap_type type = expr->n_args == 1 ? expr->args[0]->type : (leap_type){0};
    if (leap_tree_calls(expr, "size"))
        return type.array_rank > 0 || leap_type_rank(type) == 1 ? 0 : -1;
    if (leap_tree_calls(expr, "num_elements"))
        return leap_type_rank(type) == 1 ? 0 : -1;
    if (leap_tree_calls(expr, "rows"))
        return type.kind == LEAP_TYPE_ROW_VECTOR ? -1 : 0;
    if (leap_tree_calls(expr, "cols"))
        return type.kind == LEAP_TYPE_ROW_VECTOR ? 0 : 1;
    return -2;
}

static leap_axis_value evaluate_operation(leap_axis_finder *f, const leap_expr *expr)
{
    if (find_measured(expr) >= -1)
        return measure(f, expr->args[0], find_measured(expr));
    leap_axis_value *args = LEAP_NEW(f->arena, leap_axis_value, (size_t)expr->n_args);
    for (int i = 0; i < expr->n_args; i++)
        args[i] = leap_axis_evaluate(f, expr->args[i]);
    switch (expr->kind) {
    case LEAP_EXPR_UNARY:
        return expr->op == LEAP_OPERATOR_TRANSPOSE ? leap_axis_apply(f, expr, "transpose", args)
                                                   : leap_axis_broadcast(f, expr, args);
    case LEAP_EXPR_BINARY:
        return evaluate_binary(f, expr, args);
    case LEAP_EXPR_TERNARY:
        return evaluate_choice(expr, args);
    case LEAP_EXPR_CALL:
        return evaluate_call(f, expr, args);
    case LEAP_EXPR_ARRAY:
    case LEAP_EXPR_ROW_VECTOR:
        return evaluate_list(f, expr, args);
    case LEAP_EXPR_TUPLE:
        return (leap_axis_value){.n_members = expr->n_args, .members = args};
    default:
        return (leap_axis_value){0};
    }
}

leap_axis_value leap_axis_locate(leap_axis_finder *f, const leap_expr *expr)
{
    switch (expr->kind) {
    case LEAP_EXPR_INT:
        return evaluate_literal(f, expr);
    case LEAP_EXPR_VARIABLE:
        return evaluate_variable(f, expr);
    case LEAP_EXPR_INDEX:
        return evaluate_index(f, expr);
    case LEAP_EXPR_MEMBER:
        return evaluate_member(f, expr);
    default:
        return evaluate_operation(f, expr);
    }
}

leap_axis_value leap_axis_evaluate(leap_axis_finder *f, const leap_expr *expr)
{
    if (expr != f->accumulator)
        leap_axis_access_place(f, expr, LEAP_AXIS_READ);
    leap_interpreter_enter(&f->in);
    const leap_axis_value value = leap_axis_locate(f, expr);
    leap_interpreter_leave(&f->in);
    return value;
}
