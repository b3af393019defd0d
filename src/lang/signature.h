/* What a function, built in or defined by the program, takes and returns. */
#ifndef LEAP_LANG_SIGNATURE_H
#define LEAP_LANG_SIGNATURE_H

#include "base/arena.h"
#include "lang/ast.h"

typedef struct leap_signature leap_signature;

typedef struct {
    int n_types; /* the alternatives; none for a function or a tuple that is passed on to one */
    leap_type *types;
    bool is_data;
    const leap_signature *callback; /* for a function: its result and its first arguments */
} leap_parameter;

struct leap_signature {
    int n_parameters;
    leap_parameter *parameters;
    bool is_variadic; /* further arguments are passed on to the callback */
    leap_type result;
    const leap_function *function; /* NULL for a built-in function */
};

typedef struct {
    int n_signatures;
    leap_signature *signatures;
} leap_overloads;

/* Appends every signature that a text in the notation of builtins.h stands for. */
void leap_signatures_read(leap_arena *arena, const char *text, leap_overloads *overloads);

leap_signature leap_signature_of(leap_arena *arena, const leap_function *function);

#endif
