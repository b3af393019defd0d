/* Induction variables, and other data that a loop's iterations pass on in scalar slots, such as the
 * start of a ragged group. A counter becomes a function of the loop's index. Any other such value
 * is recorded for each iteration beforehand, by a copy of the loop that does nothing else. Either
 * way the iterations no longer depend on each other. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

static bool is_int_scalar(const leap_node *memory)
{
    return memory->n_args == 0 && memory->type == LEAP_IR_INT;
}

static void solve_counter(leap_ir *ir, leap_node *loop, leap_node *slot, leap_node *step)
{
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
        const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
        for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
            if (!is_int_scalar(dep->memory) || !dep->increment ||
                leap_ir_within(dep->increment, loop))
                continue;
            solve_counter(ir, loop, dep->memory, dep->increment);
            has_solved = true;
        }
    }
    return has_solved;
}

/* Whether a loop of the density uses parameters, and passes only scalars of data between its
 * iterations. */
static bool only_carries_data(const leap_ir *ir, const leap_loop_deps *deps)
{
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        const leap_node *memory = dep->memory;
        if (memory != ir->target &&
            (memory->n_args > 0 || memory->varies || memory->type == LEAP_IR_BOOL))
            return false;
    }
    bool has_parameters = false;
    LEAP_EACH_WITHIN (node, deps->loop)
        has_parameters |= node->varies & LEAP_BY_CHAIN;
    return !leap_only_writes(deps, NULL) && has_parameters && !deps->loop->varies;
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

/* Copies the loop's work that does not vary by chain to the builder. `copies` may hold a slot
 * that stands for one of the loop's there. */
static void record(leap_builder b, const leap_loop_deps *deps, leap_node_map *copies)
{
    leap_node *loop = deps->loop;
    leap_node *recorder = leap_map_put(copies, loop, leap_ir_open(&b, LEAP_OP_FOR, loop->args[0]));
    leap_copy_data_work(&b, loop->body, false, copies);
    /* Without the checks, its accesses must protect themselves. */
    LEAP_EACH_WITHIN (node, recorder)
        node->is_speculative |= leap_ir_is_access(node) && node->args[0]->n_args > 0;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        leap_node *slot = dep->memory;
        if (slot != b.ir->target && leap_map_has(copies, dep->first_write))
            record_slot(b.ir, loop, recorder, slot, leap_copy_of(copies, slot));
    }
}

/* Outside the density: marks as data the node and all in the loop that it depends on. Returns
 * whether the setup block could compute it, given the slot's first value. */
static bool mark_data(const leap_ir *ir, const leap_loop_deps *deps, const leap_node *slot,
                      leap_node *node)
{
    leap_node *loop = deps->loop;
    if (node == loop || node == slot || !node->parent)
        return true;
    if (!leap_ir_within(node, loop))
        return node->parent == &ir->setup && leap_is_unchanged(deps, node);
    if (!node->varies)
        return true;
    node->varies = 0;
    bool can = node->op != LEAP_OP_RANDOM && node->op != LEAP_OP_CALL &&
               node->op != LEAP_OP_WHILE && mark_data(ir, deps, slot, node->parent->owner);
    for (int i = 0; i < node->n_args && can; i++)
        can = mark_data(ir, deps, slot, node->args[i]);
    for (leap_node *write = loop; write && can && node->op == LEAP_OP_MEMORY;
         write = leap_ir_walk(write, loop))
        can = leap_ir_written_memory(write) != node || mark_data(ir, deps, slot, write);
    return can;
}

/* The int scalar that is all that keeps the loop from being divided, or NULL. With has_borders, the
 * loop may also store to slices of vectors. */
static leap_node *find_position(const leap_loop_deps *deps, bool has_borders)
{
    leap_node *slot = NULL;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        const bool only_stores = dep->memory->n_args == 1 && dep->n_reads + dep->n_additions == 0;
        if (dep->is_reducible || leap_filled_axis(deps, dep) >= 0 || (has_borders && only_stores))
            continue;
        if (slot || !is_int_scalar(dep->memory))
            return NULL;
        slot = dep->memory;
    }
    return slot;
}

