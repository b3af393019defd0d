#include "base/arena.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With 0, each allocation has a chunk to itself, so that ASan sees it overflow. */
#ifndef LEAP_ARENA_CHUNK_BYTES
#define LEAP_ARENA_CHUNK_BYTES ((size_t)256 * 1024)
#endif

enum { FIRST_CAPACITY = 4, SHORT_TEXT_BYTES = 256 };

typedef struct chunk {
    struct chunk *previous;
    size_t used, capacity;
    alignas(max_align_t) unsigned char bytes[];
} chunk;

typedef struct {
    jmp_buf jump;
    leap_error *err;
} escape;

struct leap_arena {
    chunk *last;
    escape *escape;
    leap_status status;
};

leap_arena *leap_arena_create(void)
{
    return calloc(1, sizeof(leap_arena));
}

void leap_arena_destroy(leap_arena *arena)
{
    if (!arena)
        return;
    while (arena->last) {
        chunk *previous = arena->last->previous;
        free(arena->last);
        arena->last = previous;
    }
    free(arena);
}

leap_status leap_arena_run(leap_arena *arena, void (*work)(void *context), void *context,
                           leap_error *err)
{
    escape *outer = arena->escape;
    escape here = {.err = err};
    arena->escape = &here;
    if (setjmp(here.jump) == 0) {
        work(context);
        arena->status = LEAP_OK;
    }
    arena->escape = outer;
    return arena->status;
}

void leap_arena_abandon(leap_arena *arena, leap_status status, const char *format, ...)
{
    assert(arena->escape);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(arena->escape->err->message, LEAP_ERROR_BYTES, format, arguments);
    va_end(arguments);
    arena->status = status;
    longjmp(arena->escape->jump, 1);
}

void *leap_arena_alloc(leap_arena *arena, size_t count, size_t size)
{
    if (size && count > SIZE_MAX / 2 / size)
        leap_arena_abandon(arena, LEAP_FAILED, "out of memory");
    size_t align = alignof(max_align_t);
    size_t n_bytes = (count * size + align - 1) / align * align;
    if (!arena->last || arena->last->capacity - arena->last->used < n_bytes) {
        size_t capacity = n_bytes > LEAP_ARENA_CHUNK_BYTES ? n_bytes : LEAP_ARENA_CHUNK_BYTES;
        chunk *fresh = calloc(1, sizeof(chunk) + capacity);
        if (!fresh)
            leap_arena_abandon(arena, LEAP_FAILED, "out of memory");
        fresh->previous = arena->last;
        fresh->capacity = capacity;
        arena->last = fresh;
    }
    void *memory = arena->last->bytes + arena->last->used;
    arena->last->used += n_bytes;
    return memory;
}

/* The capacity is implied by the count: the least power of two that holds it. */
void *leap_arena_grow(leap_arena *arena, void *items, size_t count, size_t size)
{
    if (!items)
        return leap_arena_alloc(arena, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return items;
    return memcpy(leap_arena_alloc(arena, 2 * count, size), items, count * size);
}

char *leap_arena_vformat(leap_arena *arena, const char *format, va_list arguments)
{
    /* Most texts are short, and those are formatted only once. */
    char start[SHORT_TEXT_BYTES];
    va_list again;
    va_copy(again, arguments);
    const size_t n_bytes = (size_t)vsnprintf(start, sizeof start, format, again) + 1;
    va_end(again);
    char *text = leap_arena_alloc(arena, n_bytes, 1);
    if (n_bytes <= sizeof start)
        return memcpy(text, start, n_bytes);
    vsnprintf(text, n_bytes, format, arguments);
    return text;
}

char *leap_arena_format(leap_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = leap_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}
