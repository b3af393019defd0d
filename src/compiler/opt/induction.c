/* Frees a loop's iterations from what they pass on to each other in cells, such as the start of a
 * ragged group. A counter becomes a function of the loop's index. Other data are recorded for each
 * iteration beforehand, by a copy of the loop that does nothing else. */
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"
#include "compiler/shard/shard.h"

static bool is_outer_int(const leap_node *memory, const leap_node *loop)
{
    return memory && memory->n_args == 0 && memory->type == LEAP_IR_INT &&
           !leap_ir_within(memory, loop);
}

/* What the write adds to its cell, if that is the same in all iterations and it is the only one. */
static leap_node *find_step(leap_node *loop, const leap_node *write)
{
    const leap_node *slot = write->args[0];
    leap_node *step = write->args[1];
    LEAP_EACH_WITHIN (node, loop)
        if (node != write && leap_ir_written_memory(node) == slot)
            return NULL;
    if (write->op == LEAP_OP_STORE) {
        if (step->op != LEAP_OP_ADD || leap_ir_read_memory(step->args[0]) != slot ||
            step->args[0]->parent != loop->body)
            return NULL;
        step = step->args[1];
    }
    return leap_ir_within(step, loop) ? NULL : step;
}

static void solve_counter(leap_ir *ir, leap_node *loop, leap_node *write, leap_node *step)
{
    leap_node *slot = write->args[0];
    leap_builder b = leap_builder_before(ir, loop);
    leap_node *start = leap_ir_load(&b, slot, NULL),
              *count = leap_ir_not_negative(&b, loop->args[0]);
    leap_ir_write(&b, LEAP_OP_ADD_TO, slot, NULL,
                  leap_ir_binary(&b, LEAP_OP_MULTIPLY, step, count));
    b = leap_builder_at_start(ir, loop->body);
    leap_node *own = leap_ir_memory(&b, slot->type, slot->name, 0, NULL);
    leap_ir_write(
        &b, LEAP_OP_STORE, own, NULL,
        leap_ir_binary(&b, LEAP_OP_ADD, start, leap_ir_binary(&b, LEAP_OP_MULTIPLY, step, loop)));
    leap_ir_redirect(loop, slot, own);
}

static bool solve_counters(leap_ir *ir)
{
    bool has_solved = false;
    LEAP_EACH_NODE (loop, ir) {
        if (loop->op != LEAP_OP_FOR || !leap_loops_over_data(ir, loop))
            continue;
        for (leap_node *node = loop->body->first; node; node = node->next) {
            leap_node *step =
                is_outer_int(leap_ir_written_memory(node), loop) ? find_step(loop, node) : NULL;
            if (step)
                solve_counter(ir, loop, node, step);
            has_solved |= step != NULL;
        }
    }
    return has_solved;
}

/* A loop of the density that adds to the target and otherwise only carries data in cells. */
static bool only_carries_data(const leap_ir *ir, leap_node *loop)
{
    bool carries = false, has_parameters = false;
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *memory = leap_ir_written_memory(node);
        has_parameters |= node->varies & LEAP_BY_CHAIN;
        if (!memory || memory == ir->target || leap_ir_within(memory, loop))
            continue;
        if (memory->n_args > 0 || memory->varies || memory->type == LEAP_IR_BOOL)
            return false;
        carries = true;
    }
    return carries && has_parameters && !loop->varies;
}

static void record_slot(leap_ir *ir, leap_node *loop, leap_node *recorder, leap_node *slot,
                        leap_node *recorded)
{
    leap_builder b = leap_builder_before(ir, recorder);
    leap_node *length = leap_ir_not_negative(&b, loop->args[0]);
    leap_node *history = leap_ir_memory(&b, slot->type, slot->name, 1, &length);
    b = leap_builder_at_start(ir, recorder->body);
    b.span = loop->span;
    leap_ir_write(&b, LEAP_OP_STORE, history, &recorder, leap_ir_load(&b, recorded, NULL));

    b = leap_builder_at_start(ir, loop->body);
    leap_node *own = leap_ir_memory(&b, slot->type, slot->name, 0, NULL);
    leap_ir_write(&b, LEAP_OP_STORE, own, NULL, leap_ir_load(&b, history, &loop));
    leap_ir_redirect(loop, slot, own);
}

/* Copies the loop's work that does not vary by chain to the builder. copies[id] may hold a cell
 * that stands for one of the loop's there. */
static void record(leap_builder b, leap_node *loop, leap_node **copies)
{
    leap_node *recorder = copies[loop->id] = leap_ir_open(&b, LEAP_OP_FOR, loop->args[0]);
    leap_copy_data_work(&b, loop->body, false, copies);
    /* Without the checks, its accesses must protect themselves. */
    LEAP_EACH_WITHIN (node, recorder)
        node->is_speculative |= leap_ir_is_access(node) && node->args[0]->n_args > 0;
    LEAP_EACH_WITHIN (node, loop) {
        leap_node *slot = leap_ir_written_memory(node);
        if (slot && slot != b.ir->target && !leap_ir_within(slot, loop) && copies[node->id])
            record_slot(b.ir, loop, recorder, slot, copies[slot->id] ? copies[slot->id] : slot);
    }
}

