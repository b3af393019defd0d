/* The records of the shards' blocks and of the arrays' fates. */
#include "compiler/shard/partition.h"

#include <assert.h>

leap_partition *leap_partition_of(leap_ir *ir)
{
    if (!ir->partition)
        ir->partition = LEAP_NEW(ir->arena, leap_partition, 1);
    return ir->partition;
}

/* The first total % n_shards shards get one more than the others. */
leap_ir_range leap_own_block(leap_builder *b, leap_node *total)
{
    leap_node *shard = leap_ir_add(b, LEAP_OP_SHARD, LEAP_IR_INT, 0, NULL);
    leap_node *n_shards = leap_ir_add(b, LEAP_OP_N_SHARDS, LEAP_IR_INT, 0, NULL);
    leap_node *least = leap_ir_binary(b, LEAP_OP_DIVIDE, total, n_shards);
    leap_node *spare = leap_ir_binary(b, LEAP_OP_MODULO, total, n_shards);
    leap_node *has_spare = leap_ir_binary(b, LEAP_OP_LESS, shard, spare);
    leap_node *first =
        leap_ir_binary(b, LEAP_OP_ADD, leap_ir_binary(b, LEAP_OP_MULTIPLY, shard, least),
                       leap_ir_select(b, has_spare, shard, spare));
    leap_node *count = leap_ir_select(b, has_spare, leap_ir_offset(b, least, 1), least);
    const leap_shard_block block = {{first, count}, total, NULL};
    leap_partition *partition = leap_partition_of(b->ir);
    LEAP_APPEND(b->ir->arena, partition->blocks, partition->n_blocks, block);
    return block.own;
}

static leap_node *resolved(leap_node *node)
{
    return node->replacement ? resolved(node->replacement) : node;
}

/* A block is known by its count, which a copy of the loop or array keeps. */
leap_shard_block leap_block_of(const leap_ir *ir, const leap_node *node)
{
    const leap_node *count = node->args[node->op == LEAP_OP_FOR || node->tile ? 0 : node->axis];
    int i = ir->partition->n_blocks - 1;
    while (i >= 0 && resolved(ir->partition->blocks[i].own.count) != count &&
           ir->partition->blocks[i].balanced != node)
        i--;
    assert(i >= 0);
    return ir->partition->blocks[i];
}

leap_node *leap_total_of(const leap_ir *ir, const leap_node *array)
{
    return resolved(leap_block_of(ir, array).total);
}

leap_array_fate *leap_fate_of(leap_ir *ir, const leap_node *array)
{
    leap_partition *partition = leap_partition_of(ir);
    for (int i = 0; i < partition->n_fates; i++)
        if (partition->fates[i].array == array)
            return &partition->fates[i];
    LEAP_APPEND(ir->arena, partition->fates, partition->n_fates, (leap_array_fate){.array = array});
    return &partition->fates[partition->n_fates - 1];
}
