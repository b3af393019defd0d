/* Privatisation. A scratch variable that is declared outside a loop, but that each iteration sets
 * before it reads it, passes nothing between the iterations. Each iteration gets its own copy, as
 * if the program had declared it there, so that later passes find the iterations independent.
 *
 * If the variable is read after the loop, its last value is first supplied in another way. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/sections.h"
#include "compiler/opt/opt.h"

/* A copy may have this many unused indices along an axis, since they cost little. */
enum { MAX_UNUSED = 32 };

/* Where an iteration's copy is declared, and how long each of its axes must be. */
typedef struct {
    leap_node *before;
    unsigned cut_axes; /* a bit for each axis that need only reach the end of `written` */
    leap_section written;
} layout;

static bool is_about_as_long(leap_linear count, leap_linear size)
{
    return size.terms ? leap_linear_factor(count, size.terms->node) != 0
                      : !count.terms && 2 * count.offset >= size.offset;
}

/* Whether some use goes along the axis with an inner loop that is about as long. */
static bool is_swept(leap_arena *arena, const leap_dep *dep, const leap_node *loop, int axis)
{
    const leap_linear size = leap_linear_count(arena, dep->memory->args[axis]);
    for (int i = 0; i < dep->n_uses; i++) {
        const leap_linear index = leap_linear_of(arena, dep->uses[i]->args[1 + axis]);
        for (leap_node *at = dep->uses[i]->parent->owner; at != loop; at = at->parent->owner)
            if (leap_linear_factor(index, at) != 0 &&
                is_about_as_long(leap_linear_count(arena, at->args[0]), size))
                return true;
    }
    return false;
}

/* Whether each iteration has its own stretch of some array of data that is as long as the axis. */
static bool is_padded_alike(const leap_ir *ir, const leap_loop_deps *deps, leap_node *size)
{
    for (const leap_dep *dep = deps->outer; dep; dep = dep->next)
        for (int d = 0; d < dep->memory->n_args; d++)
            if (dep->memory->parent == &ir->setup && dep->owned_axes & ~(1U << d) &&
                leap_same_count(dep->memory->args[d], size))
                return true;
    return false;
}

static bool is_known_before(leap_linear x, const leap_node *statement)
{
    while (statement && leap_linear_factor(x, statement) == 0)
        statement = statement->next;
    return !statement;
}

/* An iteration pays for the whole of its copy, if only to clear the adjoint. So of a buffer that is
 * sized for the longest group, it gets just the part that it uses. Returns false if the copy could
 * cost far more than the iteration's own work and data. */
static bool choose_layout(leap_ir *ir, const leap_loop_deps *deps, const leap_dep *dep,
                          layout *chosen)
{
    *chosen = (layout){.before = leap_ir_statement_in(dep->scope, dep->uses[0])};
    const leap_elements all = leap_all_elements(ir->arena, dep->memory);
    const leap_data_flow flow = leap_find_data_flow(&all, dep->scope, dep->uses, dep->n_uses);
    chosen->written = *flow.written.items;
    for (int d = 0; d < dep->memory->n_args && !leap_kills_all(&all, &flow); d++) {
        const leap_interval used = chosen->written.axes[d];
        const leap_linear size = all.section.axes[d].end;
        if (leap_linear_at_most(size, (leap_linear){.offset = MAX_UNUSED}) ||
            is_swept(ir->arena, dep, deps->loop, d))
            continue;
        if (!dep->reads_initial && dep->uses[0] == dep->first_write && !used.first.terms &&
            is_known_before(used.end, chosen->before) &&
            !leap_linear_at_most(size, leap_linear_plus(used.end, MAX_UNUSED)))
            chosen->cut_axes |= 1U << d;
        else if (!is_padded_alike(ir, deps, dep->memory->args[d]))
            return false;
    }
    return true;
}

static void copy_elements(leap_builder b, leap_node *to, leap_node *from)
{
    leap_node *index[LEAP_IR_MAX_RANK] = {0};
    for (int d = 0; d < to->n_args; d++)
        index[d] = leap_ir_open(&b, LEAP_OP_FOR, to->args[d]);
    leap_ir_write(&b, LEAP_OP_STORE, to, index, leap_ir_load(&b, from, index));
}

/* Declares a memory like the dependence's, with these sizes, and makes the loop use that. */
static leap_node *substitute(leap_builder *b, const leap_dep *dep, leap_node *const *dims)
{
    leap_node *copy = leap_ir_add_like(b, dep->memory, dims);
    copy->fill = NULL;
    for (int i = 0; i < dep->n_uses; i++)
        dep->uses[i]->args[0] = copy;
    return copy;
}

/* The same, and the new memory starts with the old one's values if the loop may read those. */
static void substitute_copy(leap_builder *b, const leap_dep *dep, leap_node *const *dims)
{
    leap_node *copy = substitute(b, dep, dims);
    if (dep->reads_initial)
        copy_elements(*b, copy, dep->memory);
}

static bool privatize(leap_ir *ir, const leap_loop_deps *deps, const leap_dep *dep)
{
    layout chosen;
    if (!choose_layout(ir, deps, dep, &chosen))
        return false;
    leap_builder b = leap_builder_before(ir, chosen.before);
    leap_node *dims[LEAP_IR_MAX_RANK];
    for (int d = 0; d < dep->memory->n_args; d++) {
        dims[d] = dep->memory->args[d];
        if (!(chosen.cut_axes >> d & 1))
            continue;
        leap_node *end = leap_linear_build(&b, chosen.written.axes[d].end);
        dims[d] = leap_ir_not_negative(&b, leap_ir_lesser(&b, end, dims[d]));
    }
    substitute_copy(&b, dep, dims);
    return true;
}

