/* The axes in statements. A user's function is followed afresh at each call, so that one function
 * can serve several axes. */
#include <string.h>

#include "compiler/axes/axes_impl.h"
#include "lang/types.h"

static leap_axis_value evaluate_or_none(leap_axis_finder *f, const leap_expr *expr)
{
    return expr ? leap_axis_evaluate(f, expr) : (leap_axis_value){0};
}

static leap_axis_value declare(leap_axis_finder *f, const leap_sized_type *declared, leap_span span)
{
    leap_axis_value value = leap_axis_value_of(f, declared->type, span, NULL);
    for (int i = 0; i < declared->n_sizes && i < value.rank; i++) {
        const bool is_square = i > 0 && declared->sizes[i] == declared->sizes[i - 1];
        value.dims[i] =
            is_square ? value.dims[i - 1]
                      : leap_axis_use_size(f, leap_axis_evaluate(f, declared->sizes[i]), span);
    }
    for (int i = 0; i < value.n_members; i++)
        value.members[i] = declare(f, &declared->members[i], span);
    if (declared->constraint && strstr(declared->constraint, "ordered"))
        leap_axis_order(value.dims[value.rank - 1], span, "declares its axis ordered");
    const leap_expr *bounds[] = {declared->lower, declared->upper, declared->offset,
                                 declared->multiplier};
    for (size_t i = 0; i < LEAP_COUNT(bounds); i++) {
        const leap_axis_value bound = evaluate_or_none(f, bounds[i]);
        leap_axis_use_number(bound, span);
        for (int d = 1; d <= bound.rank && d <= value.rank; d++)
            leap_axis_unify(value.dims[value.rank - d], bound.dims[bound.rank - d]);
    }
    return value;
}

static void run_declaration(leap_axis_finder *f, const leap_stmt *stmt)
{
    const leap_axis_value given = evaluate_or_none(f, stmt->value);
    leap_axis_variable *variable =
        leap_axis_bind(f, stmt->name, declare(f, stmt->declared, stmt->span));
    variable->is_reassignable = leap_type_is(stmt->declared->type, LEAP_TYPE_INT);
    if (stmt->value && variable->is_reassignable)
        leap_axis_reassign(f, variable, given);
    else if (stmt->value)
        leap_axis_merge(variable->value, given, stmt->span);
    variable->value.rows = f->is_in_transformed_data ? given.rows : NULL;
}

static bool is_same(const leap_expr *a, const leap_expr *b)
{
    if (!a || !b)
        return a == b;
    bool is_equal = a->kind == b->kind && a->op == b->op && a->integer == b->integer &&
                    a->n_args == b->n_args && a->n_indices == b->n_indices &&
                    (a->name && b->name ? strcmp(a->name, b->name) == 0 : a->name == b->name);
    for (int i = 0; is_equal && i < a->n_args; i++)
        is_equal = is_same(a->args[i], b->args[i]);
    for (int i = 0; is_equal && i < a->n_indices; i++)
        is_equal = is_same(a->indices[i].first, b->indices[i].first) &&
                   is_same(a->indices[i].last, b->indices[i].last);
    return is_equal;
}

/* What kind of reduction the operation is, whose terms commute; or 0. */
static int find_reduction(const leap_expr *expr)
{
    static const char *const names[] = {"fmin", "fmax", "min", "max", "log_sum_exp"};
    enum { SUM = LEAP_COUNT(names) + 1, PRODUCT };
    for (int i = 0; expr->kind == LEAP_EXPR_CALL && i < (int)LEAP_COUNT(names); i++) {
        if (strcmp(expr->name, names[i]) == 0 && expr->n_args == 2)
            return i + 1;
    }
    if (expr->op == LEAP_OPERATOR_ADD || expr->op == LEAP_OPERATOR_SUBTRACT)
        return SUM;
    return expr->op == LEAP_OPERATOR_MULTIPLY && leap_type_rank(expr->type) == 0 ? PRODUCT : 0;
}

/* The x on the right of `x = x + y - z` or `x = fmax(y, x)`; or NULL. */
static const leap_expr *find_accumulator(const leap_expr *place, const leap_expr *value,
                                         int reduction)
{
    if (reduction == 0 || is_same(place, value))
        return reduction ? value : NULL;
    if (find_reduction(value) != reduction)
        return NULL;
    const leap_expr *found = find_accumulator(place, value->args[0], reduction);
    return found || value->op == LEAP_OPERATOR_SUBTRACT
               ? found
               : find_accumulator(place, value->args[1], reduction);
}

static void assign(leap_axis_finder *f, const leap_expr *place, leap_axis_value value)
{
    leap_axis_variable *variable =
        place->kind == LEAP_EXPR_VARIABLE ? leap_interpreter_look_up(&f->in, place->name) : NULL;
    if (place->kind == LEAP_EXPR_TUPLE) {
        for (int i = 0; i < place->n_args; i++)
            assign(f, place->args[i], value.members[i]);
    } else if (variable && variable->is_reassignable) {
        leap_axis_reassign(f, variable, value);
    } else {
        leap_axis_merge(leap_axis_locate(f, place), value, place->span);
    }
}

/* Passes on which rows of the data a value comes from: transformed data inherit them, and a scalar
 * that accumulates them counts them all. */
