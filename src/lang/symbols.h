/* What each name in a program stands for. Everything here lives in the arena. */
#ifndef LEAP_LANG_SYMBOLS_H
#define LEAP_LANG_SYMBOLS_H

#include "lang/signature.h"

typedef enum {
    LEAP_VARIABLE_GLOBAL, /* declared in the outermost scope of a block other than the model */
    LEAP_VARIABLE_LOCAL,
    LEAP_VARIABLE_ARGUMENT,
    LEAP_VARIABLE_LOOP,
} leap_variable_role;

typedef struct {
    leap_span span;
    leap_type type;
    leap_variable_role role;
    leap_block_kind block; /* of a global */
    bool is_data;
} leap_declared;

/* Stan lets no variable hide another, so a name has one at a time. It may name functions too. */
typedef struct leap_symbol {
    const char *name;
    const leap_declared *variable; /* the latest with this name, or NULL */
    bool is_in_scope;
    bool is_function;
    int n_definitions; /* by the program */
    /* Private: built-in signatures are read when they are first needed. */
    leap_overloads overloads;
    int n_unread;
    const char **unread;
    struct leap_symbol *next_in_bucket;
} leap_symbol;

typedef struct {
    leap_arena *arena;
    leap_symbol **buckets;
    int n_symbols;
    leap_symbol **symbols; /* in the order of their first use */
} leap_symbols;

/* A table of the built-in functions. */
leap_symbols leap_symbols_start(leap_arena *arena);

/* Finds the name, or adds it with no meaning. The name must live as long as the arena. */
leap_symbol *leap_symbols_get(leap_symbols *table, const char *name);

/* The built-in signatures, followed by any that the caller has appended. */
leap_overloads *leap_symbol_overloads(const leap_symbols *table, leap_symbol *symbol);

#endif