static leap_node *does_run(leap_builder *b, const leap_node *loop)
{
    return leap_ir_binary(b, LEAP_OP_LESS, leap_ir_int(b->ir, 0), loop->args[0]);
}

/* Makes a scalar the sum of the last iteration's value and the other iterations' zeros. Shards and
 * a GPU's threads know how to combine that. */
static void sum_last_value(leap_ir *ir, const leap_dep *dep, leap_node *loop)
{
    leap_node *slot = dep->memory, *zero = leap_ir_zero(ir, slot->type);
    leap_builder b = leap_builder_before(ir, loop);
    leap_node *start = leap_ir_load(&b, slot, NULL), *last = leap_ir_offset(&b, loop->args[0], -1);
    leap_ir_write(&b, LEAP_OP_STORE, slot, NULL,
                  leap_ir_select(&b, does_run(&b, loop), zero, start));
    b = leap_builder_at_start(ir, loop->body);
    leap_node *own = substitute(&b, dep, NULL);
    leap_ir_write(&b, LEAP_OP_STORE, own, NULL, start);
    b = leap_builder_inside(ir, loop->body);
    leap_node *is_last = leap_ir_binary(&b, LEAP_OP_EQUAL, loop, last);
    leap_ir_write(&b, LEAP_OP_ADD_TO, slot, NULL,
                  leap_ir_select(&b, is_last, leap_ir_load(&b, own, NULL), zero));
}

/* Whether the last iteration, run again after the loop, would compute the same values and have no
 * effect that the user could see. */
static bool can_repeat(leap_ir *ir, const leap_loop_deps *deps)
{
    layout unused;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_LAST_VALUE ? !choose_layout(ir, deps, dep, &unused)
                                             : dep->n_reads > 0)
            return false;
    /* A row loop may not be followed by a call, so the density would gain nothing. */
    if (deps->effects & LEAP_EFFECT_CALLS && leap_ir_within(deps->loop, ir->density))
        return false;
    return !(deps->effects & LEAP_EFFECT_PRINTS);
}

/* Runs the last iteration again after the loop, for its last values alone. The loop itself gets
 * memories that nothing reads afterwards. The density runs on after a rejection, so the repeat
 * gains nothing from its rejections there, and drops them. */
static void repeat_last_iteration(leap_ir *ir, const leap_loop_deps *deps)
{
    leap_node *loop = deps->loop;
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_builder b = leap_builder_after(ir, loop);
    leap_node *branch = leap_ir_open(&b, LEAP_OP_IF, does_run(&b, loop));
    leap_map_put(copies, loop, leap_ir_offset(&b, loop->args[0], -1));
    leap_ir_copy_block(&b, loop->body, copies);
    for (int i = 0; i < deps->n_ordered && leap_ir_within(branch, ir->density); i++)
        if (leap_own_effects(ir, deps->ordered[i]) == LEAP_EFFECT_REJECTS)
            leap_ir_remove(leap_map_get(copies, deps->ordered[i]));
    b = leap_builder_before(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->kind == LEAP_DEP_LAST_VALUE)
            substitute_copy(&b, dep, dep->memory->args);
        else
            for (int i = 0; i < dep->n_uses; i++)
                leap_ir_remove(leap_map_get(copies, dep->uses[i]));
    }
}

/* Supplying a last value has a cost. It pays only in an outermost loop over data whose iterations
 * are otherwise independent. */
static bool can_gain(const leap_ir *ir, const leap_loop_deps *deps)
{
    bool has_last_value = false, is_long = false;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->kind > LEAP_DEP_LAST_VALUE ||
            (dep->kind == LEAP_DEP_LAST_VALUE && dep->memory->storage != LEAP_STORAGE_LOCAL))
            return false;
        has_last_value |= dep->kind == LEAP_DEP_LAST_VALUE;
    }
    if (!has_last_value || ir->is_callee || leap_outermost_loop_around(deps->loop))
        return false;
    LEAP_EACH_WITHIN (node, deps->loop)
        is_long |= node->op == LEAP_OP_FOR && !leap_is_short(node->args[0]);
    return is_long && leap_loops_over_data(ir, deps->loop);
}

/* A row loop of the density may add to nothing but the target, so it always takes the repeat. */
static bool supply_last_values(leap_ir *ir, const leap_loop_deps *deps)
{
    bool can_sum = !leap_ir_within(deps->loop, ir->density);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_LAST_VALUE)
            can_sum &= dep->memory->n_args == 0 && dep->memory->type != LEAP_IR_BOOL;
    if (!can_sum && !can_repeat(ir, deps))
        return false;
    if (!can_sum)
        repeat_last_iteration(ir, deps);
    for (const leap_dep *dep = deps->shared; dep && can_sum; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_LAST_VALUE)
            sum_last_value(ir, dep, deps->loop);
    return true;
}

/* Takes one step, after which the loop must be analysed again. */
static bool improve(leap_ir *ir, leap_node *loop)
{
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    /* No pass can free a loop from a recurrence through an array, so private copies would only add
     * the cost of their allocation. */
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_CARRIED && leap_ir_is_array(dep->memory) && dep->n_reads > 0)
            return false;
    bool changed = false;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        changed |= dep->kind == LEAP_DEP_PRIVATE && privatize(ir, deps, dep);
    return changed || (can_gain(ir, deps) && supply_last_values(ir, deps));
}

/* Outer loops come first, so a variable moves inwards for as long as it is private. */
bool leap_privatize(leap_ir *ir)
{
    bool changed = false;
    LEAP_EACH_NODE (loop, ir)
        while (loop->op == LEAP_OP_FOR && improve(ir, loop))
            changed = true;
    return changed;
}
