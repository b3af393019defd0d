#include "base/set.h"

bool leap_set_has(leap_set set, const void *item)
{
    for (int i = 0; i < set.count; i++)
        if (set.items[i] == item)
            return true;
    return false;
}

static int count_shared(leap_set a, leap_set b)
{
    if (a.items == b.items)
        return a.count;
    int count = 0;
    for (int i = 0; i < b.count; i++)
        count += leap_set_has(a, b.items[i]);
    return count;
}

bool leap_set_intersects(leap_set a, leap_set b)
{
    return count_shared(a, b) > 0;
}

bool leap_set_equal(leap_set a, leap_set b)
{
    return a.count == b.count && count_shared(a, b) == a.count;
}

leap_set leap_set_union(leap_arena *arena, leap_set a, leap_set b)
{
    if (count_shared(a, b) == b.count)
        return a;
    void **items = LEAP_NEW(arena, void *, (size_t)(a.count + b.count));
    int count = 0;
    for (int i = 0; i < a.count; i++)
        items[count++] = a.items[i];
    for (int i = 0; i < b.count; i++)
        if (!leap_set_has(a, b.items[i]))
            items[count++] = b.items[i];
    return (leap_set){count, items};
}

leap_set leap_set_with(leap_arena *arena, leap_set set, void *item)
{
    return leap_set_union(arena, set, (leap_set){1, &item});
}

leap_set leap_set_without(leap_arena *arena, leap_set set, const void *item)
{
    if (!leap_set_has(set, item))
        return set;
    void **items = LEAP_NEW(arena, void *, (size_t)set.count);
    int count = 0;
    for (int i = 0; i < set.count; i++)
        if (set.items[i] != item)
            items[count++] = set.items[i];
    return (leap_set){count, items};
}
