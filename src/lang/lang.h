/* Stan text to a typed tree. Everything here is local, and allocates only from the arena. */
#ifndef LEAP_LANG_LANG_H
#define LEAP_LANG_LANG_H

#include "base/arena.h"
#include "base/status.h"
#include "lang/ast.h"

/* Parses and type-checks a program and the files that it includes. The program is the text, which
 * is copied, or the file of that name if the text is NULL. */
leap_status leap_lang_load(leap_arena *arena, const char *name, const char *text, leap_ast **out,
                           leap_error *err);

/* Parses a file of the built-in library: function definitions with no enclosing block. There, `any`
 * is a type, a string is an expression, built-in names may be defined, and nothing is type-checked,
 * because the compiler types each function where it inlines it. */
leap_status leap_lang_parse_library(leap_arena *arena, const char *name, const char *text,
                                    leap_ast **out, leap_error *err);

/* Sets "path:line:column: message", followed by that line of the program and a caret. message may
 * be err's own. */
void leap_lang_locate(const leap_ast *ast, leap_span span, const char *message, leap_error *err);

/* The type as Stan writes it, such as "array[,] vector". Call inside leap_arena_run. */
const char *leap_type_name(leap_arena *arena, leap_type type);

/* 0 for equal types, positive for a promotion such as int to real, and -1 where a value of type
 * from cannot stand for one of type to. Arrays and tuples are promoted element by element. */
int leap_type_promotion_cost(leap_type from, leap_type to);

/* The narrowest type that both can be promoted to, or void. Call inside leap_arena_run. */
leap_type leap_type_common(leap_arena *arena, leap_type a, leap_type b);

#endif
