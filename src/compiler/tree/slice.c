/* Leaves out of a draw's blocks the statements that serve only dropped variables. Dead code
 * elimination would keep them for their checks. Variables are told apart by name alone, which can
 * only keep more than is needed. */
#include <string.h>

#include "compiler/tree/slice.h"
#include "compiler/tree/walk.h"
#include "lang/names.h"

typedef struct {
    leap_arena *arena;
    int n_needed;
    const char **needed;
    bool keeps_random; /* leaving out a random number would change those after it */
} slicer;

static bool is_needed(const slicer *s, const char *name)
{
    for (int i = 0; i < s->n_needed; i++)
        if (strcmp(s->needed[i], name) == 0)
            return true;
    return false;
}

static void need(slicer *s, const char *name)
{
    if (!is_needed(s, name))
        LEAP_APPEND(s->arena, s->needed, s->n_needed, name);
}

static void need_all_in(slicer *s, const leap_expr *expr)
{
    if (!expr)
        return;
    if (expr->kind == LEAP_EXPR_VARIABLE)
        need(s, expr->name);
    for (int i = 0; i < expr->n_args; i++)
        need_all_in(s, expr->args[i]);
    for (int i = 0; i < expr->n_indices; i++) {
        need_all_in(s, expr->indices[i].first);
        need_all_in(s, expr->indices[i].last);
    }
}

static void need_all_in_type(slicer *s, const leap_sized_type *declared)
{
    for (int d = 0; d < declared->n_sizes; d++)
        need_all_in(s, declared->sizes[d]);
    for (int i = 0; declared->members && i < declared->type.n_members; i++)
        need_all_in_type(s, &declared->members[i]);
    const leap_expr *bounds[] = {declared->lower, declared->upper, declared->offset,
                                 declared->multiplier};
    for (size_t i = 0; i < LEAP_COUNT(bounds); i++)
        need_all_in(s, bounds[i]);
}

static bool is_needed_place(const slicer *s, const leap_expr *place)
{
    if (place->kind == LEAP_EXPR_VARIABLE)
        return is_needed(s, place->name);
    bool is_any = false;
    for (int i = 0; i < (place->kind == LEAP_EXPR_TUPLE ? place->n_args : 1); i++)
        is_any |= is_needed_place(s, place->args[i]);
    return is_any;
}

static bool is_random(const leap_expr *expr)
{
    if (!expr)
        return false;
    bool is_any = expr->kind == LEAP_EXPR_CALL && leap_name_ends(expr->name, "_rng");
    for (int i = 0; i < expr->n_args; i++)
        is_any |= is_random(expr->args[i]);
    for (int i = 0; i < expr->n_indices; i++)
        is_any |= is_random(expr->indices[i].first) || is_random(expr->indices[i].last);
    return is_any;
}

static bool has_purpose(const slicer *s, const leap_stmt *stmt)
{
    if (s->keeps_random && (is_random(stmt->value) || is_random(stmt->place) ||
                            is_random(stmt->lower) || is_random(stmt->upper)))
        return true;
    if (stmt->kind == LEAP_STMT_DECLARE)
        return is_needed(s, stmt->name);
    if (stmt->kind == LEAP_STMT_ASSIGN)
        return is_needed_place(s, stmt->place);
    return stmt->kind != LEAP_STMT_JACOBIAN && stmt->kind != LEAP_STMT_BLOCK && !stmt->body;
}

/* Gives a copy in which what is left out is an empty block, and returns whether any of it stays. */
static bool slice(slicer *s, const leap_stmt *stmt, leap_stmt **out)
{
    if (!stmt)
        return false;
    leap_stmt *copy = *out = leap_tree_statement(s->arena, *stmt);
    copy->statements = LEAP_NEW(s->arena, leap_stmt *, (size_t)stmt->n_statements);
    bool stays = has_purpose(s, stmt);
    for (int i = stmt->n_statements - 1; i >= 0; i--)
        stays |= slice(s, stmt->statements[i], &copy->statements[i]);
    stays |= slice(s, stmt->body, &copy->body);
    stays |= slice(s, stmt->otherwise, &copy->otherwise);
    if (!stays) {
        *copy = (leap_stmt){.kind = LEAP_STMT_BLOCK, .span = stmt->span};
        return false;
    }
    const leap_expr *read[] = {stmt->place, stmt->value, stmt->lower, stmt->upper};
    for (size_t i = 0; i < LEAP_COUNT(read); i++)
        need_all_in(s, read[i]);
    for (int i = 0; i < stmt->n_args; i++)
        need_all_in(s, stmt->args[i]);
    if (stmt->declared)
        need_all_in_type(s, stmt->declared);
    return true;
}

