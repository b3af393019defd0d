/* The hash map by node: open addressing, in a table that is at most half full. */
#include "compiler/ir/node_map.h"

enum { FIRST_CAPACITY = 8, GROWTH = 4 };

typedef struct {
    const leap_node *key;
    void *value;
} entry;

struct leap_node_map {
    leap_arena *arena;
    entry *entries;
    size_t capacity, count; /* the capacity is a power of two */
};

leap_node_map *leap_map_create(leap_arena *arena)
{
    leap_node_map *map = LEAP_NEW(arena, leap_node_map, 1);
    *map = (leap_node_map){arena, LEAP_NEW(arena, entry, FIRST_CAPACITY), FIRST_CAPACITY, 0};
    return map;
}

/* The key's entry, or else the empty one where it belongs. */
static entry *find(const leap_node_map *map, const leap_node *key)
{
    const size_t mask = map->capacity - 1;
    size_t at = (size_t)key->id * 2654435761U & mask;
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static void grow(leap_node_map *map)
{
    const leap_node_map old = *map;
    map->capacity *= GROWTH;
    map->entries = LEAP_NEW(map->arena, entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *find(map, old.entries[i].key) = old.entries[i];
}

void *leap_map_put(leap_node_map *map, const leap_node *key, void *value)
{
    entry *place = find(map, key);
    map->count += !place->key;
    *place = (entry){key, value};
    if (2 * map->count > map->capacity)
        grow(map);
    return value;
}

bool leap_map_has(const leap_node_map *map, const leap_node *key)
{
    return find(map, key)->key != NULL;
}

void *leap_map_get(const leap_node_map *map, const leap_node *key)
{
    return find(map, key)->value;
}
