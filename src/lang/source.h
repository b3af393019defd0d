/* The files of a program: reading them, and pointing into them. */
#ifndef LEAP_LANG_SOURCE_H
#define LEAP_LANG_SOURCE_H

#include "base/arena.h"
#include "lang/ast.h"

enum {
    LEAP_MAX_SOURCE_BYTES = 4 << 20, /* a file counts each time that it is included */
    LEAP_MAX_SOURCE_FILES = 1000,
};

typedef struct {
    leap_arena *arena;
    leap_ast *ast;
    size_t n_bytes; /* read so far */
    char *buffer;   /* for reading; made on first use */
} leap_source;

/* Adds a file to the tree's and returns its index. The text loses its byte order mark, and its
 * lines end in '\n'. included_at is NULL for the program itself. */
int leap_source_read(leap_source *source, const char *path, const leap_span *included_at);

/* The bytes in the character that text starts with: 1 unless it is a UTF-8 sequence. */
int leap_source_character_bytes(const char *text);

/* "line 3", for a message about the place `from`. The file is named if it is another one. */
const char *leap_source_line_name(const leap_source *source, leap_span span, leap_span from);

/* Abandons the arena's work with a message that points at span. */
_Noreturn void leap_source_fail(const leap_source *source, leap_span span, const char *format, ...)
    LEAP_PRINTF(3, 4);

#endif
