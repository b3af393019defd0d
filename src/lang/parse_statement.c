/* Parses declarations and statements. */
#include <string.h>

#include "lang/parser.h"
#include "lang/types.h"

static leap_stmt *parse_statement(leap_parser *p);

static leap_stmt *new_stmt(leap_parser *p, leap_stmt_kind kind, leap_span span)
{
    leap_stmt *s = LEAP_NEW(p->arena, leap_stmt, 1);
    s->kind = kind;
    s->span = span;
    return s;
}

static void refuse_arrow(const leap_parser *p)
{
    if (p->arrow.line)
        leap_source_fail(p->source, p->arrow, "assignment with '<-' was removed; write '='");
}

/* At the bracket of `real x[N]`. The advice quotes the declaration if it is on one line. */
static _Noreturn void refuse_old_array(leap_parser *p, leap_token type_first, leap_token type_last,
                                       const char *name)
{
    leap_token open = leap_parser_take(p);
    do
        leap_parse_expression(p);
    while (leap_parser_accept(p, ","));
    leap_parser_expect(p, "]");
    leap_token close = p->previous;
    const char *advice = "array[N] real x";
    if (close.span.file == type_first.span.file && close.span.line == type_first.span.line &&
        open.span.file == close.span.file && type_last.span.file == close.span.file &&
        !leap_token_is(&type_first, "array"))
        advice = leap_arena_format(
            p->arena, "array%.*s %.*s %s", (int)(close.text + 1 - open.text), open.text,
            (int)(type_last.text + type_last.length - type_first.text), type_first.text, name);
    leap_source_fail(p->source, open.span, "sizes after a name were removed; write '%s'", advice);
}

/* Appends a statement to block for each name declared. */
static void parse_declaration(leap_parser *p, leap_stmt *block, leap_scope_kind scope)
{
    leap_token type_first = p->token;
    leap_sized_type *declared = LEAP_NEW(p->arena, leap_sized_type, 1);
    *declared = leap_parse_sized_type(p, scope != LEAP_SCOPE_LOCAL);
    leap_token type_last = p->previous;
    do {
        leap_stmt *s = new_stmt(p, LEAP_STMT_DECLARE, p->token.span);
        s->declared = declared;
        p->arrow.line = 0;
        s->name = leap_parse_name(p);
        refuse_arrow(p);
        if (leap_token_is(&p->token, "["))
            refuse_old_array(p, type_first, type_last, s->name);
        if (leap_parser_accept(p, "=")) {
            if (scope == LEAP_SCOPE_DECLARATIONS)
                leap_source_fail(p->source, p->previous.span,
                                 "data and parameters cannot be given a value; "
                                 "declare '%s' in a transformed block",
                                 s->name);
            s->value = leap_parse_expression(p);
        }
        LEAP_APPEND(p->arena, block->statements, block->n_statements, s);
    } while (leap_parser_accept(p, ","));
    leap_parser_expect(p, ";");
}

static bool at_declaration(const leap_parser *p)
{
    /* No statement starts with two names, so the first is a misspelt type. */
    return leap_parser_at_type(p) || (p->next.kind == LEAP_TOKEN_WORD && leap_parser_at_name(p) &&
                                      p->next.span.line == p->token.span.line);
}

leap_stmt *leap_parse_block(leap_parser *p, leap_scope_kind scope)
{
    leap_stmt *block = new_stmt(p, LEAP_STMT_BLOCK, p->token.span);
    leap_parser_expect(p, "{");
    while (!leap_parser_accept(p, "}")) {
        if (p->token.kind == LEAP_TOKEN_END)
            leap_source_fail(p->source, block->span, "this '{' has no closing '}'");
        if (leap_parser_accept(p, ";"))
            continue;
        if (scope == LEAP_SCOPE_DECLARATIONS || at_declaration(p)) {
            parse_declaration(p, block, scope);
        } else {
            leap_stmt *s = parse_statement(p);
            LEAP_APPEND(p->arena, block->statements, block->n_statements, s);
        }
    }
    return block;
}

