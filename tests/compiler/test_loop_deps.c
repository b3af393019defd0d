/* The class that the loop analysis gives to a variable v, for loops as a user would write them. */
#include "compiler/analysis/loop_deps.h"
#include "compiler/compiler.h"
#include "lang/lang.h"
#include "tests/support/check.h"

/* The model block is `before`, then `for (n in 1:N) { body }` on a line of its own, then `after`.
 */
typedef struct {
    const char *before, *body, *after;
    leap_dep_class kind;
    unsigned owned_axes;
    leap_reduction op;
    bool reads_initial;
} example;

enum { LOOP_LINE = 4 };

/* In the density, the derivative of a maximum reads the old value too. */
#define DRAW "} generated quantities {"
#define REAL "real v = b;"
#define INT "int v = K;"
#define VECTOR "vector[K] v = rep_vector(b, K);"
#define MATRIX "matrix[K, N] v = rep_matrix(b, K, N);"
#define ACCUMULATE "v = 0; for (k in 1:K) v += X[n, k] * b;"
#define FILL "for (k in 1:K) v[k] = X[n, k] * b;"
#define FORWARD "v[g[n]] = b; for (k in (g[n] + 1):K) v[k] = sin(v[k - 1]);"
#define USE "target += sin(v);"
#define USE_ALL "target += sin(sum(v));"
#define SET_IF(condition) "if (" condition ") v = b * y[n];"
#define TRIANGLE(value) "for (k in 1:K) for (j in 1:k) v[k, j] = " value ";"
#define EITHER(first, second) "if (g[n] > 1) {" first "} else {" second "}"

