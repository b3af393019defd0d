/* Staging. The density's work on data alone is copied to the setup block, which runs once: its
 * checks, its terms of the target, and the values and arrays that the rest reads. */
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

static bool is_data(const leap_node *node)
{
    return !(node->varies & LEAP_BY_CHAIN);
}

static bool is_data_term(const leap_node *node)
{
    return node->op == LEAP_OP_ADD_TO && node->args[0]->storage == LEAP_STORAGE_TARGET &&
           is_data(node->args[1]);
}

typedef struct {
    leap_node_map *copies;
    bool with_checks;
    bool is_unguarded; /* a guard was left behind, so later loads must protect themselves */
} copier;

static void copy_block(copier *c, leap_builder b, leap_block *block)
{
    for (leap_node *node = block->first; node; node = node->next) {
        bool is_term = is_data_term(node) && leap_map_has(c->copies, node->args[0]);
        if (node->op == LEAP_OP_CHECK && node->kind >= LEAP_FAILURE_GUARD && !is_data(node))
            c->is_unguarded = true;
        if (!(is_data(node) || is_term) || (node->op == LEAP_OP_CHECK && !c->with_checks))
            continue;
        leap_node *copy = leap_ir_copy(&b, node, c->copies);
        if (copy->op == LEAP_OP_CHECK) {
            leap_drop_order(copy);
            copy->is_early = true; /* see leap_site; leap_stage_checks may know better */
        }
        copy->is_speculative |= c->is_unguarded && leap_ir_is_access(node);
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            copy_block(c, leap_builder_in_copy(b.ir, copy, side), side);
    }
}

void leap_copy_data_work(leap_builder *b, leap_block *block, bool with_checks,
                         leap_node_map *copies)
{
    copy_block(&(copier){.copies = copies, .with_checks = with_checks}, *b, block);
}

/* Whether an earlier iteration of a loop around the check may fail for its parameters. */
static bool can_fail_in_loop(const leap_ir *ir, const leap_node *check, const leap_node_map *copies)
{
    leap_node *outermost = leap_outermost_loop_around(check);
    LEAP_EACH_WITHIN (node, outermost)
        if (leap_own_effects(ir, node) & LEAP_EFFECTS_FAIL && !leap_map_has(copies, node))
            return true;
    return false;
}

/* Makes each check on data alone report bad data, rather than reject a point. */
static void mark_data_checks(leap_block *block)
{
    for (leap_node *node = block->first; node; node = node->next) {
        if (!is_data(node))
            continue;
        if (node->op == LEAP_OP_CHECK)
            node->kind = LEAP_FAILURE_DATA;
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            mark_data_checks(side);
    }
}

void leap_stage_checks(leap_ir *ir)
{
    leap_find_uniformity(ir);
    if (ir->plan->is_unoptimised || ir->plan->keeps_data_checks) {
        mark_data_checks(ir->density->body);
        LEAP_EACH_WITHIN (node, ir->density)
            node->is_per_chain |= node->op == LEAP_OP_CHECK;
        return;
    }
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_builder setup = leap_builder_before(ir, ir->density);
    leap_copy_data_work(&setup, ir->density->body, true, copies);
    bool can_fail = false;
    LEAP_EACH_WITHIN (node, ir->density) {
        if (node->op != LEAP_OP_CHECK || !leap_map_has(copies, node)) {
            can_fail |= leap_own_effects(ir, node) & LEAP_EFFECTS_FAIL;
            continue;
        }
        leap_copy_of(copies, node)->is_early = can_fail || can_fail_in_loop(ir, node, copies);
        leap_ir_remove(node);
    }
    leap_simplify(ir);
}

void leap_drop_derivatives_of_data(leap_ir *ir)
{
    leap_find_uniformity(ir);
    LEAP_EACH_WITHIN (node, ir->density) {
        bool marks_derivative = node->op == LEAP_OP_DETACH || node->op == LEAP_OP_TANGENT;
        if (marks_derivative && is_data(node->args[node->op == LEAP_OP_TANGENT]))
            leap_ir_replace(node, node->args[0]);
    }
    leap_dce(ir);
}

/* Whether the statement still has work to do in the density. */
static bool stays(leap_node *statement, const leap_node_map *copies, const bool *is_pinned)
{
    LEAP_EACH_WITHIN (node, statement) {
        const leap_node *memory = leap_ir_written_memory(node);
        if (!leap_map_has(copies, node) || (memory && is_pinned[memory->id]))
            return true;
    }
    return false;
}

/* The setup block's copy of a memory holds only its final state. One that the density reads before
 * that is pinned: the density goes on computing its own. */
static bool *find_pinned(const leap_numbering *numbering, leap_ir *ir, const leap_node_map *copies)
{
    bool *is_pinned = LEAP_NEW_BY_ID(ir, bool);
    leap_block *density = ir->density->body;
    for (bool changed = true; changed;) {
        changed = false;
        for (leap_node *statement = density->first; statement; statement = statement->next) {
            if (!statement->body || !stays(statement, copies, is_pinned))
                continue;
            LEAP_EACH_WITHIN (node, statement) {
                const leap_node *memory = leap_ir_read_memory(node);
                if (!memory || memory->parent != density || !is_data(memory) ||
                    leap_writes_precede(numbering, memory, statement) || is_pinned[memory->id])
                    continue;
                is_pinned[memory->id] = changed = true;
            }
        }
    }
    return is_pinned;
}

static void remove_staged(leap_ir *ir, const leap_node_map *copies, const bool *is_pinned)
{
    leap_block *density = ir->density->body;
    LEAP_EACH_WITHIN (node, ir->density) {
        const leap_node *memory = leap_ir_written_memory(node);
        if (!leap_map_has(copies, node) || node->body || node == ir->target)
            continue;
        if (memory ? memory->parent == density && !is_pinned[memory->id]
                   : node->op == LEAP_OP_CHECK)
            leap_ir_remove(node);
        else if (!memory && node->parent == density && !is_pinned[node->id])
            leap_ir_replace(node, leap_map_get(copies, node));
    }
}

void leap_stage(leap_ir *ir)
{
    leap_find_uniformity(ir);
    const leap_numbering numbering = leap_ir_number(ir);
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_builder setup = leap_builder_before(ir, ir->density);
    leap_node *constant = leap_ir_slot(&setup, "constant", leap_ir_real(ir, 0));
    leap_map_put(copies, ir->target, constant);
    leap_copy_data_work(&setup, ir->density->body, true, copies);
    remove_staged(ir, copies, find_pinned(&numbering, ir, copies));

    leap_builder end = leap_builder_inside(ir, ir->density->body);
    leap_ir_write(&end, LEAP_OP_ADD_TO, ir->target, NULL, leap_ir_load(&setup, constant, NULL));
    leap_simplify(ir);
}

void leap_stage_draw_sizes(leap_ir *ir)
{
    if (!leap_plan_divides_draws(ir->plan))
        return;
    leap_builder setup = leap_builder_before(ir, ir->density);
    for (leap_node *top = ir->write->body->first, *next = NULL; top; top = next) {
        next = top->next;
        bool moves = leap_op_describe(top->op)->is_pure && top->type != LEAP_IR_REAL;
        for (int i = 0; i < top->n_args; i++)
            moves &= !leap_ir_within(top->args[i], ir->write);
        if (moves)
            leap_ir_move(&setup, top);
    }
    leap_simplify(ir);
}
