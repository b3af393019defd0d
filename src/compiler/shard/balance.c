/* Divides a loop over ragged groups by their work. The setup block adds up the lengths of the
 * groups' inner loops, and cuts the groups where each shard gets an equal part of that. The arrays
 * keep their equal blocks, so the loop reads all of them as it would other shards' rows. */
#include "compiler/analysis/extent.h"
#include "compiler/shard/shard.h"

/* The first inner loop whose length the group and the data alone decide, or NULL. */
static leap_node *find_ragged(leap_ir *ir, leap_node *loop, leap_node_list *slice)
{
    LEAP_EACH_WITHIN (inner, loop) {
        *slice = (leap_node_list){0};
        bool is_ragged = inner != loop && inner->op == LEAP_OP_FOR &&
                         leap_extend_slice(ir, ir->density, inner->args[0], slice) &&
                         leap_list_has(slice, loop);
        for (int i = 0; i < slice->count; i++)
            is_ragged &= slice->nodes[i]->op != LEAP_OP_FOR || slice->nodes[i] == loop;
        if (is_ragged)
            return inner;
    }
    return NULL;
}

/* Whether the access ties the loop to the equal blocks. A matrix of data is too much to copy. */
static bool needs_own_block(const leap_ir *ir, const leap_node *access, leap_node *loop)
{
    const leap_node *array = access->args[0];
    if (leap_find_owner(access))
        return ir->plan->for_gpu || leap_ir_writes(loop, array);
    for (int d = 0; d < array->n_args; d++)
        if (array->n_args > 1 && access->args[1 + d] == loop && leap_is_data_load(ir, access))
            return true;
    return access->is_colocated && array->is_sharded;
}

static bool should_balance(leap_ir *ir, leap_node *loop)
{
    if (!loop->is_divided || !find_ragged(ir, loop, &(leap_node_list){0}))
        return false;
    LEAP_EACH_WITHIN (node, loop)
        if (leap_ir_is_access(node) && needs_own_block(ir, node, loop))
            return false;
    return leap_effects(ir, loop) & LEAP_EFFECT_CALLS ||
           leap_extent_exceeds(ir, leap_extent_of_data(ir, loop), LEAP_MIN_GROUP_ROWS,
                               leap_extent_of_size(ir, loop->args[0]));
}

/* Opens a loop over all the groups, and returns a group's work there. */
static leap_node *open_groups(leap_builder *b, leap_node *loop, leap_node **groups)
{
    leap_node_list slice = {0};
    const leap_node *ragged = find_ragged(b->ir, loop, &slice);
    leap_node_map *copies = leap_map_create(b->ir->arena);
    *groups = leap_map_put(copies, loop, leap_ir_open(b, LEAP_OP_FOR, loop->args[0]));
    LEAP_EACH_WITHIN (node, b->ir->density)
        if (node != loop && leap_list_has(&slice, node))
            leap_ir_copy(b, node, copies)->is_speculative = true;
    return leap_ir_offset(b, leap_ir_not_negative(b, leap_copy_of(copies, ragged->args[0])), 1);
}

static leap_node *add_up_work(leap_builder *b, leap_node *loop)
{
    leap_node *sum = leap_ir_slot(b, "work", leap_ir_int(b->ir, 0)), *groups = NULL;
    leap_node *work = open_groups(b, loop, &groups);
    leap_ir_write(b, LEAP_OP_ADD_TO, sum, NULL, work);
    leap_ir_close(b, groups);
    return leap_ir_load(b, sum, NULL);
}

/* A group belongs to the shard in whose part of all the work its middle lies. The cuts are found as
 * distances from those of the equal blocks. */
static void cut_by_work(leap_ir *ir, leap_node *loop)
{
    leap_builder b = leap_builder_before(ir, ir->density);
    b.span = loop->span;
    leap_node *all_work = add_up_work(&b, loop);
    leap_node *total = leap_ir_not_negative(&b, leap_bare_count(loop->args[0]));
    const leap_ir_range equal = leap_own_block(&b, total);
    leap_node *ends[] = {equal.first, leap_ir_binary(&b, LEAP_OP_ADD, equal.first, equal.count)};
    leap_node *shard = leap_ir_add(&b, LEAP_OP_SHARD, LEAP_IR_INT, 0, NULL);
    leap_node *n_shards = leap_ir_add(&b, LEAP_OP_N_SHARDS, LEAP_IR_INT, 0, NULL);
    leap_node *done = leap_ir_slot(&b, "done", leap_ir_int(ir, 0)), *moves[2], *groups = NULL;
    for (int end = 0; end < 2; end++) {
        moves[end] = leap_ir_slot(&b, "cut", leap_ir_int(ir, 0));
        moves[end]->purpose = LEAP_PURPOSE_SURPLUS;
        leap_ir_write(&b, LEAP_OP_STORE, moves[end], NULL,
                      leap_ir_unary(&b, LEAP_OP_NEGATE, ends[end]));
    }
    leap_node *work = open_groups(&b, loop, &groups), *before = leap_ir_load(&b, done, NULL);
    leap_node *middle = leap_ir_binary(
        &b, LEAP_OP_ADD, before, leap_ir_binary(&b, LEAP_OP_DIVIDE, work, leap_ir_int(ir, 2)));
    leap_node *owner = leap_ir_binary(
        &b, LEAP_OP_DIVIDE, leap_ir_binary(&b, LEAP_OP_MULTIPLY, middle, n_shards), all_work);
    /* Lengths so wrong that they overflow fail a later check, but must leave no group out. */
    owner = leap_ir_lesser(&b, leap_ir_not_negative(&b, owner), leap_ir_offset(&b, n_shards, -1));
    for (int end = 0; end < 2; end++) {
        leap_node *precedes =
            leap_ir_binary(&b, LEAP_OP_LESS, owner, leap_ir_offset(&b, shard, end));
        leap_ir_write(&b, LEAP_OP_ADD_TO, moves[end], NULL,
                      leap_ir_select(&b, precedes, leap_ir_int(ir, 1), leap_ir_int(ir, 0)));
    }
    leap_ir_write(&b, LEAP_OP_STORE, done, NULL, leap_ir_binary(&b, LEAP_OP_ADD, before, work));
    leap_ir_close(&b, groups);
    for (int end = 0; end < 2; end++)
        ends[end] = leap_ir_binary(&b, LEAP_OP_ADD, ends[end], leap_ir_load(&b, moves[end], NULL));
    const leap_ir_range own = {ends[0], leap_ir_binary(&b, LEAP_OP_SUBTRACT, ends[1], ends[0])};
    leap_partition *partition = leap_partition_of(ir);
    LEAP_APPEND(ir->arena, partition->blocks, partition->n_blocks,
                ((leap_shard_block){own, total, loop}));
}

void leap_choose_balanced_loops(leap_ir *ir)
{
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        top->is_balanced = should_balance(ir, top);
}

void leap_balance_loops(leap_ir *ir)
{
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        top->is_balanced = top->is_balanced && top->is_divided;
        if (!top->is_balanced)
            continue;
        cut_by_work(ir, top);
        /* The engine takes a row loop's rows to be numbered by the equal blocks. */
        top->is_shuffled = true;
        leap_add_note(ir, top->span,
                      "its groups are divided by their lengths, not by their number");
    }
}