static const example examples[] = {
    {VECTOR, "target += v[g[n]];", "", .kind = LEAP_DEP_READ_ONLY},

    {MATRIX, "for (k in 1:K) v[k, n] = y[n];", USE_ALL, .kind = LEAP_DEP_OWNED, .owned_axes = 2},
    {VECTOR, "v[2 * n + 1] = y[n];", USE_ALL, .kind = LEAP_DEP_OWNED, .owned_axes = 1},
    {VECTOR, "v[n + 1] = sin(v[n]);", USE_ALL, .kind = LEAP_DEP_CARRIED},
    {VECTOR, "v[g[n]] = y[n];", USE_ALL, .kind = LEAP_DEP_CARRIED},

    {REAL, "if (g[n] > 1) v = v - exp(y[n]);", USE, .kind = LEAP_DEP_REDUCTION},
    {VECTOR, "v[g[n]] += y[n];", USE_ALL, .kind = LEAP_DEP_REDUCTION},
    {DRAW REAL, "v = fmax(v, y[n]);", "", .kind = LEAP_DEP_REDUCTION, .op = LEAP_REDUCTION_MAX},
    {INT, "v = min(g[n], v);", USE, .kind = LEAP_DEP_REDUCTION, .op = LEAP_REDUCTION_MIN},
    {DRAW REAL, "v = fmax(v, y[n]); print(v);", "", .kind = LEAP_DEP_CARRIED},

    {REAL, "v += exp(y[n]);" USE, "", .kind = LEAP_DEP_SCAN},
    {INT, "target += y[v] * b; v += g[n];", "", .kind = LEAP_DEP_SCAN},
    {REAL, "v += sin(v) * y[n];", USE, .kind = LEAP_DEP_CARRIED},

    {"", "real v;" ACCUMULATE USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, ACCUMULATE USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, EITHER("v = exp(y[n]);", "v = sin(b);") USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, EITHER("v = exp(y[n]);", "reject(n);") USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, "if (g[n] > 1) {" ACCUMULATE USE "}", "", .kind = LEAP_DEP_PRIVATE},
    {REAL, ACCUMULATE USE, "for (n in 1:N) {" ACCUMULATE USE "}", .kind = LEAP_DEP_PRIVATE},
    {VECTOR, FILL USE_ALL, "v = rep_vector(1, K);" USE_ALL, .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "for (k in 1:K) v[K + 1 - k] = y[n];" USE_ALL, "", .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "v[K] = b; v[1] = 0; for (k in 2:(K - 1)) v[k] = y[n];" USE_ALL, "",
     .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "v[1] = b; for (k in 2:K) v[k] = sum(v[:(k - 1)]);" USE_ALL, "",
     .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "for (k in 1:g[n]) v[k] = b; target += sum(v[:g[n]]);", "", .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "v[K] = b; for (k in 1:(K - 1)) v[K - k] = sin(v[K - k + 1]);" USE_ALL, "",
     .kind = LEAP_DEP_PRIVATE},
    {VECTOR, FORWARD "target += v[K];", "", .kind = LEAP_DEP_PRIVATE},
    {MATRIX, "v = X' * y[n];" USE_ALL, "", .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "for (k in 2:K) v[k] = y[n];" USE_ALL, "", .kind = LEAP_DEP_PRIVATE,
     .reads_initial = true},
    {REAL, SET_IF("z[n] == 1") "else " SET_IF("z[n] == 2") "else " SET_IF("z[n] == 3") USE, "",
     .kind = LEAP_DEP_PRIVATE},
    {REAL, SET_IF("g[n] < 2") SET_IF("g[n] >= 2") USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, SET_IF("w[n] == 0") SET_IF("w[n] > 0") USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, SET_IF("y[n] > b") "if (y[n] > b)" USE, "", .kind = LEAP_DEP_PRIVATE},
    {REAL, SET_IF("K > 1") USE, "", .kind = LEAP_DEP_PRIVATE, .reads_initial = true},
    {MATRIX, "if (g[n] > 1) continue;" TRIANGLE("y[n]") USE_ALL, "", .kind = LEAP_DEP_PRIVATE,
     .reads_initial = true},
    {VECTOR, "for (k in 1:z[n]) v[k] = b; target += v[1];", "", .kind = LEAP_DEP_PRIVATE},
    {VECTOR, "for (k in 1:K) v[g[k]] = y[n];" USE_ALL, "", .kind = LEAP_DEP_PRIVATE,
     .reads_initial = true},
    {MATRIX, TRIANGLE("y[n]") USE_ALL, "", .kind = LEAP_DEP_PRIVATE, .reads_initial = true},

    {REAL, ACCUMULATE, USE, .kind = LEAP_DEP_LAST_VALUE},
    {REAL, "for (k in 1:K) v = X[n, k];", USE, .kind = LEAP_DEP_LAST_VALUE},
    {REAL, ACCUMULATE USE, "for (k in 1:K) v = y[k];" USE, .kind = LEAP_DEP_LAST_VALUE},
    {REAL, SET_IF("z[n] == 1") SET_IF("z[n] > 1"), USE, .kind = LEAP_DEP_LAST_VALUE},
    {REAL, SET_IF("K > 1"), USE, .kind = LEAP_DEP_LAST_VALUE},
    {VECTOR, FILL, "v[1] = 0;" USE_ALL, .kind = LEAP_DEP_LAST_VALUE},
    {REAL "for (j in 1:K) {" USE, ACCUMULATE, "}", .kind = LEAP_DEP_LAST_VALUE},

    {REAL, "if (g[n] > 1) v = exp(y[n]);" USE, "", .kind = LEAP_DEP_CARRIED},
    {REAL, "if (g[n] > 1) v = exp(y[n]);", USE, .kind = LEAP_DEP_CARRIED},
    {REAL, EITHER("v = exp(y[n]);", "if (b > 1) reject(n);") USE, "", .kind = LEAP_DEP_CARRIED},
    {REAL, USE "v = y[n];", "", .kind = LEAP_DEP_CARRIED},
    {REAL, "for (k in 1:g[n]) v = X[n, k];" USE, "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in 1:g[n]) v[k] = y[n];" USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in 1:g[n]) v[k] = y[n];", USE_ALL, .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in 1:(K - 1)) v[k] = v[k + 1] + y[n];" USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "v[1] = b; for (k in 3:K) v[k] = b;" USE_ALL "v[2] = y[n];", "",
     .kind = LEAP_DEP_CARRIED},
    {VECTOR, EITHER(FILL, "v[1] = y[n];") USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, FORWARD "target += v[K - 1];", "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in g[n]:K) v[k] = b; target += v[K];", "", .kind = LEAP_DEP_CARRIED},
    {MATRIX, "for (k in 1:K) v[k, k] = b;" USE_ALL "v[1, 2] = y[n];", "", .kind = LEAP_DEP_CARRIED},
    {REAL, SET_IF("z[n] == 1") SET_IF("z[n] == 3") USE, "", .kind = LEAP_DEP_CARRIED},
    {REAL, SET_IF("z[n] == 1") SET_IF("z[n] == 3"), USE, .kind = LEAP_DEP_CARRIED},
    {REAL, SET_IF("g[n] == 1") SET_IF("g[n] > 1") USE, "", .kind = LEAP_DEP_CARRIED},
    {REAL, SET_IF("w[n] == 0") SET_IF("w[n] >= 1") USE, "", .kind = LEAP_DEP_CARRIED},
    /* Neither holds for NaN. */
    {REAL, SET_IF("y[n] > 0") SET_IF("y[n] <= 0") USE, "", .kind = LEAP_DEP_CARRIED},
    /* Rounding makes this condition differ between the rows. */
    {REAL, SET_IF("(y[n] + b) - y[n] > 0") USE, "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in 1:z[n]) v[k] = b; target += v[2];", "", .kind = LEAP_DEP_CARRIED},
    {VECTOR, "for (k in 1:K) v[g[k]] = y[n]; v[1] += b;" USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {MATRIX, TRIANGLE("y[n] + v[k, k]") USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {MATRIX, "if (g[n] > 1) " TRIANGLE("y[n]") USE_ALL, "", .kind = LEAP_DEP_CARRIED},
    {MATRIX, "if (g[n] > 1) {" TRIANGLE("y[n]") USE_ALL "}", USE_ALL, .kind = LEAP_DEP_CARRIED},
    {MATRIX, USE_ALL TRIANGLE("y[n]"), "", .kind = LEAP_DEP_CARRIED},
};

static const leap_loop_deps *analyse(leap_arena *arena, const example *e, leap_ir **ir)
{
    const char *text =
        leap_arena_format(arena,
                          "data { int N; int K; matrix[N, K] X; vector[N] y; array[N] int g; "
                          "array[N] int<lower=1, upper=3> z; vector<lower=0>[N] w; }\n"
                          "parameters { real b; }\nmodel { %s\nfor (n in 1:N) { %s }\n%s }",
                          e->before, e->body, e->after);
    leap_ast *ast = NULL;
    leap_error err;
    CHECK(leap_lang_load(arena, "model.stan", text, &ast, &err) == LEAP_OK);
    leap_plan *plan = LEAP_NEW(arena, leap_plan, 1);
    *ir = leap_compile_through(arena, ast, plan, "simplify-values");
    LEAP_EACH_NODE (node, *ir)
        if (node->op == LEAP_OP_FOR && node->span.line == LOOP_LINE)
            return leap_find_loop_deps(*ir, node);
    CHECK(!"the loop was found");
    return NULL;
}

static void check_class(leap_arena *arena, const example *e)
{
    leap_ir *ir = NULL;
    const leap_loop_deps *deps = analyse(arena, e, &ir);
    const leap_dep *dep = NULL;
    LEAP_EACH_NODE (node, ir)
        if (!dep && node->op == LEAP_OP_MEMORY && strcmp(node->name, "v") == 0)
            dep = leap_dep_of(deps, node);
    printf("%s | %s | %s: class %d\n", e->before, e->body, e->after, dep ? (int)dep->kind : -1);
    CHECK(dep && dep->kind == e->kind && dep->owned_axes == e->owned_axes);
    CHECK(dep->kind != LEAP_DEP_REDUCTION || dep->op == e->op);
    CHECK(dep->kind != LEAP_DEP_PRIVATE || dep->reads_initial == e->reads_initial);
    CHECK((dep->kind == LEAP_DEP_CARRIED) == (dep->culprit != NULL));
}

static void check_effects(leap_arena *arena)
{
    const example e = {
        .before = "",
        .body = "if (b > y[n]) reject(\"high\"); print(b); if (b < y[n]) fatal_error(\"low\");",
        .after = ""};
    leap_ir *ir = NULL;
    const leap_loop_deps *deps = analyse(arena, &e, &ir);
    CHECK(deps->effects == (LEAP_EFFECT_REJECTS | LEAP_EFFECT_PRINTS | LEAP_EFFECT_STOPS));
    CHECK(leap_first_effect(ir, deps, LEAP_EFFECT_REJECTS) == deps->ordered[0]);
    CHECK(leap_first_effect(ir, deps, LEAP_EFFECTS_BARRIER) == deps->ordered[1]);
    CHECK(leap_first_effect(ir, deps, LEAP_EFFECT_STOPS) == deps->ordered[deps->n_ordered - 1]);
}

static void check_all(void *arena)
{
    for (size_t i = 0; i < LEAP_COUNT(examples); i++)
        check_class(arena, &examples[i]);
    check_effects(arena);
}

int main(void)
{
    leap_arena *arena = leap_arena_create();
    leap_error err;
    CHECK(arena && leap_arena_run(arena, check_all, arena, &err) == LEAP_OK);
    leap_arena_destroy(arena);
    return 0;
}