static void follow_rows(const leap_axis_finder *f, const leap_expr *place, leap_axis_value value,
                        bool is_accumulated)
{
    leap_axis_variable *variable = leap_interpreter_look_up(&f->in, leap_tree_base_name(place));
    if (!variable || variable->value.n_members > 0 || !value.rows)
        return;
    if (is_accumulated && variable->value.rank == 0) {
        for (const leap_axis_region *r = f->region; r != variable->declared_in; r = r->outer)
            leap_axis_use_terms(value, r->over);
    } else if (f->is_in_transformed_data && !is_accumulated) {
        variable->value.rows = value.rows;
    }
}

static void run_assignment(leap_axis_finder *f, const leap_stmt *stmt)
{
    leap_expr *operands[] = {stmt->place, stmt->value};
    const leap_expr update = {LEAP_EXPR_BINARY, stmt->span,  stmt->place->type,
                              .op = stmt->op,   .n_args = 2, .args = operands};
    const leap_expr *value = stmt->op == LEAP_OPERATOR_NONE ? stmt->value : &update;
    const leap_expr *outer = f->accumulator;
    const leap_expr *accumulator = find_accumulator(stmt->place, value, find_reduction(value));
    f->accumulator = accumulator;
    const leap_axis_value result = leap_axis_evaluate(f, value);
    f->accumulator = outer;
    assign(f, stmt->place, result);
    follow_rows(f, stmt->place, result, accumulator != NULL);
    leap_axis_access_place(f, stmt->place, accumulator ? LEAP_AXIS_ACCUMULATE : LEAP_AXIS_SET);
}

static void run_branch(leap_axis_finder *f, leap_stmt *body, bool is_certain)
{
    leap_axis_enter(f)->is_certain = is_certain;
    leap_interpret(&f->in, body);
    leap_axis_leave(f);
}

static void run_loop(leap_axis_finder *f, const leap_stmt *stmt)
{
    leap_axis_value element = {0};
    leap_axis_node *over = NULL;
    if (stmt->kind == LEAP_STMT_FOR) {
        element.values = over = leap_axis_range(f, stmt->lower, stmt->upper, NULL, stmt->span);
        element.is_counter = true;
    } else if (stmt->kind == LEAP_STMT_FOR_EACH) {
        element = leap_axis_evaluate(f, stmt->value);
        over = *element.dims++;
        element.rank--;
        if (leap_type_kind_rank(stmt->value->type.kind) == 2 && stmt->value->type.array_rank == 0)
            element.rank = 0;
    }
    leap_axis_region *loop = leap_axis_enter(f);
    loop->is_loop = true;
    loop->over = over;
    loop->counter = stmt->name;
    if (over)
        leap_axis_bind(f, stmt->name, element);
    else
        leap_axis_use_condition(leap_axis_evaluate(f, stmt->value), stmt->span);
    leap_interpret(&f->in, stmt->body);
    leap_axis_leave(f);
}

/* Which iterations a `break` or a `return` leaves out depends on their order. */
static void run_exit(leap_axis_finder *f, const leap_stmt *stmt)
{
    const leap_axis_value value = evaluate_or_none(f, stmt->value);
    const leap_activation *call = f->in.call;
    leap_axis_region *body = call ? call->state : NULL;
    for (const leap_axis_region *region = f->region; region != body; region = region->outer) {
        leap_axis_order(region->over, stmt->span, "leaves a loop over its axis early");
        if (region->is_loop && stmt->kind == LEAP_STMT_BREAK)
            return;
    }
    if (!body || !stmt->value)
        return;
    const leap_axis_value result = leap_axis_promote(value, call->function->result, stmt->span);
    body->result = body->has_result ? leap_axis_merge(body->result, result, stmt->span) : result;
    body->has_result = true;
}

void leap_axis_visit(void *finder, leap_stmt *stmt)
{
    leap_axis_finder *f = finder;
    switch (stmt->kind) {
    case LEAP_STMT_DECLARE:
        run_declaration(f, stmt);
        break;
    case LEAP_STMT_ASSIGN:
        run_assignment(f, stmt);
        break;
    case LEAP_STMT_IF:
        leap_axis_use_condition(leap_axis_evaluate(f, stmt->value), stmt->span);
        run_branch(f, stmt->body, false);
        if (stmt->otherwise)
            run_branch(f, stmt->otherwise, true);
        break;
    case LEAP_STMT_WHILE:
    case LEAP_STMT_FOR:
    case LEAP_STMT_FOR_EACH:
        run_loop(f, stmt);
        break;
    case LEAP_STMT_RETURN:
    case LEAP_STMT_BREAK:
        run_exit(f, stmt);
        break;
    default: { /* what is printed changes no result */
        const leap_expr *numbers[] = {stmt->value, stmt->lower, stmt->upper};
        for (size_t i = 0; i < LEAP_COUNT(numbers); i++)
            leap_axis_use_number(evaluate_or_none(f, numbers[i]), stmt->span);
    }
    }
}

bool leap_axis_call(leap_axis_finder *f, const leap_function *function, const leap_axis_value *args,
                    leap_span span, leap_axis_value *result)
{
    leap_activation *call = leap_interpreter_begin_call(&f->in, function, NULL);
    if (!call)
        return false;
    const leap_axis_region *body = call->state = leap_axis_enter(f);
    for (int i = 0; i < function->n_arguments; i++)
        leap_axis_bind(f, function->arguments[i].name,
                       leap_axis_promote(args[i], function->arguments[i].type, span));
    leap_interpreter_finish_call(&f->in);
    *result = body->has_result ? body->result : leap_axis_value_of(f, function->result, span, NULL);
    leap_axis_leave(f);
    return true;
}
