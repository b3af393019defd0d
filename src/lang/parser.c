/* Tokens, names and the outline of a program. */
#include "lang/parser.h"

#include <string.h>

#include "base/spelling.h"
#include "lang/types.h"

leap_token leap_parser_take(leap_parser *p)
{
    p->previous = p->token;
    p->token = p->next;
    p->next = leap_lexer_next(p->lexer);
    if (!p->arrow.line && p->token.text[0] == '<' && p->token.text[1] == '-')
        p->arrow = p->token.span;
    return p->previous;
}

bool leap_parser_accept(leap_parser *p, const char *text)
{
    if (!leap_token_is(&p->token, text))
        return false;
    leap_parser_take(p);
    return true;
}

static _Noreturn void fail_expected(const leap_parser *p, leap_span span, const char *what)
{
    enum { LONGEST_SHOWN = 60 };
    const leap_token *found = &p->token;
    if (found->kind == LEAP_TOKEN_END)
        leap_source_fail(p->source, p->previous.end, "expected %s, but the file ends", what);
    if (found->kind == LEAP_TOKEN_STRING)
        leap_source_fail(p->source, span, "expected %s, found a string", what);
    leap_source_fail(p->source, span, "expected %s, found '%.*s'", what,
                     found->length < LONGEST_SHOWN ? found->length : LONGEST_SHOWN, found->text);
}

void leap_parser_expected(const leap_parser *p, const char *what)
{
    fail_expected(p, p->token.span, what);
}

void leap_parser_expect(leap_parser *p, const char *text)
{
    if (leap_parser_accept(p, text))
        return;
    /* What is missing at the end of a line is shown there, not on the next line. */
    bool is_new_line = p->token.span.line != p->previous.span.line;
    fail_expected(p, is_new_line ? p->previous.end : p->token.span,
                  leap_arena_format(p->arena, "'%s'", text));
}

static bool is_among(const leap_token *token, const char *const *words)
{
    while (*words && !leap_token_is(token, *words))
        words++;
    return *words;
}

bool leap_parser_at_name(const leap_parser *p)
{
    static const char *const keywords[] = {
        "return", "if",       "else",    "while", "for",    "in",
        "break",  "continue", "void",    "print", "reject", "fatal_error",
        "target", "jacobian", "profile", "data",  NULL};
    /* The grammar does not need these kept apart, so the library may use them as names. */
    static const char *const reserved[] = {
        "functions", "parameters", "model",  "transformed", "generated", "quantities",
        "lower",     "upper",      "offset", "multiplier",  "repeat",    "until",
        "then",      "true",       "false",  "var",         "struct",    "typedef",
        "export",    "auto",       "extern", "static",      NULL};
    return p->token.kind == LEAP_TOKEN_WORD && !is_among(&p->token, keywords) &&
           !leap_parser_at_type(p) && (p->is_library || !is_among(&p->token, reserved));
}

const char *leap_parse_name(leap_parser *p)
{
    leap_token word = p->token;
    if (word.kind != LEAP_TOKEN_WORD)
        leap_parser_expected(p, "a name");
    if (word.length > LEAP_MAX_NAME_LENGTH)
        leap_source_fail(p->source, word.span, "a name may have at most %d characters",
                         LEAP_MAX_NAME_LENGTH);
    char *name = LEAP_NEW(p->arena, char, (size_t)word.length + 1);
    memcpy(name, word.text, (size_t)word.length);
    if (!leap_parser_at_name(p))
        leap_source_fail(p->source, word.span, "'%s' is a reserved word and cannot be a name",
                         name);
    if (strcmp(name, "lp__") == 0)
        leap_source_fail(p->source, word.span,
                         "'lp__' was removed; write 'target += ...;' or 'target()'");
    if (word.length > 2 && strcmp(name + word.length - 2, "__") == 0)
        leap_source_fail(p->source, word.span, "names that end in '__' are reserved");
    leap_parser_take(p);
    return name;
}

void leap_parser_limit_depth(const leap_parser *p, int height, leap_span span)
{
    if (p->depth + height > LEAP_MAX_TREE_DEPTH)
        leap_source_fail(p->source, span,
                         "this chain of operators or 'else if' is more than %d levels deep; "
                         "split it into several statements",
                         LEAP_MAX_TREE_DEPTH);
}

void leap_parser_enter(leap_parser *p, bool is_nested)
{
    p->depth++;
    p->nesting += is_nested;
    if (p->nesting > LEAP_MAX_NESTING)
        leap_source_fail(p->source, p->token.span,
                         "brackets and blocks are nested more than %d deep", LEAP_MAX_NESTING);
    leap_parser_limit_depth(p, 0, p->token.span);
}

void leap_parser_leave(leap_parser *p, bool is_nested)
{
    p->depth--;
    p->nesting -= is_nested;
}

