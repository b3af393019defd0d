/* Parses expressions, by precedence climbing. */
#include <stdlib.h>
#include <string.h>

#include "lang/parser.h"
#include "lang/types.h"

enum { LOOSEST = 1, ADDITIVE = 5 };

/* How tightly each left-associative operator binds. */
static const int precedences[] = {
    [LEAP_OPERATOR_OR] = LOOSEST,       [LEAP_OPERATOR_AND] = 2,
    [LEAP_OPERATOR_EQUAL] = 3,          [LEAP_OPERATOR_NOT_EQUAL] = 3,
    [LEAP_OPERATOR_LESS] = 4,           [LEAP_OPERATOR_LESS_EQUAL] = 4,
    [LEAP_OPERATOR_GREATER] = 4,        [LEAP_OPERATOR_GREATER_EQUAL] = 4,
    [LEAP_OPERATOR_ADD] = ADDITIVE,     [LEAP_OPERATOR_SUBTRACT] = ADDITIVE,
    [LEAP_OPERATOR_MULTIPLY] = 6,       [LEAP_OPERATOR_DIVIDE] = 6,
    [LEAP_OPERATOR_MODULO] = 6,         [LEAP_OPERATOR_ELEMENT_MULTIPLY] = 6,
    [LEAP_OPERATOR_ELEMENT_DIVIDE] = 6, [LEAP_OPERATOR_INT_DIVIDE] = 7,
    [LEAP_OPERATOR_LEFT_DIVIDE] = 7,
};

/* The operator from first to last that the current token spells, if any. */
static leap_operator operator_at(const leap_parser *p, leap_operator first, leap_operator last)
{
    for (leap_operator op = first; op <= last; op++)
        if (leap_token_is(&p->token, leap_operator_symbol(op)))
            return op;
    return LEAP_OPERATOR_NONE;
}

static leap_expr *new_expr(leap_parser *p, leap_expr_kind kind, leap_span span)
{
    leap_expr *e = LEAP_NEW(p->arena, leap_expr, 1);
    *e = (leap_expr){.kind = kind, .span = span, .height = 1};
    return e;
}

static leap_expr *adopt(leap_parser *p, leap_expr *parent, leap_expr *child)
{
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    leap_parser_limit_depth(p, parent->height, parent->span);
    return child;
}

static leap_expr *add_argument(leap_parser *p, leap_expr *e, leap_expr *argument)
{
    LEAP_APPEND(p->arena, e->args, e->n_args, adopt(p, e, argument));
    return e;
}

static void parse_list(leap_parser *p, leap_expr *e)
{
    do
        add_argument(p, e, leap_parse_expression(p));
    while (leap_parser_accept(p, ","));
}

leap_expr *leap_parse_call(leap_parser *p, leap_expr *variate)
{
    leap_expr *call = new_expr(p, LEAP_EXPR_CALL, p->token.span);
    call->name = leap_parse_name(p);
    leap_parser_expect(p, "(");
    if (variate)
        add_argument(p, call, variate);
    if (!leap_token_is(&p->token, ")"))
        parse_list(p, call);
    if (leap_token_is(&p->token, "|")) {
        if (variate || call->n_args != 1)
            leap_source_fail(p->source, p->token.span,
                             variate ? "a '~' statement has no '|'; write ','"
                                     : "'|' may follow only the first argument");
        leap_parser_take(p);
        call->has_bar = true;
        if (!leap_token_is(&p->token, ")"))
            parse_list(p, call);
    }
    leap_parser_expect(p, ")");
    return call;
}

leap_expr *leap_parse_string(leap_parser *p)
{
    if (p->token.kind != LEAP_TOKEN_STRING)
        leap_parser_expected(p, "a string");
    leap_token token = leap_parser_take(p);
    leap_expr *e = new_expr(p, LEAP_EXPR_STRING, token.span);
    e->name = leap_arena_format(p->arena, "%.*s", token.length - 2, token.text + 1);
    return e;
}

