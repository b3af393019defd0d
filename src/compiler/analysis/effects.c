/* The effects of each node, the rules for reordering them, and the numbering of the checks. */
#include "compiler/analysis/effects.h"

#include "compiler/analysis/uniformity.h"

unsigned leap_own_effects(const leap_ir *ir, const leap_node *node)
{
    if (node->op == LEAP_OP_CHECK)
        return node->kind == LEAP_FAILURE_REJECT ? LEAP_EFFECT_REJECTS : LEAP_EFFECT_STOPS;
    if (node->op == LEAP_OP_PRINT)
        return LEAP_EFFECT_PRINTS;
    if (leap_ir_runs_program(node))
        return LEAP_EFFECT_CALLS;
    if (node->op == LEAP_OP_MEMORY && node->storage == LEAP_STORAGE_OUTPUT)
        return node->variable > 0 ? LEAP_EFFECT_OUTPUTS : 0;
    /* The density's work on data alone is the same at every point, so no rejection protects it. */
    if (node->op == LEAP_OP_WHILE && (ir->is_callee || !leap_ir_within(node, ir->density)))
        return LEAP_EFFECT_UNBOUNDED;
    const bool has_extent = leap_ir_is_loop(node) || node->op == LEAP_OP_MEMORY;
    return has_extent && leap_control_depends_on(node, LEAP_BY_CHAIN) ? LEAP_EFFECT_UNBOUNDED : 0;
}

unsigned leap_effects(const leap_ir *ir, leap_node *region)
{
    unsigned effects = 0;
    LEAP_EACH_WITHIN (node, region)
        effects |= leap_own_effects(ir, node);
    return effects;
}

unsigned leap_effects_between(const leap_ir *ir, leap_node *first, const leap_node *end)
{
    unsigned effects = 0;
    for (; first != end; first = first->next)
        effects |= leap_effects(ir, first);
    return effects;
}

leap_node *leap_find_effect(const leap_ir *ir, leap_node *region, unsigned effects)
{
    LEAP_EACH_WITHIN (node, region)
        if (leap_own_effects(ir, node) & effects)
            return node;
    return NULL;
}

/* Whether the checks of the block, and of its loops, each have their own place in the order. The
 * iterations of a while loop are not counted, nor those of a very deep one. */
static bool is_numbered(const leap_ir *ir, const leap_block *block)
{
    const leap_node *at = block->owner;
    for (; at && at != ir->density; at = at->parent->owner)
        if (leap_ir_is_loop(at) && (!at->serials || at->depth + 1 >= LEAP_ORDER_DEPTH))
            return false;
    return at && !ir->is_callee;
}

/* Whether a loop of the block could become a row loop. Interchange can take it out of branches, but
 * not out of another loop if it has a barrier. */
static bool can_have_rows(const leap_ir *ir, const leap_block *block)
{
    const leap_node *at = block->owner;
    while (at && at->op == LEAP_OP_IF)
        at = at->parent->owner;
    return at == ir->density && !ir->is_callee && !ir->keeps_barriers;
}

leap_swap leap_can_swap(const leap_ir *ir, const leap_block *block, unsigned earlier,
                        unsigned later)
{
    if (!(earlier & ~LEAP_EFFECT_UNBOUNDED) || !later)
        return LEAP_SWAP_FREELY;
    if (later != LEAP_EFFECT_REJECTS || earlier & LEAP_EFFECT_PRINTS || !is_numbered(ir, block))
        return LEAP_SWAP_NEVER;
    if (earlier == LEAP_EFFECT_REJECTS)
        return LEAP_SWAP_FREELY;
    return can_have_rows(ir, block) ? LEAP_SWAP_FOR_ROWS : LEAP_SWAP_NEVER;
}

leap_swap leap_can_interleave(const leap_ir *ir, const leap_block *block, unsigned earlier,
                              unsigned later)
{
    const leap_swap swap = leap_can_swap(ir, block, earlier, later);
    if (swap != LEAP_SWAP_NEVER)
        return swap;
    /* In a row loop, a row that fails ends only itself. So the earlier loop's checks still run for
     * the other rows, and the first failure is found. */
    const bool can = can_have_rows(ir, block) && !(earlier & LEAP_EFFECT_PRINTS) &&
                     !(later & ~LEAP_EFFECTS_FAIL);
    return can ? LEAP_SWAP_FOR_ROWS : LEAP_SWAP_NEVER;
}

typedef struct {
    int depth;
    leap_node *loops[LEAP_ORDER_DEPTH];
    int serials[LEAP_ORDER_DEPTH + 1];
    bool is_tied; /* all within share the last serial, and so keep the order in which they run */
} nest;

static void give_order(leap_ir *ir, leap_node *node, const nest *at)
{
    int *serials = LEAP_NEW(ir->arena, int, (size_t)at->depth + 1);
    for (int d = 0; d <= at->depth; d++)
        serials[d] = at->serials[d];
    node->serials = serials;
    node->depth = at->depth;
    for (int d = 0; node->op == LEAP_OP_CHECK && d < at->depth; d++)
        leap_ir_insert_arg(ir, node, node->n_args, at->loops[d]);
}

static void number_block(leap_ir *ir, leap_block *block, nest at, int *last_serial)
{
    for (leap_node *node = block->first; node; node = node->next) {
        const bool is_counted =
            node->op == LEAP_OP_FOR && !at.is_tied && at.depth < LEAP_ORDER_DEPTH;
        const bool can_fail = leap_own_effects(ir, node) & LEAP_EFFECTS_FAIL;
        if (!at.is_tied && (can_fail || leap_ir_is_loop(node)))
            at.serials[at.depth] = ++*last_serial;
        if (can_fail || is_counted)
            give_order(ir, node, &at);
        nest inner = at;
        if (is_counted)
            inner.loops[inner.depth++] = node;
        else if (leap_ir_is_loop(node))
            inner.is_tied = true;
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            number_block(ir, side, inner, last_serial);
    }
}

void leap_number_effects(leap_ir *ir)
{
    int last_serial = 0;
    number_block(ir, ir->density->body, (nest){0}, &last_serial);
}

void leap_drop_order(leap_node *check)
{
    check->n_args = leap_count_shown(check);
    check->serials = NULL;
    check->depth = 0;
}

int leap_count_shown(const leap_node *check)
{
    return check->n_args - check->depth;
}

bool leap_can_fail_first(const leap_node *first, const leap_node *second)
{
    /* Code that runs on after a rejection may still rely on a guard. */
    if (first->kind != LEAP_FAILURE_REJECT || second->kind != LEAP_FAILURE_REJECT)
        return first->kind < second->kind;
    for (int d = 0; first->serials && second->serials; d++) {
        if (first->serials[d] != second->serials[d] || d == first->depth || d == second->depth)
            return first->serials[d] > second->serials[d];
        const leap_node *index = first->args[leap_count_shown(first) + d];
        if (index != second->args[leap_count_shown(second) + d] && !leap_ir_is_constant(index, 0))
            return true;
    }
    return false;
}