static leap_ast *slice_blocks(slicer *s, const leap_ast *ast, const leap_block_kind *kinds,
                              size_t n_kinds)
{
    leap_ast *sliced = LEAP_NEW(s->arena, leap_ast, 1);
    *sliced = *ast;
    for (int n_before = -1; n_before < s->n_needed;) {
        n_before = s->n_needed;
        for (size_t k = 0; k < n_kinds; k++) {
            s->keeps_random = kinds[k] == LEAP_BLOCK_TRANSFORMED_DATA;
            slice(s, ast->blocks[kinds[k]], &sliced->blocks[kinds[k]]);
        }
    }
    return sliced;
}

const leap_ast *leap_slice_draw(leap_arena *arena, const leap_ast *ast, const leap_plan *plan)
{
    static const leap_block_kind kinds[] = {LEAP_BLOCK_GENERATED_QUANTITIES,
                                            LEAP_BLOCK_TRANSFORMED_PARAMETERS};
    if (plan->n_dropped == 0)
        return ast;
    slicer s = {.arena = arena};
    for (size_t k = 0; k < LEAP_COUNT(kinds); k++) {
        for (int i = 0; i < ast->blocks[kinds[k]]->n_statements; i++) {
            const leap_stmt *stmt = ast->blocks[kinds[k]]->statements[i];
            if (stmt->kind == LEAP_STMT_DECLARE && !leap_plan_drops(plan, stmt->name))
                need(&s, stmt->name);
        }
    }
    return slice_blocks(&s, ast, kinds, LEAP_COUNT(kinds));
}

static leap_sized_type drop_constraint(leap_arena *arena, const leap_sized_type *declared)
{
    leap_sized_type plain = {
        .type = declared->type, .n_sizes = declared->n_sizes, .sizes = declared->sizes};
    if (declared->members)
        plain.members = LEAP_NEW(arena, leap_sized_type, (size_t)declared->type.n_members);
    for (int i = 0; plain.members && i < declared->type.n_members; i++)
        plain.members[i] = drop_constraint(arena, &declared->members[i]);
    return plain;
}

static leap_stmt *drop_constraints(leap_arena *arena, const leap_stmt *stmt)
{
    leap_stmt *copy = leap_tree_statement(arena, *stmt);
    if (stmt->declared) {
        copy->declared = LEAP_NEW(arena, leap_sized_type, 1);
        *copy->declared = drop_constraint(arena, stmt->declared);
    }
    copy->statements = LEAP_NEW(arena, leap_stmt *, (size_t)stmt->n_statements);
    for (int i = 0; i < stmt->n_statements; i++)
        copy->statements[i] = drop_constraints(arena, stmt->statements[i]);
    return copy;
}

leap_ast *leap_slice_program(leap_arena *arena, const leap_ast *ast, const char *const *kept,
                             int n_kept)
{
    static const leap_block_kind kinds[] = {
        LEAP_BLOCK_GENERATED_QUANTITIES, LEAP_BLOCK_TRANSFORMED_PARAMETERS, LEAP_BLOCK_PARAMETERS,
        LEAP_BLOCK_TRANSFORMED_DATA, LEAP_BLOCK_DATA};
    slicer s = {.arena = arena};
    for (int i = 0; i < n_kept; i++)
        need(&s, kept[i]);
    leap_ast whole = *ast;
    whole.blocks[LEAP_BLOCK_PARAMETERS] =
        drop_constraints(arena, ast->blocks[LEAP_BLOCK_PARAMETERS]);
    whole.blocks[LEAP_BLOCK_MODEL] =
        leap_tree_statement(arena, (leap_stmt){.kind = LEAP_STMT_BLOCK});
    return slice_blocks(&s, &whole, kinds, LEAP_COUNT(kinds));
}
