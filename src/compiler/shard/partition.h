/* What the passes that shard a program record for each other and for `explain`. */
#ifndef LEAP_COMPILER_SHARD_PARTITION_H
#define LEAP_COMPILER_SHARD_PARTITION_H

#include "compiler/ir/ir.h"

/* This shard's range of the indices below total. */
typedef struct {
    leap_ir_range own;
    leap_node *total;
    const leap_node *balanced; /* the loop whose work it is cut by, or NULL for an equal block */
} leap_shard_block;

/* Why an array is stored as it is. */
typedef struct {
    const leap_node *array;
    leap_span whole_at; /* the first use that kept it from being sharded; its line is 0 if none */
    const leap_node *becomes; /* the last array that is built in its place, or NULL */
} leap_array_fate;

/* A statement of the density that loops over data, and why it is no row loop. */
typedef struct {
    leap_node *statement;
    const char *reason;
} leap_obstacle;

typedef struct leap_partition {
    int n_blocks, n_fates, n_obstacles;
    leap_obstacle *obstacles;
    leap_shard_block *blocks;
    leap_array_fate *fates;
} leap_partition;

/* It starts empty. */
leap_partition *leap_partition_of(leap_ir *ir);

/* Computes this shard's block of total indices, as leap_range_of_part gives it, and records it. */
leap_ir_range leap_own_block(leap_builder *b, leap_node *total);
/* The block of a divided loop or a sharded array. The record names nodes that nothing may use yet,
 * so it holds only from "localize" until the IR is next simplified. */
leap_shard_block leap_block_of(const leap_ir *ir, const leap_node *node);
/* The rows of a sharded array over all shards. This holds until the array gets margins. */
leap_node *leap_total_of(const leap_ir *ir, const leap_node *array);

/* The array's record, which starts empty. The pointer holds until the next call. */
leap_array_fate *leap_fate_of(leap_ir *ir, const leap_node *array);

#endif
