/* Small sets of pointers, in the order of their insertion. A set never changes, so copies may share
 * its items. Call inside leap_arena_run. */
#ifndef LEAP_BASE_SET_H
#define LEAP_BASE_SET_H

#include <stdbool.h>

#include "base/arena.h"

typedef struct {
    int count;
    void *const *items;
} leap_set;

bool leap_set_has(leap_set set, const void *item);
bool leap_set_intersects(leap_set a, leap_set b);
bool leap_set_equal(leap_set a, leap_set b);
leap_set leap_set_with(leap_arena *arena, leap_set set, void *item);
leap_set leap_set_without(leap_arena *arena, leap_set set, const void *item);
leap_set leap_set_union(leap_arena *arena, leap_set a, leap_set b);

/* NOLINTBEGIN(bugprone-macro-parentheses): these are a type and a name */
#define LEAP_EACH_IN(type, item, set)                                                              \
    for (type *const *item##_at = (type *const *)(set).items, *item = NULL;                        \
         item##_at && item##_at < (type *const *)(set).items + (set).count && (item = *item##_at); \
         item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
