/* Programs that stanc 2.39 accepts, and the trees that they give. */
#include <glob.h>

#include "lang/symbols.h"
#include "tests/lang/fixture.h"

/* Counts the expressions of each kind, all of which must have a type. */
static void visit_expr(const leap_expr *e, int *n_seen)
{
    if (!e)
        return;
    n_seen[e->kind]++;
    CHECK(e->type.kind != LEAP_TYPE_VOID ||
          (e->function && e->function->result.kind == LEAP_TYPE_VOID));
    CHECK(e->type.kind != LEAP_TYPE_FUNCTION || e->function);
    CHECK(!e->function || e->function->body);
    for (int i = 0; i < e->n_args; i++)
        visit_expr(e->args[i], n_seen);
    for (int i = 0; i < e->n_indices; i++) {
        visit_expr(e->indices[i].first, n_seen);
        visit_expr(e->indices[i].last, n_seen);
    }
}

typedef struct {
    int expressions[LEAP_EXPR_TUPLE + 1], statements[LEAP_STMT_FATAL_ERROR + 1];
} census;

static void visit_type(const leap_sized_type *sized, census *seen)
{
    const leap_expr *bounds[] = {sized->lower, sized->upper, sized->offset, sized->multiplier};
    for (size_t i = 0; i < LEAP_COUNT(bounds); i++)
        visit_expr(bounds[i], seen->expressions);
    for (int i = 0; i < sized->n_sizes; i++)
        visit_expr(sized->sizes[i], seen->expressions);
    for (int i = 0; i < sized->type.n_members; i++)
        visit_type(&sized->members[i], seen);
}

static void visit_stmt(const leap_stmt *s, census *seen)
{
    if (!s)
        return;
    seen->statements[s->kind]++;
    const leap_expr *parts[] = {s->place, s->value, s->lower, s->upper};
    for (size_t i = 0; i < LEAP_COUNT(parts); i++)
        visit_expr(parts[i], seen->expressions);
    for (int i = 0; i < s->n_args; i++)
        visit_expr(s->args[i], seen->expressions);
    if (s->declared)
        visit_type(s->declared, seen);
    visit_stmt(s->body, seen);
    visit_stmt(s->otherwise, seen);
    for (int i = 0; i < s->n_statements; i++)
        visit_stmt(s->statements[i], seen);
}

static void test_whole_grammar_is_typed(leap_arena *arena)
{
    glob_t found;
    CHECK(glob(SUITE_FOLDER "/programs/*.stan", 0, NULL, &found) == 0);
    census seen = {0};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const leap_ast *ast = accepted_file(arena, found.gl_pathv[i]);
        for (int k = 0; k < ast->n_functions; k++)
            visit_stmt(ast->functions[k]->body, &seen);
        for (int k = 0; k < LEAP_N_BLOCKS; k++)
            visit_stmt(ast->blocks[k], &seen);
    }
    globfree(&found);
    for (size_t i = 0; i < LEAP_COUNT(seen.expressions); i++)
        CHECK(seen.expressions[i] > 0);
    for (size_t i = 0; i < LEAP_COUNT(seen.statements); i++)
        CHECK(seen.statements[i] > 0);
}

static void test_declarations(leap_arena *arena)
{
    const leap_ast *ast = accepted(arena, "data { array[4] cov_matrix[3] a, b;"
                                          "real<upper=2, lower=1> c; tuple(int, simplex[5]) d; }");
    const leap_stmt *data = ast->blocks[LEAP_BLOCK_DATA];
    CHECK(data->n_statements == 4 && ast->blocks[LEAP_BLOCK_MODEL]->n_statements == 0);
    CHECK_TEXT(data->statements[1]->name, "b");
    const leap_sized_type *b = data->statements[1]->declared, *c = data->statements[2]->declared;
    CHECK_TEXT(b->constraint, "cov_matrix");
    CHECK(b->n_sizes == 3 && b->sizes[0]->integer == 4 && b->sizes[2]->integer == 3);
    CHECK(c->lower->integer == 1 && c->upper->integer == 2 && !c->constraint);
    CHECK(data->statements[3]->declared->members[1].sizes[0]->integer == 5);
}

static void test_else_takes_nearest_if(leap_arena *arena)
{
    const leap_ast *ast = accepted(arena, "model { if (1) if (2) print(3); else print(4); }");
    const leap_stmt *outer = ast->blocks[LEAP_BLOCK_MODEL]->statements[0];
    CHECK(!outer->otherwise && outer->body->otherwise->args[0]->integer == 4);
}

