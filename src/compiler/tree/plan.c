/* Reads the parts of a plan that the data block and the data decide without compiling. */
#include "compiler/tree/plan.h"

#include <inttypes.h>
#include <string.h>

/* Past this, a loop over columns gains nothing from knowing its count. */
enum { MAX_KNOWN_COLUMNS = 64 };

static bool is_variable(const leap_expr *expr, const char *name)
{
    return expr->kind == LEAP_EXPR_VARIABLE && strcmp(expr->name, name) == 0;
}

/* Whether name is the first size of one of the block's variables, or a later one. */
static bool is_size_in(const leap_stmt *block, const char *name, bool first)
{
    for (int i = 0; i < block->n_statements; i++) {
        const leap_sized_type *declared = block->statements[i]->declared;
        for (int d = 0; declared && d < declared->n_sizes; d++)
            if ((d == 0) == first && is_variable(declared->sizes[d], name))
                return true;
    }
    return false;
}

static bool is_size(const leap_ast *ast, const char *name, bool first)
{
    return is_size_in(ast->blocks[LEAP_BLOCK_DATA], name, first) ||
           is_size_in(ast->blocks[LEAP_BLOCK_TRANSFORMED_DATA], name, first);
}

static bool tests(const leap_expr *condition, const char *name)
{
    if (condition->kind == LEAP_EXPR_UNARY && condition->op == LEAP_OPERATOR_NOT)
        return tests(condition->args[0], name);
    if (condition->kind != LEAP_EXPR_BINARY)
        return is_variable(condition, name);
    if (condition->op == LEAP_OPERATOR_AND || condition->op == LEAP_OPERATOR_OR)
        return tests(condition->args[0], name) || tests(condition->args[1], name);
    return condition->args[1]->kind == LEAP_EXPR_INT && is_variable(condition->args[0], name);
}

static bool branches_on(const leap_stmt *stmt, const char *name)
{
    if (!stmt)
        return false;
    if (stmt->kind == LEAP_STMT_IF && tests(stmt->value, name))
        return true;
    for (int i = 0; i < stmt->n_statements; i++)
        if (branches_on(stmt->statements[i], name))
            return true;
    return branches_on(stmt->body, name) || branches_on(stmt->otherwise, name);
}

static bool is_flag(const leap_ast *ast, const char *name)
{
    return branches_on(ast->blocks[LEAP_BLOCK_TRANSFORMED_PARAMETERS], name) ||
           branches_on(ast->blocks[LEAP_BLOCK_MODEL], name);
}

static void find_known(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                       const leap_data_view *view)
{
    const leap_stmt *data = ast->blocks[LEAP_BLOCK_DATA];
    leap_known_int *row_counts = NULL;
    int n_row_counts = 0;
    for (int i = 0; i < data->n_statements; i++) {
        const leap_sized_type *declared = data->statements[i]->declared;
        leap_known_int known = {.name = data->statements[i]->name};
        if (!declared || declared->type.kind != LEAP_TYPE_INT || declared->n_sizes > 0 ||
            !view->peek_int(view->context, known.name, &known.value))
            continue;
        bool counts_rows = is_size(ast, known.name, true);
        bool is_small = known.value >= 0 && known.value <= MAX_KNOWN_COLUMNS;
        if (is_small && (known.value == 0 || is_size(ast, known.name, false) ||
                         (!counts_rows && is_flag(ast, known.name)))) {
            LEAP_APPEND(arena, plan->known, plan->n_known, known);
        } else if (counts_rows) {
            for (int j = 0; j < n_row_counts && !known.same_as; j++)
                if (row_counts[j].value == known.value)
                    known.same_as = row_counts[j].name;
            if (known.same_as)
                LEAP_APPEND(arena, plan->known, plan->n_known, known);
            else
                LEAP_APPEND(arena, row_counts, n_row_counts, known);
        }
    }
}

void leap_plan_read_data(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                         const leap_data_view *view)
{
    const leap_stmt *data = ast->blocks[LEAP_BLOCK_DATA];
    find_known(plan, arena, ast, view);
    for (int i = 0; i < data->n_statements; i++) {
        const leap_sized_type *declared = data->statements[i]->declared;
        if (!declared || declared->n_sizes == 0)
            continue;
        const char *name = data->statements[i]->name;
        const bool is_int = declared->type.kind == LEAP_TYPE_INT;
        const leap_narrow_array array = {name, view->element_bytes(view->context, name, is_int)};
        if (array.bytes < (int)sizeof(int64_t))
            LEAP_APPEND(arena, plan->narrow, plan->n_narrow, array);
    }
}

bool leap_plan_drops(const leap_plan *plan, const char *name)
{
    for (int i = 0; i < plan->n_dropped; i++)
        if (strcmp(plan->dropped[i], name) == 0)
            return true;
    return false;
}

void leap_plan_print(const leap_plan *plan, FILE *stream)
{
    static const char *const lanes[] = {"", ", rows in the lanes", ", chains in the lanes"};
    fprintf(stream, "%s of %d, batches of up to %d%s%s%s%s", plan->for_gpu ? "warps" : "vectors",
            plan->vector_width, plan->batch_width, lanes[plan->lanes],
            plan->with_initial ? ", initial values" : "",
            plan->checks_terms ? ", checked terms" : "",
            plan->is_unoptimised ? ", not optimised" : "");
    if (plan->keeps_data_checks)
        fputs(", data checked in the density", stream);
    if (plan->without_gradient)
        fputs(", no gradient", stream);
    if (plan->without_jacobian)
        fputs(", no Jacobian", stream);
    if (plan->with_constants)
        fputs(", all constants", stream);
    if (plan->has_local_parameters)
        fputs(", local parameters", stream);
    if (plan->is_generate_only)
        fputs(", given draws and no density", stream);
    for (int i = 0; i < plan->n_known; i++) {
        const leap_known_int *known = &plan->known[i];
        if (known->same_as)
            fprintf(stream, ", %s = %s", known->name, known->same_as);
        else
            fprintf(stream, ", %s = %" PRId64, known->name, known->value);
    }
    for (int i = 0; i < plan->comparisons.count; i++)
        fprintf(stream, ", %s", plan->comparisons.texts[i]);
    for (int i = 0; i < plan->n_narrow; i++)
        fprintf(stream, ", %s in %d bits", plan->narrow[i].name, 8 * plan->narrow[i].bytes);
    for (int i = 0; i < plan->n_dropped; i++)
        fprintf(stream, ", %s dropped", plan->dropped[i]);
    if (plan->collapsing == LEAP_COLLAPSE_ALWAYS)
        fputs(", every row loop collapsed", stream);
    for (int i = 0; i < plan->collapse_choices.n_loops; i++)
        if (plan->collapse_choices.loops[i].collapses)
            fprintf(stream, ", row loop %d collapsed%s", i + 1,
                    plan->collapse_choices.loops[i].may_spill ? " or balanced" : "");
    fputc('\n', stream);
}