static leap_expr *parse_number(leap_parser *p)
{
    leap_token token = leap_parser_take(p);
    leap_expr *e = new_expr(p, LEAP_EXPR_INT, token.span);
    if (token.kind != LEAP_TOKEN_INT) {
        e->kind = token.kind == LEAP_TOKEN_IMAGINARY ? LEAP_EXPR_IMAGINARY : LEAP_EXPR_REAL;
        e->real = token.value;
    } else if (token.value > INT32_MAX) {
        leap_source_fail(p->source, token.span,
                         "an int is at most 2147483647; add '.0' to make this a real");
    } else {
        e->integer = (int64_t)token.value;
    }
    return e;
}

/* (a), (a,) or (a, b, ...) */
static leap_expr *parse_parenthesised(leap_parser *p)
{
    leap_span span = leap_parser_take(p).span;
    leap_expr *e = leap_parse_expression(p);
    if (leap_parser_accept(p, ",")) {
        e = add_argument(p, new_expr(p, LEAP_EXPR_TUPLE, span), e);
        if (!leap_token_is(&p->token, ")"))
            parse_list(p, e);
    }
    leap_parser_expect(p, ")");
    return e;
}

static leap_expr *parse_container(leap_parser *p, leap_expr_kind kind, const char *closer)
{
    leap_expr *e = new_expr(p, kind, leap_parser_take(p).span);
    if (kind == LEAP_EXPR_ARRAY || !leap_token_is(&p->token, closer))
        parse_list(p, e);
    leap_parser_expect(p, closer);
    return e;
}

static leap_expr *parse_word(leap_parser *p)
{
    leap_span span = p->token.span;
    if (leap_parser_accept(p, "target")) {
        if (!leap_parser_accept(p, "(") || !leap_parser_accept(p, ")"))
            leap_source_fail(p->source, span,
                             "'target' is not a variable; write 'target += ...;' or 'target()'");
        leap_expr *call = new_expr(p, LEAP_EXPR_CALL, span);
        call->name = "target";
        return call;
    }
    if (leap_token_is(&p->token, "true") || leap_token_is(&p->token, "false"))
        leap_source_fail(p->source, span, "Stan has no 'true' or 'false'; write 1 or 0");
    if (!leap_parser_at_name(p))
        leap_parser_expected(p, "an expression");
    if (leap_token_is(&p->next, "("))
        return leap_parse_call(p, NULL);
    leap_expr *variable = new_expr(p, LEAP_EXPR_VARIABLE, span);
    variable->name = leap_parse_name(p);
    return variable;
}

static leap_expr *parse_primary(leap_parser *p)
{
    switch (p->token.kind) {
    case LEAP_TOKEN_INT:
    case LEAP_TOKEN_REAL:
    case LEAP_TOKEN_DOT_DIGITS:
    case LEAP_TOKEN_IMAGINARY:
        return parse_number(p);
    case LEAP_TOKEN_WORD:
        return parse_word(p);
    default:
        break;
    }
    if (p->token.kind == LEAP_TOKEN_STRING && p->is_library)
        return leap_parse_string(p);
    if (leap_token_is(&p->token, "("))
        return parse_parenthesised(p);
    if (leap_token_is(&p->token, "{"))
        return parse_container(p, LEAP_EXPR_ARRAY, "}");
    if (leap_token_is(&p->token, "["))
        return parse_container(p, LEAP_EXPR_ROW_VECTOR, "]");
    leap_parser_expected(p, "an expression");
}

static bool at_index_end(const leap_parser *p)
{
    return leap_token_is(&p->token, ",") || leap_token_is(&p->token, "]");
}

static leap_expr *parse_indices(leap_parser *p, leap_expr *indexed)
{
    leap_expr *e = add_argument(p, new_expr(p, LEAP_EXPR_INDEX, indexed->span), indexed);
    do {
        leap_index index = {0};
        if (!at_index_end(p) && !leap_token_is(&p->token, ":"))
            index.first = adopt(p, e, leap_parse_expression(p));
        index.is_range = leap_parser_accept(p, ":") || !index.first;
        if (index.is_range && !at_index_end(p))
            index.last = adopt(p, e, leap_parse_expression(p));
        LEAP_APPEND(p->arena, e->indices, e->n_indices, index);
    } while (leap_parser_accept(p, ","));
    leap_parser_expect(p, "]");
    return e;
}