static void test_overloads(leap_arena *arena)
{
    const leap_ast *ast = accepted(
        arena, "functions { real f(real x); real f(complex x) { return 0; }"
               "real f(real x) { return 1; } real exp(real x, real y) { return 2; }"
               "real g(array[] real x, int a, int b, real c) { return 3; }"
               "real g(array[] real x, int a, int b, int c) { return 4; }"
               "}"
               "model { print(f(1), f(1i), exp(1), exp(1, 2), reduce_sum(g, {1.0}, 1, 2)); }");
    leap_expr **calls = ast->blocks[LEAP_BLOCK_MODEL]->statements[0]->args;
    CHECK(calls[0]->function == ast->functions[2] && calls[1]->function == ast->functions[1]);
    CHECK(!calls[2]->function && calls[3]->function == ast->functions[3]);
    CHECK(!calls[4]->function && calls[4]->args[0]->function == ast->functions[5]);
}

static void test_tilde(leap_arena *arena)
{
    const leap_ast *ast = accepted(
        arena, "functions { real d_lpdf(real y) { return 0; } real d_lpmf(int y) { return 1; }"
               "real d_lcdf(real y) { return 2; } real d_lccdf(real y) { return 3; }"
               "real d_lcdf(int y) { return 4; } }"
               "model { 1 ~ normal(2, 3); 1 ~ poisson(2) T[,]; 1 ~ d() T[0, 1];"
               "1.5 ~ d() T[0, 2.5]; target += d_lupdf(1); }");
    leap_stmt **s = ast->blocks[LEAP_BLOCK_MODEL]->statements;
    CHECK_TEXT(s[0]->value->name, "normal_lpdf");
    CHECK(s[0]->value->n_args == 3 && s[0]->value->args[0]->integer == 1 && !s[0]->value->function);
    CHECK_TEXT(s[1]->value->name, "poisson_lpmf");
    CHECK(!s[1]->lower && !s[1]->upper);
    CHECK_TEXT(s[2]->value->name, "d_lpmf");
    CHECK(s[2]->value->function == ast->functions[1] && s[2]->lcdf.function == ast->functions[4]);
    CHECK(s[3]->value->function == ast->functions[0] && s[3]->lower && s[3]->upper);
    CHECK(s[3]->lcdf.function == ast->functions[2] && s[3]->lccdf.function == ast->functions[3]);
    CHECK_TEXT(s[4]->value->name, "d_lupdf");
    CHECK(s[4]->value->function == ast->functions[0]);
}

static void test_library(leap_arena *arena)
{
    leap_ast *ast = NULL;
    leap_error err;
    const char *text = "any exp(any x, real lower) { return primitive(\"exp\", unknown); }";
    CHECK(leap_lang_parse_library(arena, "exp.stan", text, &ast, &err) == LEAP_OK);
    const leap_function *f = ast->functions[0];
    CHECK(f->result.kind == LEAP_TYPE_ANY && f->arguments[0].type.kind == LEAP_TYPE_ANY);
    CHECK_TEXT(f->body->statements[0]->value->args[0]->name, "exp");
    CHECK(leap_lang_parse_library(arena, "bad.stan", "real f(", &ast, &err) == LEAP_BAD_INPUT);
    CHECK_CONTAINS(err.message, "bad.stan:1:8: expected a type");
}

static void test_promotion_costs(void)
{
    leap_type i = {.kind = LEAP_TYPE_INT}, r = {.kind = LEAP_TYPE_REAL};
    leap_type z = {.kind = LEAP_TYPE_COMPLEX}, v = {.kind = LEAP_TYPE_VECTOR};
    leap_type ints = {.kind = LEAP_TYPE_INT, .array_rank = 2};
    leap_type reals = {.kind = LEAP_TYPE_REAL, .array_rank = 2};
    leap_type narrow = {LEAP_TYPE_TUPLE, 0, 2, (leap_type[]){i, ints}};
    leap_type wide = {LEAP_TYPE_TUPLE, 0, 2, (leap_type[]){z, reals}};
    CHECK(leap_type_promotion_cost(v, v) == 0 && leap_type_promotion_cost(wide, wide) == 0);
    CHECK(leap_type_promotion_cost(i, r) == 1 && leap_type_promotion_cost(ints, reals) == 1);
    CHECK(leap_type_promotion_cost(i, z) == 2 && leap_type_promotion_cost(narrow, wide) == 3);
    CHECK(leap_type_promotion_cost(r, i) == -1 && leap_type_promotion_cost(r, v) == -1);
    CHECK(leap_type_promotion_cost(i, reals) == -1 && leap_type_promotion_cost(wide, narrow) == -1);
}

/* Signatures are read on first use, so a slip in the table would otherwise wait for a user. */
static void test_every_builtin_has_signatures(leap_arena *arena)
{
    leap_symbols table = leap_symbols_start(arena);
    CHECK(table.n_symbols > 500);
    for (int i = 0; i < table.n_symbols; i++)
        CHECK(leap_symbol_overloads(&table, table.symbols[i])->n_signatures > 0);
}

static void tests(void *arena)
{
    test_whole_grammar_is_typed(arena);
    test_declarations(arena);
    test_else_takes_nearest_if(arena);
    test_overloads(arena);
    test_tilde(arena);
    test_library(arena);
    test_promotion_costs();
    test_every_builtin_has_signatures(arena);
}

int main(void)
{
    return run_tests(tests);
}
