/* The recursive-descent parser, which follows the grammar in Stan's reference manual. */
#ifndef LEAP_LANG_PARSER_H
#define LEAP_LANG_PARSER_H

#include <string.h>

#include "lang/lexer.h"

/* These bound the recursion of every pass over the tree. */
enum {
    LEAP_MAX_NESTING = 200,     /* brackets, blocks and loops inside each other */
    LEAP_MAX_TREE_DEPTH = 2048, /* the same, with each link of an operator or else-if chain */
};

enum { LEAP_MAX_ARRAY_RANK = 32, LEAP_MAX_NAME_LENGTH = 255 };

typedef struct {
    leap_source *source;
    leap_arena *arena;
    leap_lexer *lexer;
    bool is_library;
    leap_token previous, token, next;
    int nesting, depth;
    leap_span arrow; /* the statement's first `<-`; its line is 0 if there is none */
} leap_parser;

/* Fills source->ast from its first file. */
void leap_parse(leap_source *source, bool is_library);

/* text is a keyword or a symbol. This is inline because each word is tried against many. */
static inline bool leap_token_is(const leap_token *token, const char *text)
{
    return token->text[0] == text[0] && strncmp(token->text, text, (size_t)token->length) == 0 &&
           text[token->length] == '\0';
}

/* parser.c: tokens */
leap_token leap_parser_take(leap_parser *p);
bool leap_parser_accept(leap_parser *p, const char *text);
void leap_parser_expect(leap_parser *p, const char *text);
_Noreturn void leap_parser_expected(const leap_parser *p, const char *what);
bool leap_parser_at_name(const leap_parser *p);
const char *leap_parse_name(leap_parser *p);
/* Bracket each construct that may hold itself. A link of a chain is not nested. */
void leap_parser_enter(leap_parser *p, bool is_nested);
void leap_parser_leave(leap_parser *p, bool is_nested);
void leap_parser_limit_depth(const leap_parser *p, int height, leap_span span);

/* parse_expression.c */
leap_expr *leap_parse_expression(leap_parser *p);
/* An expression without comparisons, so that '>' can close a constraint. */
leap_expr *leap_parse_bound(leap_parser *p);
leap_expr *leap_parse_string(leap_parser *p);
/* `name(arguments)`. The variate of a `~` statement, unless NULL, becomes the first argument. */
leap_expr *leap_parse_call(leap_parser *p, leap_expr *variate);

/* parse_type.c */
bool leap_parser_at_type(const leap_parser *p);
/* Fails if the token is a word that is near the name of a type. */
void leap_parser_refuse_misspelt_type(const leap_parser *p, const leap_token *token);
leap_type leap_parse_unsized_type(leap_parser *p);
leap_sized_type leap_parse_sized_type(leap_parser *p, bool allows_constraints);

/* parse_statement.c */
typedef enum {
    LEAP_SCOPE_LOCAL,        /* no constraints */
    LEAP_SCOPE_TOP,          /* the outermost scope of a block whose variables are constrained */
    LEAP_SCOPE_DECLARATIONS, /* the same, with neither statements nor values */
} leap_scope_kind;

leap_stmt *leap_parse_block(leap_parser *p, leap_scope_kind scope);

#endif
