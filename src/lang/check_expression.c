/* Gives each expression its type: literals, variables, operators, containers and indexing. */
#include <string.h>

#include "lang/checker.h"
#include "lang/lang.h"
#include "lang/types.h"

leap_span leap_expr_start(const leap_expr *e)
{
    while (e->kind == LEAP_EXPR_BINARY || e->kind == LEAP_EXPR_TERNARY ||
           e->kind == LEAP_EXPR_INDEX || e->kind == LEAP_EXPR_MEMBER ||
           e->op == LEAP_OPERATOR_TRANSPOSE)
        e = e->args[0];
    return e->span;
}

void leap_check_mismatch(const leap_checker *c, const leap_expr *e, const char *what,
                         const char *expected)
{
    leap_source_fail(c->source, leap_expr_start(e), "%s must be %s, not %s", what, expected,
                     leap_type_name(c->arena, e->type));
}

void leap_check_int(leap_checker *c, leap_expr *e, const char *what)
{
    if (!leap_type_is(leap_check_expression(c, e), LEAP_TYPE_INT))
        leap_check_mismatch(c, e, what, "int");
}

/* Counts a tuple's members at any depth, and stops once the count is past the limit. */
static int count_members(leap_type type)
{
    int count = type.n_members;
    for (int i = 0; i < type.n_members && count <= LEAP_MAX_TUPLE_MEMBERS; i++)
        count += count_members(type.members[i]);
    return count;
}

void leap_check_tuple_size(const leap_checker *c, leap_type type, leap_span span)
{
    if (count_members(type) > LEAP_MAX_TUPLE_MEMBERS)
        leap_source_fail(c->source, span, "a tuple may have at most %d members in all",
                         LEAP_MAX_TUPLE_MEMBERS);
}

static leap_type variable_type(leap_checker *c, leap_expr *e)
{
    const leap_symbol *symbol = leap_symbols_get(&c->symbols, e->name);
    if (!symbol->is_in_scope)
        leap_check_unknown_variable(c, e);
    const leap_declared *variable = symbol->variable;
    if (c->is_in_global_size && variable->block > LEAP_BLOCK_TRANSFORMED_DATA)
        leap_source_fail(c->source, e->span, "a size here must be data, but '%s' is declared in %s",
                         e->name, leap_block_name(variable->block));
    e->is_data = variable->is_data || c->block == LEAP_BLOCK_GENERATED_QUANTITIES ||
                 leap_type_is_discrete(variable->type);
    return variable->type;
}

static leap_type builtin_result(leap_checker *c, const char *name, int n_args, leap_expr **args)
{
    /* A copy without the program's overloads, which do not extend operators. */
    leap_symbol *symbol = leap_symbols_get(&c->symbols, name);
    leap_symbol builtin = {.overloads = *leap_symbol_overloads(&c->symbols, symbol)};
    builtin.overloads.n_signatures -= symbol->n_definitions;
    const leap_signature *signature = leap_overload_resolve(c, &builtin, n_args, args).signature;
    return signature ? signature->result : (leap_type){0};
}

leap_type leap_check_operator(leap_checker *c, leap_operator op, int n_args, leap_expr **args)
{
    static const char *const functions[] = {
        [LEAP_OPERATOR_OR] = "logical_or",
        [LEAP_OPERATOR_AND] = "logical_and",
        [LEAP_OPERATOR_EQUAL] = "logical_eq",
        [LEAP_OPERATOR_NOT_EQUAL] = "logical_neq",
        [LEAP_OPERATOR_LESS] = "logical_lt",
        [LEAP_OPERATOR_LESS_EQUAL] = "logical_lte",
        [LEAP_OPERATOR_GREATER] = "logical_gt",
        [LEAP_OPERATOR_GREATER_EQUAL] = "logical_gte",
        [LEAP_OPERATOR_ADD] = "add",
        [LEAP_OPERATOR_SUBTRACT] = "subtract",
        [LEAP_OPERATOR_MULTIPLY] = "multiply",
        [LEAP_OPERATOR_DIVIDE] = "divide",
        [LEAP_OPERATOR_INT_DIVIDE] = "modulus", /* %/% takes the same types as modulus */
        [LEAP_OPERATOR_MODULO] = "modulus",
        [LEAP_OPERATOR_LEFT_DIVIDE] = "mdivide_left",
        [LEAP_OPERATOR_ELEMENT_MULTIPLY] = "elt_multiply",
        [LEAP_OPERATOR_ELEMENT_DIVIDE] = "elt_divide",
        [LEAP_OPERATOR_POWER] = "pow",
        [LEAP_OPERATOR_ELEMENT_POWER] = "pow",
        [LEAP_OPERATOR_NOT] = "logical_negation",
        [LEAP_OPERATOR_NEGATE] = "minus",
        [LEAP_OPERATOR_PLUS] = "plus",
        [LEAP_OPERATOR_TRANSPOSE] = "transpose",
    };
    leap_type type = builtin_result(c, functions[op], n_args, args);
    if (type.kind == LEAP_TYPE_VOID && op == LEAP_OPERATOR_DIVIDE)
        return builtin_result(c, "mdivide_right", n_args, args);
    return type;
}

