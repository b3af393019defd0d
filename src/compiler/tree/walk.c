#include "compiler/tree/walk.h"

#include <string.h>

#include "lang/names.h"

static const leap_type int_type = {.kind = LEAP_TYPE_INT};

leap_expr *leap_tree_copy_node(leap_arena *arena, const leap_expr *expr)
{
    leap_expr *copy = LEAP_NEW(arena, leap_expr, 1);
    *copy = *expr;
    copy->args = LEAP_NEW(arena, leap_expr *, (size_t)expr->n_args);
    copy->indices = LEAP_NEW(arena, leap_index, (size_t)expr->n_indices);
    for (int i = 0; i < expr->n_args; i++)
        copy->args[i] = expr->args[i];
    for (int i = 0; i < expr->n_indices; i++)
        copy->indices[i] = expr->indices[i];
    return copy;
}

static leap_expr *copy_expr(leap_arena *arena, const leap_expr *expr)
{
    if (!expr)
        return NULL;
    leap_expr *copy = leap_tree_copy_node(arena, expr);
    for (int i = 0; i < expr->n_args; i++)
        copy->args[i] = copy_expr(arena, expr->args[i]);
    for (int i = 0; i < expr->n_indices; i++) {
        copy->indices[i].first = copy_expr(arena, expr->indices[i].first);
        copy->indices[i].last = copy_expr(arena, expr->indices[i].last);
    }
    return copy;
}

static leap_sized_type copy_type(leap_arena *arena, const leap_sized_type *type)
{
    leap_sized_type copy = *type;
    copy.sizes = LEAP_NEW(arena, leap_expr *, (size_t)type->n_sizes);
    for (int d = 0; d < type->n_sizes; d++) {
        const bool is_repeated = d > 0 && type->sizes[d] == type->sizes[d - 1];
        copy.sizes[d] = is_repeated ? copy.sizes[d - 1] : copy_expr(arena, type->sizes[d]);
    }
    leap_expr **bounds[] = {&copy.lower, &copy.upper, &copy.offset, &copy.multiplier};
    for (size_t i = 0; i < LEAP_COUNT(bounds); i++)
        *bounds[i] = copy_expr(arena, *bounds[i]);
    return copy;
}

leap_stmt *leap_tree_copy(leap_arena *arena, const leap_stmt *stmt)
{
    if (!stmt)
        return NULL;
    leap_stmt *copy = leap_tree_statement(arena, *stmt);
    leap_expr **parts[] = {&copy->place, &copy->value, &copy->lower, &copy->upper};
    for (size_t i = 0; i < LEAP_COUNT(parts); i++)
        *parts[i] = copy_expr(arena, *parts[i]);
    if (stmt->declared) {
        copy->declared = LEAP_NEW(arena, leap_sized_type, 1);
        *copy->declared = copy_type(arena, stmt->declared);
    }
    copy->body = leap_tree_copy(arena, stmt->body);
    copy->otherwise = leap_tree_copy(arena, stmt->otherwise);
    copy->statements = LEAP_NEW(arena, leap_stmt *, (size_t)stmt->n_statements);
    for (int i = 0; i < stmt->n_statements; i++)
        copy->statements[i] = leap_tree_copy(arena, stmt->statements[i]);
    return copy;
}

static leap_expr *make(leap_arena *arena, leap_expr expr, leap_expr *a, leap_expr *b)
{
    expr.args = (leap_expr *[]){a, b};
    expr.n_args = (a != NULL) + (b != NULL);
    expr.span = a ? a->span : expr.span;
    expr.is_data = true;
    return leap_tree_copy_node(arena, &expr);
}

leap_expr *leap_tree_int(leap_arena *arena, leap_span span, int64_t value)
{
    return make(arena, (leap_expr){LEAP_EXPR_INT, span, int_type, .integer = value}, NULL, NULL);
}

leap_expr *leap_tree_variable(leap_arena *arena, leap_span span, const char *name, leap_type type)
{
    return make(arena, (leap_expr){LEAP_EXPR_VARIABLE, span, type, .name = name}, NULL, NULL);
}

leap_expr *leap_tree_binary(leap_arena *arena, leap_expr *a, leap_operator op, leap_expr *b)
{
    return make(arena, (leap_expr){LEAP_EXPR_BINARY, .type = int_type, .op = op}, a, b);
}

leap_expr *leap_tree_call(leap_arena *arena, const char *name, leap_expr *a, leap_expr *b_or_null)
{
    return make(arena, (leap_expr){LEAP_EXPR_CALL, .type = int_type, .name = name}, a, b_or_null);
}

leap_expr *leap_tree_element(leap_arena *arena, leap_expr *array, leap_expr *index)
{
    const leap_expr element = {LEAP_EXPR_INDEX, .type = {.kind = array->type.kind}, .n_indices = 1,
                               .indices = &(leap_index){.first = index}};
    return make(arena, element, array, NULL);
}

leap_stmt *leap_tree_statement(leap_arena *arena, leap_stmt stmt)
{
    leap_stmt *copy = LEAP_NEW(arena, leap_stmt, 1);
    *copy = stmt;
    return copy;
}

leap_stmt *leap_tree_block(leap_arena *arena, leap_stmt *const *statements, int count)
{
    leap_stmt *block = leap_tree_statement(arena, (leap_stmt){LEAP_STMT_BLOCK, .span = {0, 1, 1}});
    for (int i = 0; i < count; i++)
        if (statements[i])
            LEAP_APPEND(arena, block->statements, block->n_statements, statements[i]);
    return block;
}

bool leap_tree_calls(const leap_expr *expr, const char *names)
{
    return expr->kind == LEAP_EXPR_CALL && !expr->function && leap_name_is_among(expr->name, names);
}

const char *leap_tree_base_name(const leap_expr *expr)
{
    while (expr->kind == LEAP_EXPR_INDEX || expr->kind == LEAP_EXPR_MEMBER)
        expr = expr->args[0];
    return expr->kind == LEAP_EXPR_VARIABLE ? expr->name : NULL;
}

bool leap_tree_mentions(const leap_expr *expr, const char *name)
{
    if (!expr)
        return false;
    bool is_any = expr->kind == LEAP_EXPR_VARIABLE && strcmp(expr->name, name) == 0;
    for (int i = 0; i < expr->n_args; i++)
        is_any |= leap_tree_mentions(expr->args[i], name);
    for (int i = 0; i < expr->n_indices; i++)
        is_any |= leap_tree_mentions(expr->indices[i].first, name) ||
                  leap_tree_mentions(expr->indices[i].last, name);
    return is_any;
}

int leap_tree_count_writes(const leap_stmt *stmt, const char *name)
{
    if (!stmt)
        return 0;
    int count = stmt->kind == LEAP_STMT_DECLARE ? stmt->value && strcmp(stmt->name, name) == 0
                                                : leap_tree_mentions(stmt->place, name);
    for (int i = 0; i < stmt->n_statements; i++)
        count += leap_tree_count_writes(stmt->statements[i], name);
    return count + leap_tree_count_writes(stmt->body, name) +
           leap_tree_count_writes(stmt->otherwise, name);
}
