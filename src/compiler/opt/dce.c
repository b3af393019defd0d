/* Dead code elimination. Removes what cannot reach an output, a check or a print. */
#include "compiler/opt/opt.h"

static bool has_effect(const leap_ir *ir, const leap_node *node, const bool *is_live)
{
    const leap_node *memory = leap_ir_written_memory(node);
    /* A call's forward and reverse sweeps share the tape, so neither can go without the other. */
    if (leap_own_effects(ir, node) & ~LEAP_EFFECT_UNBOUNDED || node->sweep != LEAP_SWEEP_VALUE)
        return true;
    /* Reading a variable of the data also checks it, and the steps that gather sufficient
     * statistics belong together. */
    if (memory)
        return is_live[memory->id] || node->op == LEAP_OP_READ || leap_ir_is_stats_step(node);
    if (node->storage == LEAP_STORAGE_HOSTED)
        return false;
    if (node->op == LEAP_OP_MEMORY)
        return node->storage != LEAP_STORAGE_LOCAL && node->storage != LEAP_STORAGE_TAPE &&
               node->storage != LEAP_STORAGE_BUFFER;
    return node->op == LEAP_OP_DECLARE || node->op == LEAP_OP_ENTRY;
}

/* Returns whether the node is a memory that has just become live. The backward walk may have passed
 * writes to it, so it must then run again. */
static bool mark(const leap_node *node, bool *is_live)
{
    bool is_new_memory = node->op == LEAP_OP_MEMORY && !is_live[node->id];
    is_live[node->id] = true;
    return is_new_memory;
}

/* Goes backwards, so that one sweep settles all but what flows around a loop or through memory. */
static bool mark_block(const leap_ir *ir, const leap_block *block, bool *is_live)
{
    bool changed = false;
    for (const leap_node *node = block->last; node; node = node->previous) {
        if (node->otherwise)
            changed |= mark_block(ir, node->otherwise, is_live);
        if (node->body)
            changed |= mark_block(ir, node->body, is_live);
        if (!is_live[node->id] && !has_effect(ir, node, is_live))
            continue;
        changed |= mark(node, is_live);
        if (block->owner)
            is_live[block->owner->id] = true;
        for (int i = 0; i < node->n_args; i++)
            changed |= mark(node->args[i], is_live);
    }
    return changed;
}

static bool sweep_block(leap_block *block, const bool *is_live)
{
    bool changed = false;
    for (leap_node *node = block->first; node; node = node->next) {
        if (!is_live[node->id]) {
            leap_ir_remove(node);
            changed = true;
            continue;
        }
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            changed |= sweep_block(side, is_live);
    }
    return changed;
}

bool leap_dce(leap_ir *ir)
{
    leap_ir_resolve_all(ir);
    bool *is_live = LEAP_NEW_BY_ID(ir, bool);
    while (mark_block(ir, &ir->setup, is_live))
        continue;
    return sweep_block(&ir->setup, is_live);
}