static const char *operator_advice(leap_checker *c, leap_expr *e)
{
    bool is_product = e->op == LEAP_OPERATOR_MULTIPLY;
    if ((is_product || e->op == LEAP_OPERATOR_DIVIDE) &&
        leap_check_operator(c, LEAP_OPERATOR_ELEMENT_MULTIPLY, 2, e->args).kind)
        return is_product ? "; '.*' multiplies element by element"
                          : "; './' divides element by element";
    bool is_logical =
        e->op == LEAP_OPERATOR_OR || e->op == LEAP_OPERATOR_AND || e->op == LEAP_OPERATOR_NOT;
    bool is_arithmetic = e->op >= LEAP_OPERATOR_ADD && e->op <= LEAP_OPERATOR_DIVIDE;
    for (int i = 0; i < e->n_args; i++) {
        leap_type type = e->args[i]->type;
        if (is_logical && leap_type_is(type, LEAP_TYPE_REAL))
            return "; compare a real explicitly, as in 'x != 0'";
        if (is_arithmetic && type.array_rank == 1 && type.kind <= LEAP_TYPE_REAL)
            return "; to_vector turns an array into a vector";
    }
    return "";
}

static leap_type operator_type(leap_checker *c, leap_expr *e)
{
    for (int i = 0; i < e->n_args; i++)
        leap_check_expression(c, e->args[i]);
    leap_type type = leap_check_operator(c, e->op, e->n_args, e->args);
    if (type.kind == LEAP_TYPE_VOID)
        leap_source_fail(c->source, e->span, "the operator %s is not defined for %s%s%s%s",
                         leap_operator_symbol(e->op), leap_type_name(c->arena, e->args[0]->type),
                         e->n_args == 2 ? " and " : "",
                         e->n_args == 2 ? leap_type_name(c->arena, e->args[1]->type) : "",
                         operator_advice(c, e));
    return type;
}

/* The common type of e->args from `first` on. */
static leap_type unify(leap_checker *c, const leap_expr *e, int first, const char *what)
{
    leap_type type = leap_check_expression(c, e->args[first]);
    for (int i = first + 1; i < e->n_args; i++) {
        leap_type common = leap_type_common(c->arena, type, leap_check_expression(c, e->args[i]));
        if (common.kind == LEAP_TYPE_VOID)
            leap_source_fail(
                c->source, leap_expr_start(e->args[i]), "%s must have one type, not %s and %s",
                what, leap_type_name(c->arena, type), leap_type_name(c->arena, e->args[i]->type));
        type = common;
    }
    return type;
}

static leap_type row_vector_type(leap_checker *c, const leap_expr *e)
{
    static const leap_type_kind containers[LEAP_TYPE_ANY] = {
        [LEAP_TYPE_INT] = LEAP_TYPE_ROW_VECTOR,
        [LEAP_TYPE_REAL] = LEAP_TYPE_ROW_VECTOR,
        [LEAP_TYPE_ROW_VECTOR] = LEAP_TYPE_MATRIX,
        [LEAP_TYPE_COMPLEX] = LEAP_TYPE_COMPLEX_ROW_VECTOR,
        [LEAP_TYPE_COMPLEX_ROW_VECTOR] = LEAP_TYPE_COMPLEX_MATRIX,
    };
    if (e->n_args == 0)
        return (leap_type){.kind = LEAP_TYPE_ROW_VECTOR};
    leap_type element = unify(c, e, 0, "the elements of '[...]'");
    if (element.array_rank || !containers[element.kind])
        leap_check_mismatch(c, e->args[0], "an element of '[...]'", "a scalar or a row_vector");
    return (leap_type){.kind = containers[element.kind]};
}

static leap_type tuple_type(leap_checker *c, const leap_expr *e)
{
    leap_type *members = LEAP_NEW(c->arena, leap_type, (size_t)e->n_args);
    for (int i = 0; i < e->n_args; i++)
        members[i] = leap_check_expression(c, e->args[i]);
    leap_type type = {.kind = LEAP_TYPE_TUPLE, .n_members = e->n_args, .members = members};
    leap_check_tuple_size(c, type, e->span);
    return type;
}

static leap_type member_type(leap_checker *c, const leap_expr *e)
{
    leap_type tuple = leap_check_expression(c, e->args[0]);
    if (!leap_type_is(tuple, LEAP_TYPE_TUPLE))
        leap_source_fail(c->source, e->span, "only a tuple has members, and this is %s",
                         leap_type_name(c->arena, tuple));
    if (e->integer < 1 || e->integer > tuple.n_members)
        leap_source_fail(c->source, e->span, "the members of this tuple are numbered 1 to %d",
                         tuple.n_members);
    return tuple.members[e->integer - 1];
}

