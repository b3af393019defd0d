/* Grouping, literals and types, as Stan's reference manuals give them. */
#include "lang/types.h"
#include "tests/lang/fixture.h"

static const leap_expr *parse(leap_arena *arena, const char *expression)
{
    const leap_ast *ast = accepted(
        arena, leap_arena_format(arena,
                                 "data { int a, b, c; real x; complex z; vector[2] v; "
                                 "row_vector[2] w; matrix[2, 2] m; complex_matrix[2, 2] zm; "
                                 "array[2] int k; array[2, 2] matrix[2, 2] ms; "
                                 "array[2] tuple(int, tuple(vector[2], real)) t; }"
                                 "model { print(%s); }",
                                 expression));
    return ast->blocks[LEAP_BLOCK_MODEL]->statements[0]->args[0];
}

static const char *bracketed(leap_arena *arena, const leap_expr *e)
{
    const char *parts[3] = {"", "", ""};
    for (int i = 0; i < e->n_args; i++)
        parts[i] = bracketed(arena, e->args[i]);
    const char *symbol = leap_operator_symbol(e->op);
    if (e->kind == LEAP_EXPR_TERNARY)
        return leap_arena_format(arena, "(%s?%s:%s)", parts[0], parts[1], parts[2]);
    if (e->kind == LEAP_EXPR_INDEX)
        return leap_arena_format(arena, "%s[]", parts[0]);
    if (e->kind == LEAP_EXPR_BINARY || e->op == LEAP_OPERATOR_TRANSPOSE)
        return leap_arena_format(arena, "(%s%s%s)", parts[0], symbol, parts[1]);
    return e->kind == LEAP_EXPR_UNARY ? leap_arena_format(arena, "(%s%s)", symbol, parts[0])
                                      : e->name;
}

static void test_precedence(leap_arena *arena)
{
    static const char *const cases[][2] = {
        {"a ? b : c ? a : b", "(a?b:(c?a:b))"},
        {"a || b ? c ? a : b : c + a", "((a||b)?(c?a:b):(c+a))"},
        {"a || b && c || a", "((a||(b&&c))||a)"},
        {"a && b == c != a", "(a&&((b==c)!=a))"},
        {"a == b < c >= a", "(a==((b<c)>=a))"},
        {"a <= b + c > a - b", "((a<=(b+c))>(a-b))"},
        {"a<-b", "(a<(-b))"},
        {"a - b - c + a", "(((a-b)-c)+a)"},
        {"a + b * c - a / b", "((a+(b*c))-(a/b))"},
        {"a / b * c % a", "(((a/b)*c)%a)"},
        {"m * v .* v ./ v * x", "((((m*v).*v)./v)*x)"},
        {"a * b %/% c %/% a", "(a*((b%/%c)%/%a))"},
        {"w * m \\ v", "(w*(m\\v))"},
        {"-m \\ v", "((-m)\\v)"},
        {"!a * +b", "((!a)*(+b))"},
        {"-a ^ b", "(-(a^b))"},
        {"a ^ b .^ c", "(a^(b.^c))"},
        {"a ^ -b ^ c * a", "((a^(-(b^c)))*a)"},
        {"-v .^ w'", "(-(v.^(w')))"},
        {"m[a]'' * v", "(((m[]')')*v)"},
        {"(a + b) * ((c))", "((a+b)*c)"},
    };
    for (size_t i = 0; i < LEAP_COUNT(cases); i++)
        CHECK_TEXT(bracketed(arena, parse(arena, cases[i][0])), cases[i][1]);
}

static void test_literals(leap_arena *arena)
{
    static const struct {
        const char *text;
        double value;
    } reals[] = {{"1.", 1.0},        {".25", 0.25},        {"1e3", 1000.0},
                 {"1.E-2", 0.01},    {".5e+1", 5.0},       {"1_0.0_1", 10.01},
                 {"2.5e1i", 25.0},   {"3000000000i", 3e9}, {"0.30000000000000004", 0.1 + 0.2},
                 {"1e999", INFINITY}};
    for (size_t i = 0; i < LEAP_COUNT(reals); i++)
        CHECK(parse(arena, reals[i].text)->real == reals[i].value);
    CHECK(parse(arena, "2_147_483_647")->integer == INT32_MAX);
    CHECK(parse(arena, "010")->integer == 10);
    CHECK_TEXT(parse(arena, "\"%s \\ // é\"")->name, "%s \\ // é");
}

static void test_indices(leap_arena *arena)
{
    const leap_index *index = parse(arena, "ms[, 1:, :2, a ? 3 : 4]")->indices;
    CHECK(index[0].is_range && !index[0].first && !index[0].last);
    CHECK(index[1].is_range && index[1].first->integer == 1 && !index[1].last);
    CHECK(index[2].is_range && !index[2].first && index[2].last->integer == 2);
    CHECK(!index[3].is_range && index[3].first->kind == LEAP_EXPR_TERNARY);
}

static const char *const typed[][2] = {
    {"a / b", "int"},
    {"a ^ b", "real"},
    {"a + z", "complex"},
    {"x < a", "int"},
    {"w * v", "real"},
    {"v * w", "matrix"},
    {"w / m", "row_vector"},
    {"a ./ v", "vector"},
    {"zm * v", "complex_vector"},
    {"-k", "array[] int"},
    {"a ? k : {x}", "array[] real"},
    {"a ? (a, x) : (z, b)", "tuple(complex, real)"},
    {"[]", "row_vector"},
    {"[a, b]'", "vector"},
    {"[w, [a, z]]", "complex_matrix"},
    {"{{a}, {x}}", "array[,] real"},
    {"(k,)", "tuple(array[] int,)"},
    {"v[a]", "real"},
    {"w[k]", "row_vector"},
    {"m[a]", "row_vector"},
    {"m[k]", "matrix"},
    {"m[:, a]", "vector"},
    {"zm[a, k]", "complex_row_vector"},
    {"zm[a][b]", "complex"},
    {"ms[a]", "array[] matrix"},
    {"ms[k, a, :, b]", "array[] vector"},
    {"ms[:, :, a, b]", "array[,] real"},
    {"t[a].2.1[b]", "real"},
    {"exp(k)", "array[] real"},
    {"abs(k)", "array[] int"},
    {"abs(zm)", "matrix"},
    {"pow(a, ms)", "array[,] matrix"},
    {"bessel_first_kind(k, v)", "vector"},
    {"max(a, b) + sum(k)", "int"},
    {"append_array(k, {x})", "array[] real"},
    {"rep_array(ms[a], a, b)", "array[,,] matrix"},
    {"to_array_1d({k})", "array[] int"},
    {"svd(zm)", "tuple(complex_matrix, vector, complex_matrix)"},
    {"normal_lpdf(v | k, a)", "real"},
};

static void tests(void *arena)
{
    test_precedence(arena);
    test_literals(arena);
    test_indices(arena);
    for (size_t i = 0; i < LEAP_COUNT(typed); i++)
        CHECK_TEXT(leap_type_name(arena, parse(arena, typed[i][0])->type), typed[i][1]);
}

int main(void)
{
    return run_tests(tests);
}
