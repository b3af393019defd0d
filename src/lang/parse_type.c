/* Parses types: with sizes and constraints in a declaration, and without in a function's signature.
 */
#include "base/spelling.h"
#include "lang/parser.h"
#include "lang/types.h"

/* A type whose keyword is its constraint. It is written with least_sizes to most_sizes sizes. */
typedef struct {
    const char *keyword;
    leap_type_kind kind;
    int least_sizes, most_sizes;
} constrained_type;

static const constrained_type constrained_types[] = {
    {"simplex", LEAP_TYPE_VECTOR, 1, 1},
    {"unit_vector", LEAP_TYPE_VECTOR, 1, 1},
    {"sum_to_zero_vector", LEAP_TYPE_VECTOR, 1, 1},
    {"ordered", LEAP_TYPE_VECTOR, 1, 1},
    {"positive_ordered", LEAP_TYPE_VECTOR, 1, 1},
    {"cholesky_factor_corr", LEAP_TYPE_MATRIX, 1, 1},
    {"cholesky_factor_cov", LEAP_TYPE_MATRIX, 1, 2},
    {"corr_matrix", LEAP_TYPE_MATRIX, 1, 1},
    {"cov_matrix", LEAP_TYPE_MATRIX, 1, 1},
    {"sum_to_zero_matrix", LEAP_TYPE_MATRIX, 2, 2},
    {"column_stochastic_matrix", LEAP_TYPE_MATRIX, 2, 2},
    {"row_stochastic_matrix", LEAP_TYPE_MATRIX, 2, 2},
};

static const constrained_type *constrained_type_at(const leap_parser *p)
{
    for (size_t i = 0; i < LEAP_COUNT(constrained_types); i++)
        if (leap_token_is(&p->token, constrained_types[i].keyword))
            return &constrained_types[i];
    return NULL;
}

/* Void if the current token is not the keyword of an unconstrained type. */
static leap_type_kind kind_at(const leap_parser *p)
{
    for (leap_type_kind kind = LEAP_TYPE_INT; kind <= LEAP_TYPE_TUPLE; kind++)
        if (leap_token_is(&p->token, leap_type_kind_name(kind)))
            return kind;
    return p->is_library && leap_token_is(&p->token, "any") ? LEAP_TYPE_ANY : LEAP_TYPE_VOID;
}

bool leap_parser_at_type(const leap_parser *p)
{
    return leap_token_is(&p->token, "array") || kind_at(p) || constrained_type_at(p);
}

void leap_parser_refuse_misspelt_type(const leap_parser *p, const leap_token *token)
{
    if (token->kind != LEAP_TOKEN_WORD)
        return;
    leap_spelling spelling = {.typed =
                                  leap_arena_format(p->arena, "%.*s", token->length, token->text)};
    for (leap_type_kind kind = LEAP_TYPE_INT; kind <= LEAP_TYPE_TUPLE; kind++)
        leap_spelling_offer(&spelling, leap_type_kind_name(kind));
    leap_spelling_offer(&spelling, "array");
    for (size_t i = 0; i < LEAP_COUNT(constrained_types); i++)
        leap_spelling_offer(&spelling, constrained_types[i].keyword);
    if (spelling.nearest)
        leap_source_fail(p->source, token->span, "unknown type '%s'; did you mean '%s'?",
                         spelling.typed, spelling.nearest);
}

static leap_type_kind parse_kind(leap_parser *p)
{
    leap_type_kind kind = kind_at(p);
    if (kind) {
        leap_parser_take(p);
        return kind;
    }
    if (leap_token_is(&p->token, "array"))
        leap_source_fail(p->source, p->token.span,
                         "an array of arrays is written with one pair of brackets: 'array[M, N]'");
    leap_parser_refuse_misspelt_type(p, &p->token);
    leap_parser_expected(p, "a type");
}

static void limit_rank(const leap_parser *p, int array_rank)
{
    if (array_rank > LEAP_MAX_ARRAY_RANK)
        leap_source_fail(p->source, p->previous.span, "an array may have at most %d dimensions",
                         LEAP_MAX_ARRAY_RANK);
}

/* Moves past what follows a tuple's member: `tuple(a,)` or `tuple(a, b, ...)`. */
static bool has_another_member(leap_parser *p, int n_members)
{
    if (n_members == 1) {
        leap_parser_expect(p, ",");
        return !leap_parser_accept(p, ")");
    }
    if (leap_parser_accept(p, ","))
        return true;
    leap_parser_expect(p, ")");
    return false;
}

leap_type leap_parse_unsized_type(leap_parser *p)
{
    leap_type type = {0};
    if (leap_parser_accept(p, "array")) {
        leap_parser_expect(p, "[");
        do
            limit_rank(p, ++type.array_rank);
        while (leap_parser_accept(p, ","));
        if (!leap_parser_accept(p, "]"))
            leap_parser_expected(p, "']', as a function's types have no sizes");
    }
    const constrained_type *constrained = constrained_type_at(p);
    if (constrained)
        leap_source_fail(p->source, p->token.span,
                         "a function's types have no constraints; write '%s'",
                         leap_type_kind_name(constrained->kind));
    type.kind = parse_kind(p);
    if (type.kind == LEAP_TYPE_TUPLE) {
        leap_type *members = NULL;
        leap_parser_expect(p, "(");
        leap_parser_enter(p, true);
        do {
            leap_type member = leap_parse_unsized_type(p);
            LEAP_APPEND(p->arena, members, type.n_members, member);
        } while (has_another_member(p, type.n_members));
        leap_parser_leave(p, true);
        type.members = members;
    }
    if (leap_token_is(&p->token, "[") &&
        (leap_token_is(&p->next, "]") || leap_token_is(&p->next, ",")))
        leap_source_fail(p->source, p->token.span,
                         "brackets after a type were removed; write 'array[%s] %s'",
                         leap_token_is(&p->next, ",") ? "," : "", leap_type_kind_name(type.kind));
    if (leap_token_is(&p->token, "[") || leap_token_is(&p->token, "<"))
        leap_source_fail(p->source, p->token.span,
                         "a function's types have no sizes or constraints");
    return type;
}