/* Returns true if the index keeps its dimension. */
static bool check_index(leap_checker *c, const leap_index *index)
{
    if (index->is_range) {
        if (index->first)
            leap_check_int(c, index->first, "the start of a range");
        if (index->last)
            leap_check_int(c, index->last, "the end of a range");
        return true;
    }
    leap_type type = leap_check_expression(c, index->first);
    if (type.kind != LEAP_TYPE_INT || type.array_rank > 1)
        leap_check_mismatch(c, index->first, "an index", "int or array[] int");
    return type.array_rank == 1;
}

static leap_type indexed_type(leap_checker *c, const leap_expr *e)
{
    static const leap_type_kind shapes[2][2] = {{LEAP_TYPE_REAL, LEAP_TYPE_ROW_VECTOR},
                                                {LEAP_TYPE_VECTOR, LEAP_TYPE_MATRIX}};
    leap_type whole = leap_check_expression(c, e->args[0]);
    int n_dimensions = leap_type_rank(whole);
    if (e->n_indices > n_dimensions)
        leap_source_fail(c->source, e->span, "too many indices: %s takes %d, not %d",
                         leap_type_name(c->arena, whole), n_dimensions, e->n_indices);
    leap_type part = whole;
    bool is_kept[2] = {true, true}; /* the dimensions of the vector or matrix */
    for (int i = 0; i < e->n_indices; i++) {
        bool keeps = check_index(c, &e->indices[i]);
        if (i < whole.array_rank)
            part.array_rank -= !keeps;
        else
            is_kept[i - whole.array_rank] = keeps;
    }
    if (is_kept[0] && is_kept[1])
        return part;
    part.kind = shapes[is_kept[0]][is_kept[1] && leap_type_kind_rank(whole.kind) == 2];
    if (leap_type_kind_scalar(whole.kind) == LEAP_TYPE_COMPLEX)
        part.kind = leap_type_kind_complex(part.kind);
    return part;
}

static leap_type infer_type(leap_checker *c, leap_expr *e)
{
    leap_type type = {0};
    switch (e->kind) {
    case LEAP_EXPR_INT:
        return (leap_type){.kind = LEAP_TYPE_INT};
    case LEAP_EXPR_REAL:
        return (leap_type){.kind = LEAP_TYPE_REAL};
    case LEAP_EXPR_IMAGINARY:
        return (leap_type){.kind = LEAP_TYPE_COMPLEX};
    case LEAP_EXPR_STRING:
        return (leap_type){.kind = LEAP_TYPE_STRING};
    case LEAP_EXPR_VARIABLE:
        return variable_type(c, e);
    case LEAP_EXPR_UNARY:
    case LEAP_EXPR_BINARY:
        return operator_type(c, e);
    case LEAP_EXPR_TERNARY:
        leap_check_condition(c, e->args[0]);
        return unify(c, e, 1, "the branches of '?:'");
    case LEAP_EXPR_CALL:
        leap_check_call(c, e);
        if (e->type.kind == LEAP_TYPE_VOID)
            leap_source_fail(c->source, e->span, "'%s' returns no value", e->name);
        return e->type;
    case LEAP_EXPR_INDEX:
        return indexed_type(c, e);
    case LEAP_EXPR_MEMBER:
        return member_type(c, e);
    case LEAP_EXPR_ARRAY:
        type = unify(c, e, 0, "the elements of '{...}'");
        type.array_rank++;
        return type;
    case LEAP_EXPR_ROW_VECTOR:
        return row_vector_type(c, e);
    case LEAP_EXPR_TUPLE:
        return tuple_type(c, e);
    }
    return type;
}

static bool is_made_of_data(const leap_expr *e)
{
    if (e->kind == LEAP_EXPR_CALL && strcmp(e->name, "target") == 0)
        return false;
    if ((e->kind == LEAP_EXPR_CALL || e->kind == LEAP_EXPR_MEMBER) &&
        leap_type_is_discrete(e->type))
        return true;
    bool is_data = true;
    for (int i = 0; i < e->n_args; i++)
        is_data &= e->args[i]->is_data;
    for (int i = 0; i < e->n_indices; i++) {
        const leap_index *index = &e->indices[i];
        is_data &=
            (!index->first || index->first->is_data) && (!index->last || index->last->is_data);
    }
    return is_data;
}

leap_type leap_check_expression(leap_checker *c, leap_expr *e)
{
    e->type = infer_type(c, e);
    if (e->kind != LEAP_EXPR_VARIABLE)
        e->is_data = is_made_of_data(e);
    return e->type;
}

void leap_check_condition(leap_checker *c, leap_expr *e)
{
    leap_type type = leap_check_expression(c, e);
    if (leap_type_is(type, LEAP_TYPE_REAL))
        leap_source_fail(c->source, leap_expr_start(e),
                         "a real is no longer a condition; compare it, as in 'x != 0'");
    if (!leap_type_is(type, LEAP_TYPE_INT))
        leap_check_mismatch(c, e, "a condition", "int");
}