static leap_argument parse_argument(leap_parser *p)
{
    leap_argument argument = {.is_data = leap_parser_accept(p, "data")};
    argument.type = leap_parse_unsized_type(p);
    argument.span = p->token.span;
    argument.name = leap_parse_name(p);
    return argument;
}

static void parse_function(leap_parser *p)
{
    leap_function *function = LEAP_NEW(p->arena, leap_function, 1);
    if (!leap_parser_accept(p, "void"))
        function->result = leap_parse_unsized_type(p);
    function->span = p->token.span;
    function->name = leap_parse_name(p);
    leap_parser_expect(p, "(");
    if (!leap_token_is(&p->token, ")")) {
        do {
            leap_argument argument = parse_argument(p);
            LEAP_APPEND(p->arena, function->arguments, function->n_arguments, argument);
        } while (leap_parser_accept(p, ","));
    }
    leap_parser_expect(p, ")");
    if (!leap_parser_accept(p, ";"))
        function->body = leap_parse_block(p, LEAP_SCOPE_LOCAL);
    LEAP_APPEND(p->arena, p->source->ast->functions, p->source->ast->n_functions, function);
}

enum { FUNCTIONS_BLOCK = -1 };

static const char *block_name(int block)
{
    return block == FUNCTIONS_BLOCK ? "functions" : leap_block_name((leap_block_kind)block);
}

static int parse_block_name(leap_parser *p)
{
    if (p->token.kind != LEAP_TOKEN_WORD || p->next.kind == LEAP_TOKEN_END ||
        leap_parser_at_type(p))
        leap_parser_expected(p, "a block such as 'data', 'parameters' or 'model'");
    leap_token first = leap_parser_take(p);
    const char *name = leap_arena_format(p->arena, "%.*s", first.length, first.text);
    if (p->token.kind == LEAP_TOKEN_WORD && !leap_parser_at_type(p)) {
        leap_token second = leap_parser_take(p);
        name = leap_arena_format(p->arena, "%s %.*s", name, second.length, second.text);
    }
    leap_spelling spelling = {.typed = name};
    for (int block = FUNCTIONS_BLOCK; block < LEAP_N_BLOCKS; block++) {
        if (strcmp(name, block_name(block)) == 0)
            return block;
        leap_spelling_offer(&spelling, block_name(block));
    }
    if (spelling.nearest)
        leap_source_fail(p->source, first.span, "unknown block '%s'; did you mean '%s'?", name,
                         spelling.nearest);
    leap_source_fail(p->source, first.span,
                     "expected a block such as 'data', 'parameters' or 'model', found '%s'", name);
}

static void parse_program(leap_parser *p)
{
    static const leap_scope_kind scopes[LEAP_N_BLOCKS] = {LEAP_SCOPE_DECLARATIONS, LEAP_SCOPE_TOP,
                                                          LEAP_SCOPE_DECLARATIONS, LEAP_SCOPE_TOP,
                                                          LEAP_SCOPE_LOCAL,        LEAP_SCOPE_TOP};
    for (int last = FUNCTIONS_BLOCK - 1; p->token.kind != LEAP_TOKEN_END;) {
        leap_span span = p->token.span;
        int block = parse_block_name(p);
        if (block == last)
            leap_source_fail(p->source, span, "a program has only one '%s' block",
                             block_name(block));
        if (block < last)
            leap_source_fail(p->source, span, "the '%s' block must come before the '%s' block",
                             block_name(block), block_name(last));
        last = block;
        if (block == FUNCTIONS_BLOCK) {
            leap_parser_expect(p, "{");
            while (p->token.kind != LEAP_TOKEN_END && !leap_token_is(&p->token, "}"))
                parse_function(p);
            leap_parser_expect(p, "}");
        } else {
            p->source->ast->blocks[block] = leap_parse_block(p, scopes[block]);
            p->source->ast->blocks[block]->span = span;
        }
    }
}

void leap_parse(leap_source *source, bool is_library)
{
    leap_span start = {0, 1, 1};
    for (int block = 0; block < LEAP_N_BLOCKS; block++) {
        source->ast->blocks[block] = LEAP_NEW(source->arena, leap_stmt, 1);
        *source->ast->blocks[block] = (leap_stmt){.kind = LEAP_STMT_BLOCK, .span = start};
    }
    leap_parser p = {.source = source,
                     .arena = source->arena,
                     .lexer = leap_lexer_start(source),
                     .is_library = is_library,
                     .token = {.span = start, .end = start}};
    p.next = leap_lexer_next(p.lexer);
    leap_parser_take(&p);
    if (!is_library)
        parse_program(&p);
    while (p.token.kind != LEAP_TOKEN_END)
        parse_function(&p);
}