/* Appends the sizes in brackets, and returns how many there were. */
static int parse_sizes(leap_parser *p, leap_sized_type *sized)
{
    int n_before = sized->n_sizes;
    if (!leap_parser_accept(p, "["))
        leap_parser_expected(p, "sizes in '[...]'");
    do {
        leap_expr *size = leap_parse_expression(p);
        LEAP_APPEND(p->arena, sized->sizes, sized->n_sizes, size);
    } while (leap_parser_accept(p, ","));
    leap_parser_expect(p, "]");
    return sized->n_sizes - n_before;
}

static void parse_element_sizes(leap_parser *p, leap_sized_type *sized, constrained_type form)
{
    leap_span span = p->token.span;
    int n_sizes = parse_sizes(p, sized);
    if (n_sizes < form.least_sizes || n_sizes > form.most_sizes)
        leap_source_fail(p->source, span, "'%s' takes %s, not %d", form.keyword,
                         form.most_sizes == 1 ? "1 size" : "2 sizes", n_sizes);
    leap_expr *last = sized->sizes[sized->n_sizes - 1];
    if (n_sizes < leap_type_kind_rank(form.kind))
        LEAP_APPEND(p->arena, sized->sizes, sized->n_sizes, last);
}

static void parse_bounds(leap_parser *p, leap_sized_type *sized)
{
    static const char *const names[] = {"lower", "upper", "offset", "multiplier"};
    leap_expr **bounds[] = {&sized->lower, &sized->upper, &sized->offset, &sized->multiplier};
    do {
        leap_span span = p->token.span;
        size_t i = 0;
        while (!leap_parser_accept(p, names[i]))
            if (++i == LEAP_COUNT(names))
                leap_parser_expected(p, "'lower', 'upper', 'offset' or 'multiplier'");
        if (*bounds[i])
            leap_source_fail(p->source, span, "'%s' is given twice", names[i]);
        leap_parser_expect(p, "=");
        *bounds[i] = leap_parse_bound(p);
        bool is_affine = sized->offset || sized->multiplier;
        if (is_affine && sized->type.kind == LEAP_TYPE_INT)
            leap_source_fail(p->source, span, "an int cannot have an offset or a multiplier");
        if (is_affine && (sized->lower || sized->upper))
            leap_source_fail(p->source, span,
                             "bounds cannot be combined with an offset or a multiplier");
    } while (leap_parser_accept(p, ","));
    leap_parser_expect(p, ">");
}

static void parse_members(leap_parser *p, leap_sized_type *sized, bool allows_constraints)
{
    leap_parser_expect(p, "(");
    leap_parser_enter(p, true);
    do {
        leap_sized_type member = leap_parse_sized_type(p, allows_constraints);
        LEAP_APPEND(p->arena, sized->members, sized->type.n_members, member);
    } while (has_another_member(p, sized->type.n_members));
    leap_parser_leave(p, true);
    leap_type *members = LEAP_NEW(p->arena, leap_type, (size_t)sized->type.n_members);
    for (int i = 0; i < sized->type.n_members; i++)
        members[i] = sized->members[i].type;
    sized->type.members = members;
}

leap_sized_type leap_parse_sized_type(leap_parser *p, bool allows_constraints)
{
    leap_sized_type sized = {0};
    if (leap_parser_accept(p, "array")) {
        sized.type.array_rank = parse_sizes(p, &sized);
        limit_rank(p, sized.type.array_rank);
    }
    const constrained_type *constrained = constrained_type_at(p);
    if (constrained) {
        if (!allows_constraints)
            leap_source_fail(p->source, p->token.span,
                             "a local variable cannot have a constrained type; write '%s'",
                             leap_type_kind_name(constrained->kind));
        leap_parser_take(p);
        sized.type.kind = constrained->kind;
        sized.constraint = constrained->keyword;
        parse_element_sizes(p, &sized, *constrained);
        return sized;
    }
    leap_type_kind kind = sized.type.kind = parse_kind(p);
    if (kind == LEAP_TYPE_TUPLE) {
        parse_members(p, &sized, allows_constraints);
        return sized;
    }
    if (leap_parser_accept(p, "<")) {
        if (!allows_constraints)
            leap_source_fail(p->source, p->previous.span,
                             "a local variable cannot have constraints");
        parse_bounds(p, &sized);
    }
    int rank = leap_type_kind_rank(kind);
    if (rank)
        parse_element_sizes(p, &sized,
                            (constrained_type){leap_type_kind_name(kind), kind, rank, rank});
    if (rank && leap_token_is(&p->token, "<"))
        leap_source_fail(p->source, p->token.span, "constraints go before the sizes");
    if (leap_token_is(&p->token, "["))
        leap_source_fail(p->source, p->token.span,
                         "an array's sizes go before its type, as in 'array[N] real'");
    return sized;
}