/* Outside the density: marks as data the node and all in the loop that it depends on. Returns
 * whether the root could compute it, given the cell's first value. */
static bool mark_data(const leap_ir *ir, leap_node *loop, const leap_node *slot, leap_node *node)
{
    if (node == loop || node == slot || !node->parent)
        return true;
    if (!leap_ir_within(node, loop))
        return node->parent == &ir->setup && !leap_ir_writes(loop, node);
    if (!node->varies)
        return true;
    node->varies = 0;
    bool can = node->op != LEAP_OP_RANDOM && node->op != LEAP_OP_CALL &&
               node->op != LEAP_OP_WHILE && mark_data(ir, loop, slot, node->parent->owner);
    for (int i = 0; i < node->n_args && can; i++)
        can = mark_data(ir, loop, slot, node->args[i]);
    for (leap_node *write = loop; write && can && node->op == LEAP_OP_MEMORY;
         write = leap_ir_walk(write, loop))
        can = leap_ir_written_memory(write) != node || mark_data(ir, loop, slot, write);
    return can;
}

/* The int cell that is all that keeps the loop from being divided, or NULL. */
static leap_node *find_position(leap_node *loop)
{
    leap_node *slot = NULL;
    LEAP_EACH_WITHIN (node, loop) {
        leap_node *memory = leap_ir_written_memory(node);
        if (!memory || memory == slot || leap_ir_within(memory, loop) ||
            leap_find_reduction(memory, loop) || leap_find_filled_axis(memory, loop) >= 0)
            continue;
        if (slot || !is_outer_int(memory, loop))
            return NULL;
        slot = memory;
    }
    return slot;
}

static bool is_known(const leap_ir *ir, const leap_node *value)
{
    return !value->parent || value->parent == &ir->setup;
}

/* What the cell holds as the loop starts, if the root knows that; otherwise NULL. */
static leap_node *find_start(const leap_ir *ir, const leap_node *loop, const leap_node *slot)
{
    leap_node *last = loop->previous;
    while (last && !leap_ir_writes(last, slot))
        last = last->previous;
    leap_node *start = last && last->op == LEAP_OP_STORE ? last->args[1] : NULL;
    if (!last && slot->parent == loop->parent)
        start = slot->fill;
    return start && is_known(ir, start) ? start : NULL;
}

/* For a loop outside the density. The root keeps the record, so that windows can follow it. */
static void record_in_root(leap_ir *ir, leap_node *loop, leap_node *slot)
{
    leap_node *start = find_start(ir, loop, slot);
    bool can = start && is_known(ir, loop->args[0]);
    LEAP_EACH_WITHIN (node, loop)
        node->varies = LEAP_BY_CHAIN;
    LEAP_EACH_WITHIN (node, loop)
        can = can && (leap_ir_written_memory(node) != slot || mark_data(ir, loop, slot, node));
    if (!can)
        return;
    leap_builder b = leap_builder_before(ir, loop->parent == &ir->setup ? loop : ir->density);
    b.span = loop->span;
    leap_node **copies = LEAP_NEW(ir->arena, leap_node *, (size_t)ir->n_nodes);
    leap_node *recorded = copies[slot->id] = leap_ir_memory(&b, slot->type, slot->name, 0, NULL);
    leap_ir_write(&b, LEAP_OP_STORE, recorded, NULL, start);
    record(b, loop, copies);
    leap_builder here = leap_builder_before(ir, loop);
    leap_ir_write(&here, LEAP_OP_STORE, slot, NULL, leap_ir_load(&b, recorded, NULL));
}

static void record_positions(leap_ir *ir, leap_block *block)
{
    for (leap_node *loop = block->first; loop; loop = loop->next) {
        if (loop->op != LEAP_OP_FOR || leap_is_longest(ir, loop->args[0]) ||
            !leap_loops_over_data(ir, loop))
            continue;
        leap_node *slot = find_position(loop);
        if (slot)
            record_in_root(ir, loop, slot);
    }
}

/* One shard unconstrains the initial values, alone, so a bound such as min(y) must be ready. */
static void record_bounds(leap_ir *ir)
{
    LEAP_EACH_WITHIN (loop, ir->unconstrain) {
        if (loop->op != LEAP_OP_FOR || !leap_loops_over_data(ir, loop))
            continue;
        leap_node *slot = loop->body->last ? leap_ir_written_memory(loop->body->last) : NULL;
        if (slot && slot->n_args == 0 && !leap_ir_within(slot, loop))
            record_in_root(ir, loop, slot);
    }
}

void leap_record_carried_data(leap_ir *ir)
{
    while (solve_counters(ir))
        leap_simplify(ir);
    leap_find_uniformity(ir);
    for (leap_node *loop = ir->density->body->first; loop; loop = loop->next)
        if (loop->op == LEAP_OP_FOR && only_carries_data(ir, loop))
            record(leap_builder_before(ir, loop), loop,
                   LEAP_NEW(ir->arena, leap_node *, (size_t)ir->n_nodes));
    leap_ir_number(ir);
    record_positions(ir, &ir->setup);
    record_positions(ir, ir->write->body);
    record_bounds(ir);
    leap_simplify(ir);
}
