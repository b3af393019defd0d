/* Zeroed, aligned memory that is released all at once: the home of syntax trees and IR. */
#ifndef LEAP_BASE_ARENA_H
#define LEAP_BASE_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#include "base/status.h"

typedef struct leap_arena leap_arena;

/* Returns NULL when memory is exhausted. */
leap_arena *leap_arena_create(void);
void leap_arena_destroy(leap_arena *arena);

/* Runs work(context), whose memory all comes from the arena. Such work needs no unwinding, so it
 * ends early through leap_arena_abandon, as do allocations that fail. Calls may nest. */
leap_status leap_arena_run(leap_arena *arena, void (*work)(void *context), void *context,
                           leap_error *err);

/* The functions below may be called only inside leap_arena_run, and never return NULL. */

/* Makes the innermost leap_arena_run return status, with this message. */
_Noreturn void leap_arena_abandon(leap_arena *arena, leap_status status, const char *format, ...)
    LEAP_PRINTF(3, 4);

void *leap_arena_alloc(leap_arena *arena, size_t count, size_t size);
#define LEAP_NEW(arena, type, count) ((type *)leap_arena_alloc((arena), (count), sizeof(type)))

/* Returns an array that holds the same count items and has room for one more. items is NULL or an
 * earlier result. */
void *leap_arena_grow(leap_arena *arena, void *items, size_t count, size_t size);
/* NOLINTBEGIN(bugprone-sizeof-expression): the items are often pointers */
#define LEAP_APPEND(arena, items, count, item)                                      \
    ((items) = leap_arena_grow((arena), (items), (size_t)(count), sizeof *(items)), \
     (items)[(count)] = (item), (void)(count)++)
/* NOLINTEND(bugprone-sizeof-expression) */

char *leap_arena_format(leap_arena *arena, const char *format, ...) LEAP_PRINTF(2, 3);
char *leap_arena_vformat(leap_arena *arena, const char *format, va_list arguments)
    LEAP_PRINTF(2, 0);

#endif
