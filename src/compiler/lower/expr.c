/* Lowers expressions, and keeps the variables that are in scope. */
#include <string.h>

#include "compiler/lower/routine.h"
#include "lang/lang.h"

void leap_bind(leap_lowering *l, const char *name, const leap_value *value)
{
    leap_local *local = LEAP_NEW(l->ir->arena, leap_local, 1);
    *local = (leap_local){name, value, l->locals};
    l->locals = local;
}

/* What goes wrong inside the library is reported at the user's call. */
void leap_set_span(leap_lowering *l, leap_span span)
{
    if (!l->library_call)
        l->b.span = span;
}

static const leap_value *find_local(const leap_lowering *l, const char *name)
{
    for (const leap_local *local = l->locals; local; local = local->outer)
        if (strcmp(local->name, name) == 0)
            return local->value;
    return NULL;
}

const leap_value *leap_look_up(leap_lowering *l, const char *name)
{
    const leap_value *value = find_local(l, name);
    if (!value)
        LEAP_REFUSE(l, "%s cannot be used here", name);
    return value;
}

const leap_value *leap_lower_place(leap_lowering *l, const leap_expr *expr)
{
    if (expr->kind == LEAP_EXPR_INDEX)
        return leap_lower_indexed(l, leap_lower_place(l, expr->args[0]), expr, true);
    if (expr->kind == LEAP_EXPR_MEMBER)
        return leap_value_member(l, leap_lower_place(l, expr->args[0]), (int)expr->integer - 1);
    if (expr->kind == LEAP_EXPR_TUPLE) {
        const leap_value **places =
            LEAP_NEW(l->ir->arena, const leap_value *, (size_t)expr->n_args);
        for (int i = 0; i < expr->n_args; i++)
            places[i] = leap_lower_place(l, expr->args[i]);
        return leap_value_of_members(l, expr->n_args, places);
    }
    const leap_value *variable =
        expr->kind == LEAP_EXPR_VARIABLE ? find_local(l, expr->name) : NULL;
    if (!variable || !leap_value_leaf(variable, 0)->memory)
        LEAP_REFUSE(l, "%s cannot be assigned to", leap_base_name(expr));
    return variable;
}

/* A string literal as a format, in which % is doubled. */
static const leap_value *string(leap_lowering *l, const char *given)
{
    char *format = LEAP_NEW(l->ir->arena, char, 2 * strlen(given) + 1);
    for (char *end = format; *given; given++) {
        *end++ = *given;
        if (*given == '%')
            *end++ = '%';
    }
    return leap_value_of_text(l, (leap_format){.format = format});
}

static const leap_value *short_circuit(leap_lowering *l, const leap_expr *expr)
{
    bool decisive = expr->op == LEAP_OPERATOR_OR;
    leap_node *first = leap_value_truth(l, leap_lower_expr(l, expr->args[0]));
    if (leap_ir_is_constant(first, decisive))
        return leap_value_of(l, first);
    if (first->op == LEAP_OP_CONSTANT)
        return leap_value_of(l, leap_value_truth(l, leap_lower_expr(l, expr->args[1])));
    leap_node *result = leap_ir_slot(&l->b, "holds", leap_ir_bool(l->ir, decisive));
    leap_node *branch = leap_ir_open(&l->b, LEAP_OP_IF,
                                     decisive ? leap_ir_unary(&l->b, LEAP_OP_NOT, first) : first);
    leap_node *second = leap_value_truth(l, leap_lower_expr(l, expr->args[1]));
    leap_ir_write(&l->b, LEAP_OP_STORE, result, NULL, second);
    leap_ir_close(&l->b, branch);
    return leap_value_of(l, leap_ir_load(&l->b, result, NULL));
}

static leap_type common_type(leap_lowering *l, leap_type a, leap_type b)
{
    leap_type common = leap_type_common(l->ir->arena, a, b);
    if (common.kind == LEAP_TYPE_VOID)
        LEAP_REFUSE(l, "one type is needed here, not %s and %s", leap_type_name(l->ir->arena, a),
                    leap_type_name(l->ir->arena, b));
    return common;
}

/* The operator ?:. The loop runs twice for a container: see outcome.c. */
static const leap_value *conditional(leap_lowering *l, const leap_expr *expr)
{
    leap_node *condition = leap_value_truth(l, leap_lower_expr(l, expr->args[0]));
    leap_outcome outcome = {0};
    const leap_value *result = NULL;
    while (!result) {
        leap_node *branch = leap_ir_add(&l->b, LEAP_OP_IF, LEAP_IR_VOID, 1, &condition);
        leap_block *sides[] = {branch->body, branch->otherwise};
        const leap_value *values[2];
        for (int i = 0; i < 2; i++) {
            l->b = leap_builder_inside(l->ir, sides[i]);
            values[i] = leap_lower_expr(l, expr->args[1 + i]);
        }
        l->b = leap_builder_before(l->ir, branch);
        if (!outcome.slots)
            leap_outcome_open(l, &outcome, common_type(l, values[0]->type, values[1]->type));
        for (int i = 0; i < 2; i++) {
            l->b = leap_builder_inside(l->ir, sides[i]);
            leap_outcome_deliver(l, &outcome, values[i]);
        }
        leap_ir_close(&l->b, branch);
        result = leap_outcome_close(l, &outcome);
    }
    return result;
}

