/* Tables that hold something for each node. A pass that visits the whole IR once uses an array by
 * id. Work on one loop or one value uses a hash map, whose cost does not grow with the program. */
#ifndef LEAP_COMPILER_IR_NODE_MAP_H
#define LEAP_COMPILER_IR_NODE_MAP_H

#include "base/arena.h"
#include "compiler/ir/node.h"

/* A zeroed array by id. It has no room for nodes that are added later. */
#define LEAP_NEW_BY_ID(ir, type) LEAP_NEW((ir)->arena, type, (size_t)(ir)->n_nodes)

typedef struct leap_node_map leap_node_map;

leap_node_map *leap_map_create(leap_arena *arena);
/* Returns the value, which may be NULL where the map serves as a set. */
void *leap_map_put(leap_node_map *map, const leap_node *key, void *value);
bool leap_map_has(const leap_node_map *map, const leap_node *key);
/* NULL if the map lacks the key. */
void *leap_map_get(const leap_node_map *map, const leap_node *key);

#endif