/* A declaration that is a whole body gets a block, which is its scope. */
static leap_stmt *parse_body(leap_parser *p)
{
    if (!at_declaration(p))
        return parse_statement(p);
    leap_stmt *block = new_stmt(p, LEAP_STMT_BLOCK, p->token.span);
    parse_declaration(p, block, LEAP_SCOPE_LOCAL);
    return block;
}

static void parse_guarded(leap_parser *p, leap_stmt *s)
{
    leap_parser_expect(p, "(");
    s->value = leap_parse_expression(p);
    if (leap_token_is(&p->token, "="))
        leap_source_fail(p->source, p->token.span, "'=' assigns; write '==' to compare");
    leap_parser_expect(p, ")");
    s->body = parse_body(p);
}

static void parse_if(leap_parser *p, leap_stmt *s)
{
    parse_guarded(p, s);
    if (!leap_parser_accept(p, "else"))
        return;
    if (!leap_token_is(&p->token, "if")) {
        s->otherwise = parse_body(p);
        return;
    }
    s->otherwise = new_stmt(p, LEAP_STMT_IF, leap_parser_take(p).span);
    leap_parser_enter(p, false);
    parse_if(p, s->otherwise);
    leap_parser_leave(p, false);
}

static void parse_for(leap_parser *p, leap_stmt *s)
{
    leap_parser_expect(p, "(");
    s->name = leap_parse_name(p);
    leap_parser_expect(p, "in");
    leap_expr *first = leap_parse_expression(p);
    if (leap_parser_accept(p, ":")) {
        s->lower = first;
        s->upper = leap_parse_expression(p);
    } else {
        s->kind = LEAP_STMT_FOR_EACH;
        s->value = first;
    }
    leap_parser_expect(p, ")");
    s->body = parse_body(p);
}

static void parse_profile(leap_parser *p, leap_stmt *s)
{
    leap_span span = s->span;
    leap_parser_expect(p, "(");
    const char *name = leap_parse_string(p)->name;
    leap_parser_expect(p, ")");
    *s = *leap_parse_block(p, LEAP_SCOPE_LOCAL);
    s->span = span;
    s->name = name;
}

static void parse_end(leap_parser *p, leap_stmt *s)
{
    (void)s;
    leap_parser_expect(p, ";");
}

static void parse_return(leap_parser *p, leap_stmt *s)
{
    if (!leap_token_is(&p->token, ";"))
        s->value = leap_parse_expression(p);
    parse_end(p, s);
}

static void parse_increment(leap_parser *p, leap_stmt *s)
{
    leap_parser_expect(p, "+=");
    s->value = leap_parse_expression(p);
    parse_end(p, s);
}

static void parse_printables(leap_parser *p, leap_stmt *s)
{
    leap_parser_expect(p, "(");
    do {
        leap_expr *e =
            p->token.kind == LEAP_TOKEN_STRING ? leap_parse_string(p) : leap_parse_expression(p);
        LEAP_APPEND(p->arena, s->args, s->n_args, e);
    } while (leap_parser_accept(p, ","));
    leap_parser_expect(p, ")");
    parse_end(p, s);
}

static void parse_tilde(leap_parser *p, leap_stmt *s, leap_expr *variate)
{
    s->kind = LEAP_STMT_TILDE;
    s->value = leap_parse_call(p, variate);
    if (!leap_parser_accept(p, "T"))
        return;
    leap_parser_expect(p, "[");
    if (!leap_token_is(&p->token, ","))
        s->lower = leap_parse_expression(p);
    leap_parser_expect(p, ",");
    if (!leap_token_is(&p->token, "]"))
        s->upper = leap_parse_expression(p);
    leap_parser_expect(p, "]");
}