static leap_expr *parse_member(leap_parser *p, leap_expr *tuple)
{
    leap_token token = leap_parser_take(p);
    leap_expr *e = add_argument(p, new_expr(p, LEAP_EXPR_MEMBER, token.span), tuple);
    char *end = NULL;
    e->integer = strtoll(token.text + 1, &end, 10);
    if (end != token.text + token.length)
        leap_source_fail(p->source, token.span, "a tuple's member is written with digits only");
    return e;
}

/* An expression for the operator at the current token, which is taken. */
static leap_expr *take_operator(leap_parser *p, leap_expr_kind kind, leap_operator op)
{
    leap_expr *e = new_expr(p, kind, leap_parser_take(p).span);
    e->op = op;
    return e;
}

static leap_expr *parse_postfix(leap_parser *p)
{
    leap_expr *e = parse_primary(p);
    while (leap_token_is(&p->token, "[") || p->token.kind == LEAP_TOKEN_DOT_DIGITS)
        e = leap_parser_accept(p, "[") ? parse_indices(p, e) : parse_member(p, e);
    while (leap_token_is(&p->token, "'"))
        e = add_argument(p, take_operator(p, LEAP_EXPR_UNARY, LEAP_OPERATOR_TRANSPOSE), e);
    if (leap_token_is(&p->token, "["))
        leap_source_fail(p->source, p->token.span,
                         "to index a transpose, put it in parentheses: (x')[i]");
    return e;
}

/* Prefix operators and powers, which both group from the right: -a ^ -b is -(a ^ (-b)). */
static leap_expr *parse_unary(leap_parser *p)
{
    leap_expr *e = NULL;
    leap_operator op = operator_at(p, LEAP_OPERATOR_NOT, LEAP_OPERATOR_PLUS);
    if (op) {
        e = take_operator(p, LEAP_EXPR_UNARY, op);
    } else {
        leap_expr *base = parse_postfix(p);
        op = operator_at(p, LEAP_OPERATOR_POWER, LEAP_OPERATOR_ELEMENT_POWER);
        if (!op)
            return base;
        e = add_argument(p, take_operator(p, LEAP_EXPR_BINARY, op), base);
    }
    leap_parser_enter(p, false);
    leap_expr *operand = parse_unary(p);
    leap_parser_leave(p, false);
    return add_argument(p, e, operand);
}

static leap_expr *parse_binary(leap_parser *p, int least_precedence)
{
    leap_expr *left = parse_unary(p);
    for (;;) {
        leap_operator op = operator_at(p, LEAP_OPERATOR_OR, LEAP_OPERATOR_ELEMENT_DIVIDE);
        if (precedences[op] < least_precedence)
            return left;
        left = add_argument(p, take_operator(p, LEAP_EXPR_BINARY, op), left);
        add_argument(p, left, parse_binary(p, precedences[op] + 1));
    }
}

static leap_expr *parse_conditional(leap_parser *p)
{
    leap_expr *condition = parse_binary(p, LOOSEST);
    if (!leap_token_is(&p->token, "?"))
        return condition;
    leap_expr *e = take_operator(p, LEAP_EXPR_TERNARY, LEAP_OPERATOR_NONE);
    add_argument(p, e, condition);
    add_argument(p, e, leap_parse_expression(p));
    leap_parser_expect(p, ":");
    leap_parser_enter(p, false);
    leap_expr *otherwise = parse_conditional(p);
    leap_parser_leave(p, false);
    return add_argument(p, e, otherwise);
}

leap_expr *leap_parse_expression(leap_parser *p)
{
    leap_parser_enter(p, true);
    leap_expr *e = parse_conditional(p);
    leap_parser_leave(p, true);
    return e;
}

leap_expr *leap_parse_bound(leap_parser *p)
{
    return parse_binary(p, ADDITIVE);
}
