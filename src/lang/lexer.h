/* Splits a program into tokens, following its includes. */
#ifndef LEAP_LANG_LEXER_H
#define LEAP_LANG_LEXER_H

#include "lang/source.h"

typedef enum {
    LEAP_TOKEN_END,
    LEAP_TOKEN_WORD, /* a name or a keyword */
    LEAP_TOKEN_SYMBOL,
    LEAP_TOKEN_INT,
    LEAP_TOKEN_REAL,
    LEAP_TOKEN_DOT_DIGITS, /* `.2`: a real, or a tuple's member */
    LEAP_TOKEN_IMAGINARY,
    LEAP_TOKEN_STRING,
} leap_token_kind;

typedef struct {
    leap_token_kind kind;
    leap_span span, end; /* end is just past the token */
    const char *text;    /* as written, in its file's text */
    int length;
    double value; /* of a number */
} leap_token;

typedef struct leap_lexer leap_lexer;

/* Starts at the first file of the source. The lexer lives in the source's arena. */
leap_lexer *leap_lexer_start(leap_source *source);
leap_token leap_lexer_next(leap_lexer *lexer);

/* For a '{' that starts a statement: true in `{a, b} ~ normal(0, 1);`, false for a block. */
bool leap_token_opens_array(const leap_token *brace);

#endif