static bool accept_assignment(leap_parser *p, leap_operator *op)
{
    static const struct {
        const char *symbol;
        leap_operator op;
    } assignments[] = {
        {"=", LEAP_OPERATOR_NONE},
        {"+=", LEAP_OPERATOR_ADD},
        {"-=", LEAP_OPERATOR_SUBTRACT},
        {"*=", LEAP_OPERATOR_MULTIPLY},
        {"/=", LEAP_OPERATOR_DIVIDE},
        {".*=", LEAP_OPERATOR_ELEMENT_MULTIPLY},
        {"./=", LEAP_OPERATOR_ELEMENT_DIVIDE},
    };
    for (size_t i = 0; i < LEAP_COUNT(assignments); i++) {
        if (leap_parser_accept(p, assignments[i].symbol)) {
            *op = assignments[i].op;
            return true;
        }
    }
    return false;
}

/* An assignment, a `~` statement or a call. */
static void parse_expression_statement(leap_parser *p, leap_stmt *s)
{
    if (p->token.kind == LEAP_TOKEN_WORD && !leap_parser_at_name(p) &&
        !leap_token_is(&p->token, "target"))
        leap_parser_expected(p, "a statement or '}'");
    p->arrow.line = 0;
    leap_token start = p->token;
    leap_expr *first = leap_parse_expression(p);
    if (leap_parser_accept(p, "~")) {
        parse_tilde(p, s, first);
    } else if (accept_assignment(p, &s->op)) {
        s->kind = LEAP_STMT_ASSIGN;
        s->place = first;
        s->value = leap_parse_expression(p);
    } else if (first->kind == LEAP_EXPR_CALL) {
        s->kind = LEAP_STMT_CALL;
        s->value = first;
    } else {
        refuse_arrow(p);
        if (p->token.kind == LEAP_TOKEN_WORD) /* as in `vectr[3] v;` */
            leap_parser_refuse_misspelt_type(p, &start);
        leap_parser_expected(p, "'=' or '~'");
    }
    parse_end(p, s);
}

static leap_stmt *parse_unnested(leap_parser *p)
{
    static const struct {
        const char *keyword;
        leap_stmt_kind kind;
        void (*parse_rest)(leap_parser *p, leap_stmt *s);
    } forms[] = {
        {"if", LEAP_STMT_IF, parse_if},
        {"while", LEAP_STMT_WHILE, parse_guarded},
        {"for", LEAP_STMT_FOR, parse_for},
        {"profile", LEAP_STMT_BLOCK, parse_profile},
        {"target", LEAP_STMT_TARGET, parse_increment},
        {"jacobian", LEAP_STMT_JACOBIAN, parse_increment},
        {"return", LEAP_STMT_RETURN, parse_return},
        {"break", LEAP_STMT_BREAK, parse_end},
        {"continue", LEAP_STMT_CONTINUE, parse_end},
        {"print", LEAP_STMT_PRINT, parse_printables},
        {"reject", LEAP_STMT_REJECT, parse_printables},
        {"fatal_error", LEAP_STMT_FATAL_ERROR, parse_printables},
    };
    if (leap_token_is(&p->token, "{") && !leap_token_opens_array(&p->token))
        return leap_parse_block(p, LEAP_SCOPE_LOCAL);
    leap_stmt *s = new_stmt(p, LEAP_STMT_BLOCK, p->token.span);
    if (leap_parser_accept(p, ";"))
        return s;
    bool reads_target = leap_token_is(&p->token, "target") && !leap_token_is(&p->next, "+=");
    for (size_t i = 0; i < LEAP_COUNT(forms) && !reads_target; i++) {
        if (leap_parser_accept(p, forms[i].keyword)) {
            s->kind = forms[i].kind;
            forms[i].parse_rest(p, s);
            return s;
        }
    }
    parse_expression_statement(p, s);
    return s;
}

static leap_stmt *parse_statement(leap_parser *p)
{
    leap_parser_enter(p, true);
    leap_stmt *s = parse_unnested(p);
    leap_parser_leave(p, true);
    return s;
}
