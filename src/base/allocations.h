/* Blocks of memory that are allocated one by one and freed together. Unlike an arena, the list
 * needs no leap_arena_run: it remembers a failure, so a run of allocations needs one check. */
#ifndef LEAP_BASE_ALLOCATIONS_H
#define LEAP_BASE_ALLOCATIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* Starts zeroed. */
typedef struct {
    void *newest; /* each block begins with the address of the one before it */
    bool has_failed;
} leap_allocations;

/* Zeroed memory that shares no cache line with any other; count may be 0. NULL if there is none. */
void *leap_allocations_add(leap_allocations *list, size_t count, size_t size);
#define LEAP_ZEROS(list, type, count) \
    ((type *)leap_allocations_add((list), (size_t)(count), sizeof(type)))

void leap_allocations_free(leap_allocations *list);

/* Asks for huge pages within a block that will be used densely. */
void leap_allocations_prefer_huge(void *start, size_t n_bytes);
/* Gives the system back the whole pages within part of a block. They stay usable, but lose their
 * contents. Does nothing, and returns false, if they are few. */
bool leap_allocations_discard(void *start, size_t n_bytes);

/* The same for the blocks that have been freed, which the C library may otherwise keep. */
void leap_allocations_trim(void);

static inline leap_status leap_allocations_status(const leap_allocations *list, leap_error *err)
{
    return list->has_failed ? LEAP_OUT_OF_MEMORY(err) : LEAP_OK;
}

#endif