static bool is_known(const leap_ir *ir, const leap_node *value)
{
    return !value->parent || value->parent == &ir->setup;
}

/* What the slot holds as the loop starts, if the setup block knows that; otherwise NULL. */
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

/* For a loop outside the density. The setup block keeps the record, so that it can find from it
 * which rows each shard will read. */
static void record_in_setup(leap_ir *ir, const leap_loop_deps *deps, leap_node *slot)
{
    leap_node *loop = deps->loop;
    leap_node *start = find_start(ir, loop, slot);
    bool can = start && is_known(ir, loop->args[0]);
    LEAP_EACH_WITHIN (node, loop)
        node->varies = LEAP_BY_CHAIN;
    LEAP_EACH_WITHIN (node, loop)
        can = can && (leap_ir_written_memory(node) != slot || mark_data(ir, deps, slot, node));
    if (!can)
        return;
    leap_builder b = leap_builder_before(ir, loop->parent == &ir->setup ? loop : ir->density);
    b.span = loop->span;
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_node *recorded =
        leap_map_put(copies, slot, leap_ir_memory(&b, slot->type, slot->name, 0, NULL));
    leap_ir_write(&b, LEAP_OP_STORE, recorded, NULL, start);
    record(b, deps, copies);
    leap_builder here = leap_builder_before(ir, loop);
    leap_ir_write(&here, LEAP_OP_STORE, slot, NULL, leap_ir_load(&b, recorded, NULL));
}

/* Whether the loop reads an array whose rows are not its own iterations, as a loop over ragged
 * groups does. Only then is there anything that the record of a position helps to shard. */
static bool reads_other_rows(leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *array = leap_ir_read_memory(node);
        for (int d = 0; array && !leap_ir_within(array, loop) && d < array->n_args; d++)
            if (!leap_is_short(array->args[d]) && !leap_same_count(array->args[d], loop->args[0]))
                return true;
    }
    return false;
}

static void record_positions(leap_ir *ir, leap_block *block)
{
    for (leap_node *loop = block->first; loop; loop = loop->next) {
        if (loop->op != LEAP_OP_FOR || !leap_loops_over_data(ir, loop) || !reads_other_rows(loop))
            continue;
        const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
        leap_node *slot =
            find_position(deps, block != &ir->setup && leap_plan_divides_draws(ir->plan));
        if (slot)
            record_in_setup(ir, deps, slot);
    }
}

/* One shard unconstrains the initial values without the others, so the setup block must already
 * have computed a bound that needs all the rows, such as min(y). */
static void record_bounds(leap_ir *ir)
{
    LEAP_EACH_WITHIN (loop, ir->unconstrain) {
        if (loop->op != LEAP_OP_FOR || !leap_loops_over_data(ir, loop))
            continue;
        leap_node *slot = loop->body->last ? leap_ir_written_memory(loop->body->last) : NULL;
        if (slot && slot->n_args == 0 && !leap_ir_within(slot, loop))
            record_in_setup(ir, leap_find_loop_deps(ir, loop), slot);
    }
}

void leap_solve_inductions(leap_ir *ir)
{
    while (solve_counters(ir))
        leap_simplify(ir);
    leap_find_uniformity(ir);
    for (leap_node *loop = ir->density->body->first; loop; loop = loop->next) {
        const leap_loop_deps *deps = loop->op == LEAP_OP_FOR ? leap_find_loop_deps(ir, loop) : NULL;
        if (deps && only_carries_data(ir, deps))
            record(leap_builder_before(ir, loop), deps, leap_map_create(ir->arena));
    }
    record_positions(ir, &ir->setup);
    record_positions(ir, ir->write->body);
    record_bounds(ir);
    leap_simplify(ir);
}
