/* Merges the values that several paths can give: the returns of a function, or the sides of ?:.
 *
 * The IR has no phi nodes, so each path stores a scalar in a slot. A container needs its memory
 * declared before the paths split, when its sizes are not yet known. Its code is therefore lowered
 * twice: a measuring run stores only the sizes, and a copying run fills the memory. */
#include "compiler/analysis/effects.h"
#include "compiler/lower/routine.h"

void leap_outcome_open(leap_lowering *l, leap_outcome *outcome, leap_type type)
{
    leap_builder *b = &l->b;
    leap_require_supported(l, type);
    *outcome = (leap_outcome){.type = type, .n_random = leap_ir_load(b, l->n_random, NULL)};
    int n_leaves = leap_count_leaves(type);
    outcome->slots = leap_arena_alloc(l->ir->arena, (size_t)n_leaves, sizeof *outcome->slots);
    for (int i = 0; i < n_leaves; i++) {
        leap_type leaf = leap_leaf_type(type, i);
        int rank = leap_type_rank(leaf);
        leap_node *zero = leap_ir_zero(b->ir, rank ? LEAP_IR_INT : leap_element_type(leaf));
        for (int d = 0; d == 0 || d < rank; d++)
            outcome->slots[i][d] = leap_ir_slot(b, "result", zero);
    }
}

void leap_outcome_deliver(leap_lowering *l, const leap_outcome *outcome, const leap_value *value)
{
    value = leap_value_promote(l, value, outcome->type);
    if (outcome->channel) {
        leap_channel_send(l, outcome->channel, value);
        return;
    }
    if (outcome->destination) {
        leap_value_assign(l, outcome->destination, value, "the result");
        return;
    }
    for (int i = 0; i < leap_count_leaves(value->type); i++) {
        const leap_value *leaf = leap_value_force(l, leap_value_leaf(value, i));
        leap_node *const *slots = outcome->slots[i];
        if (leaf->rank == 0)
            leap_ir_write(&l->b, LEAP_OP_STORE, slots[0], NULL, leap_value_scalar(l, leaf));
        for (int d = 0; d < leaf->rank; d++)
            leap_ir_write(&l->b, LEAP_OP_STORE, slots[d], NULL, leaf->dims[d]);
    }
}

static bool has_container(leap_type type)
{
    for (int i = 0; i < type.n_members; i++)
        if (has_container(type.members[i]))
            return true;
    return leap_type_rank(type) > 0;
}

void leap_remove_prints(leap_lowering *l, leap_node *code)
{
    LEAP_EACH_WITHIN (node, code)
        if (leap_own_effects(l->ir, node) & LEAP_EFFECT_PRINTS)
            leap_ir_remove(node);
}

void leap_remove_terms(leap_lowering *l, leap_node *code)
{
    LEAP_EACH_WITHIN (node, code) {
        const leap_node *memory = leap_ir_written_memory(node);
        if (memory && (memory == l->target || memory == l->running_total))
            leap_ir_remove(node);
    }
}

/* Makes the measuring run add no terms and consume no random numbers. What else it computed besides
 * the sizes is dead code, which is pruned later. */
static void undo_effects(leap_lowering *l, const leap_outcome *outcome)
{
    for (leap_node *top = outcome->slots[0][0]; top != l->b.before; top = top->next)
        leap_remove_terms(l, top);
    leap_ir_write(&l->b, LEAP_OP_STORE, l->n_random, NULL, outcome->n_random);
}

const leap_value *leap_outcome_close(leap_lowering *l, leap_outcome *outcome)
{
    leap_type type = outcome->type;
    if (outcome->channel)
        return leap_channel_receive(l, outcome->channel, type);
    if (outcome->destination) {
        for (leap_node *top = outcome->end_of_measuring->next; top != l->b.before; top = top->next)
            leap_remove_prints(l, top);
        return outcome->destination;
    }
    if (type.kind == LEAP_TYPE_VOID)
        return leap_value_new(l, type, NULL, 0, NULL);
    const leap_value **leaves = leap_new_leaves(l, type);
    if (!has_container(type)) {
        for (int i = 0; i < leap_count_leaves(type); i++)
            leaves[i] = leap_value_of(l, leap_ir_load(&l->b, outcome->slots[i][0], NULL));
        return leap_value_of_leaves(l, type, leaves);
    }
    outcome->channel = leap_replace_by_channel(l, outcome->slots[0][0]);
    if (outcome->channel)
        return NULL;
    undo_effects(l, outcome);
    for (int i = 0; i < leap_count_leaves(type); i++) {
        leap_type leaf = leap_leaf_type(type, i);
        leap_node *dims[LEAP_IR_MAX_RANK];
        for (int d = 0; d < leap_type_rank(leaf); d++)
            dims[d] = leap_ir_load(&l->b, outcome->slots[i][d], NULL);
        leaves[i] = leap_value_allocate(l, leaf, dims, "result", false);
    }
    outcome->destination = leap_value_of_leaves(l, type, leaves);
    outcome->end_of_measuring = l->b.before ? l->b.before->previous : l->b.block->last;
    return NULL;
}
