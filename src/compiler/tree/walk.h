/* Copying syntax trees, adding to them and asking about them. Call inside leap_arena_run. */
#ifndef LEAP_COMPILER_TREE_WALK_H
#define LEAP_COMPILER_TREE_WALK_H

#include "base/arena.h"
#include "lang/ast.h"

/* A deep copy, which may be changed. It shares the functions that it calls, and tuples' members. */
leap_stmt *leap_tree_copy(leap_arena *arena, const leap_stmt *stmt);
leap_expr *leap_tree_copy_node(leap_arena *arena, const leap_expr *expr);

leap_expr *leap_tree_int(leap_arena *arena, leap_span span, int64_t value);
leap_expr *leap_tree_variable(leap_arena *arena, leap_span span, const char *name, leap_type type);
/* These take their place from the first operand, and the first two are ints. */
leap_expr *leap_tree_binary(leap_arena *arena, leap_expr *a, leap_operator op, leap_expr *b);
leap_expr *leap_tree_call(leap_arena *arena, const char *name, leap_expr *a, leap_expr *b_or_null);
leap_expr *leap_tree_element(leap_arena *arena, leap_expr *array, leap_expr *index);

leap_stmt *leap_tree_statement(leap_arena *arena, leap_stmt stmt);
/* Of the statements that are not NULL. */
leap_stmt *leap_tree_block(leap_arena *arena, leap_stmt *const *statements, int count);

/* Whether the expression calls one of these built-in functions, whose names spaces separate. */
bool leap_tree_calls(const leap_expr *expr, const char *names);
/* The name of the variable that the expression is, or is an indexed part or a member of; or NULL.
 */
const char *leap_tree_base_name(const leap_expr *expr);
/* Whether the expression, which may be NULL, reads a variable of that name. */
bool leap_tree_mentions(const leap_expr *expr, const char *name);
/* The statements within this one, which may be NULL, that give a value to a variable of that name.
 */
int leap_tree_count_writes(const leap_stmt *stmt, const char *name);

#endif