/* An array literal, or a row vector or matrix literal. */
static const leap_value *literal(leap_lowering *l, const leap_expr *expr)
{
    leap_call items = leap_lower_arguments(l, expr, 0);
    leap_type type = items.n_args ? items.args[0]->type : leap_plain_type(LEAP_TYPE_REAL);
    for (int i = 1; i < items.n_args; i++)
        type = common_type(l, type, items.args[i]->type);
    if (expr->kind == LEAP_EXPR_ARRAY)
        type.array_rank++;
    else
        type = leap_plain_type(leap_type_rank(type) > 0 ? LEAP_TYPE_MATRIX : LEAP_TYPE_ROW_VECTOR);
    leap_require_supported(l, type);
    const leap_value **leaves = leap_new_leaves(l, type);
    for (int i = 0; i < leap_count_leaves(type); i++) {
        leap_type leaf = leap_leaf_type(type, i);
        leap_node *dims[LEAP_IR_MAX_RANK] = {leap_ir_int(l->ir, items.n_args)};
        for (int d = 1; d < leap_type_rank(leaf); d++)
            dims[d] = leap_value_leaf(items.args[0], i)->dims[d - 1];
        leaves[i] = leap_value_allocate(l, leaf, dims, "literal", true);
    }
    const leap_value *result = leap_value_of_leaves(l, type, leaves);
    for (int i = 0; i < items.n_args; i++)
        leap_value_assign(l, leap_value_at(l, result, 1, (leap_node *[]){leap_ir_int(l->ir, i)}),
                          items.args[i], "an item of this list");
    return result;
}

leap_call leap_lower_arguments(leap_lowering *l, const leap_expr *expr, int first)
{
    leap_call call = {.name = expr->name, .n_args = expr->n_args - first};
    call.args = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)call.n_args);
    for (int i = 0; i < call.n_args; i++) {
        const leap_expr *given = expr->args[first + i];
        call.args[i] = leap_value_as_data(l, leap_lower_expr(l, given),
                                          !l->library_call && leap_is_data(l, given));
    }
    return call;
}

static const leap_value *call(leap_lowering *l, const leap_expr *expr)
{
    if (strcmp(expr->name, "target") == 0)
        return leap_value_of(l, leap_ir_load(&l->b, l->running_total, NULL));
    const leap_value *reduced = leap_lower_parallel(l, expr);
    if (reduced)
        return reduced;
    const leap_value *solved = leap_lower_solver(l, expr);
    if (solved)
        return solved;
    leap_call given = leap_lower_arguments(l, expr, 0);
    /* The library calls a function that was passed to it by the argument's name. */
    const leap_value *passed = l->library_call ? find_local(l, expr->name) : NULL;
    if (passed && passed->callee)
        return leap_lower_callback(l, passed, given.n_args, given.args);
    return leap_lower_named_call(l, expr->function, &given);
}

static const leap_value *variable(leap_lowering *l, const leap_expr *expr)
{
    if (expr->type.kind != LEAP_TYPE_FUNCTION)
        return leap_look_up(l, expr->name);
    leap_value *function = leap_value_new(l, expr->type, NULL, 0, NULL);
    function->callee = expr;
    return function;
}

static const leap_value *tuple(leap_lowering *l, const leap_expr *expr)
{
    leap_call members = leap_lower_arguments(l, expr, 0);
    return leap_value_of_members(l, members.n_args, members.args);
}

static const leap_value *lower(leap_lowering *l, const leap_expr *expr)
{
    switch (expr->kind) {
    case LEAP_EXPR_INT:
        return leap_value_of(l, leap_ir_int(l->ir, expr->integer));
    case LEAP_EXPR_REAL:
        return leap_value_of(l, leap_ir_real(l->ir, expr->real));
    case LEAP_EXPR_STRING:
        return string(l, expr->name);
    case LEAP_EXPR_VARIABLE:
        return variable(l, expr);
    case LEAP_EXPR_UNARY:
        return leap_lower_unary(l, expr->op, leap_lower_expr(l, expr->args[0]));
    case LEAP_EXPR_BINARY: {
        if (expr->op == LEAP_OPERATOR_AND || expr->op == LEAP_OPERATOR_OR)
            return short_circuit(l, expr);
        const leap_value *x = leap_lower_expr(l, expr->args[0]);
        return leap_lower_binary(l, expr->op, x, leap_lower_expr(l, expr->args[1]));
    }
    case LEAP_EXPR_TERNARY:
        return conditional(l, expr);
    case LEAP_EXPR_CALL:
        return call(l, expr);
    case LEAP_EXPR_INDEX:
        return leap_lower_indexed(l, leap_lower_expr(l, expr->args[0]), expr, false);
    case LEAP_EXPR_ARRAY:
    case LEAP_EXPR_ROW_VECTOR:
        return literal(l, expr);
    case LEAP_EXPR_MEMBER:
        return leap_value_member(l, leap_lower_expr(l, expr->args[0]), (int)expr->integer - 1);
    case LEAP_EXPR_TUPLE:
        return tuple(l, expr);
    default:
        LEAP_REFUSE(l, "complex numbers are not supported");
    }
}

const leap_value *leap_lower_expr(leap_lowering *l, const leap_expr *expr)
{
    leap_span outer = l->b.span;
    leap_set_span(l, expr->span);
    leap_require_supported(l, expr->type);
    leap_lower_enter(l);
    const leap_value *value = leap_value_force(l, lower(l, expr));
    leap_lower_leave(l);
    l->b.span = outer;
    return value;
}
