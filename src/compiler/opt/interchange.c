/* Loop interchange. Only a statement at the top of the density can be a row loop, so a loop over
 * rows that lies in a branch, or in a shorter loop, is taken out and put around a copy of that. */
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/row_axes.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

/* A real that is computed in the outer loop or branch may be costly, so it passes through memory.
 */
static bool is_spilled(const leap_node *outer, const leap_node *value)
{
    return value->type == LEAP_IR_REAL && value->op != LEAP_OP_MEMORY &&
           (value->op != LEAP_OP_LOAD || leap_ir_within(value->args[0], outer));
}

static bool is_from(const leap_node *outer, const leap_node *value)
{
    return value->parent && value->parent->owner == outer;
}

/* Whether the value, from the outer region, can be made available in a copy of that region. */
static bool can_import(const leap_loop_deps *outer, const leap_node *value)
{
    if (!is_from(outer->loop, value) || is_spilled(outer->loop, value))
        return true;
    bool can = value->op == LEAP_OP_LOAD ? leap_is_unchanged(outer, value->args[0])
                                         : leap_op_describe(value->op)->is_pure;
    for (int i = 0; i < value->n_args && can; i++)
        can = can_import(outer, value->args[i]);
    return can;
}

/* Whether an array that each iteration of a loop declares can become one array for all of them. */
static bool can_expand(const leap_node *array, const leap_node *inner)
{
    for (int d = 0; d < array->n_args; d++)
        if (leap_same_count(array->args[d], inner->args[0]))
            return false;
    return array->storage == LEAP_STORAGE_LOCAL && array->n_args > 0 &&
           array->n_args < LEAP_IR_MAX_RANK;
}

/* Whether the memory is the same after the outer region as the inner loop finds it. The region's
 * own must be such that it can be declared before the region. */
static bool is_still_valid(const leap_loop_deps *outer, const leap_node *inner,
                           const leap_node *memory)
{
    if (outer->loop->op == LEAP_OP_FOR &&
        !(is_from(outer->loop, memory) && can_expand(memory, inner)))
        return leap_is_unchanged(outer, memory);
    for (int d = 0; d < memory->n_args; d++)
        if (leap_ir_within(memory->args[d], outer->loop))
            return false;
    for (leap_node *later = inner->next; later; later = later->next)
        if (leap_ir_writes(later, memory))
            return false;
    return true;
}

/* Whether the loop reads data, and has a range that is known before the region around it. */
static bool can_be_rows(const leap_ir *ir, leap_node *loop)
{
    return loop->op == LEAP_OP_FOR && loop->args[0]->parent == &ir->setup &&
           leap_loops_over_data(ir, loop);
}

/* Whether the loop would make better rows than each of the loops around it. */
static bool is_best_rows(const leap_ir *ir, leap_node *loop)
{
    for (leap_node *at = loop->parent->owner; at != ir->density; at = at->parent->owner)
        if (at->op == LEAP_OP_FOR && !leap_prefers_inner(ir, at, loop))
            return false;
    return true;
}

/* Whether the effects allow the move. Out of a branch, the inner loop passes only what follows it
 * there. Out of a loop, its iterations change places with all else in that loop. */
static leap_swap find_swap(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    const unsigned own = leap_effects(ir, inner);
    if (outer->op == LEAP_OP_IF)
        return leap_can_swap(ir, inner->parent, own, leap_effects_between(ir, inner->next, NULL));
    return leap_can_swap(ir, inner->parent, own, leap_effects(ir, outer));
}

static bool can_interchange(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    if (find_swap(ir, outer, inner) == LEAP_SWAP_NEVER ||
        !leap_only_writes(leap_find_loop_deps(ir, inner), NULL))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, outer);
    LEAP_EACH_WITHIN (node, inner) {
        for (int i = 0; i < node->n_args; i++) {
            const leap_node *arg = node->args[i];
            if (arg == ir->target || leap_ir_within(arg, inner))
                continue;
            if (arg->op == LEAP_OP_MEMORY ? !is_still_valid(deps, inner, arg)
                                          : !can_import(deps, arg))
                return false;
        }
    }
    return true;
}

/* Gives the array a first axis, with an index for each iteration of the loop. */
static void expand(leap_builder *before, leap_node *array, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_ir_is_access(node) && node->args[0] == array)
            leap_ir_insert_arg(before->ir, node, 1, loop);
    leap_ir_insert_arg(before->ir, array, 0, leap_ir_not_negative(before, loop->args[0]));
}

/* The value as the new nest sees it: computed again there, or loaded from where the outer region
 * leaves it. */
static leap_node *import(leap_builder *b, leap_node *outer, leap_node *value, leap_node_map *copies)
{
    if (leap_map_has(copies, value) || !is_from(outer, value))
        return leap_copy_of(copies, value);
    leap_builder before = leap_builder_before(b->ir, outer);
    if (value->op == LEAP_OP_MEMORY) {
        if (outer->op == LEAP_OP_FOR)
            expand(&before, value, outer);
        leap_ir_move(&before, value);
        return value;
    }
    if (is_spilled(outer, value)) {
        leap_builder after = leap_builder_after(b->ir, value);
        leap_node *length =
            outer->op == LEAP_OP_FOR ? leap_ir_not_negative(&before, outer->args[0]) : NULL;
        leap_node *spill = length ? leap_ir_memory(&before, value->type, "outer", 1, &length)
                                  : leap_ir_slot(&before, "outer", leap_ir_real(b->ir, 0));
        leap_ir_write(&after, LEAP_OP_STORE, spill, &outer, value);
        leap_node *index = leap_copy_of(copies, outer);
        return leap_map_put(copies, value, leap_ir_load(b, spill, &index));
    }
    leap_node **args = LEAP_NEW(b->ir->arena, leap_node *, (size_t)value->n_args);
    for (int i = 0; i < value->n_args; i++)
        args[i] = import(b, outer, value->args[i], copies);
    return leap_map_put(copies, value, leap_ir_add_like(b, value, args));
}

static void take_order(leap_node *copy, const leap_node *loop)
{
    copy->depth = loop->depth;
    copy->serials = loop->serials;
    copy->needs_rows = loop->needs_rows;
}

static void interchange(leap_ir *ir, leap_node *outer, leap_node *inner)
{
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_builder b = leap_builder_after(ir, outer);
    b.span = inner->span;
    leap_node *control = inner->parent == outer->body
                             ? outer->args[0]
                             : leap_ir_unary(&b, LEAP_OP_NOT, outer->args[0]);
    leap_node *rows = leap_map_put(copies, inner, leap_ir_open(&b, LEAP_OP_FOR, inner->args[0]));
    leap_node *region = leap_map_put(copies, outer, leap_ir_open(&b, outer->op, control));
    take_order(rows, inner);
    take_order(region, outer);
    rows->is_shuffled = inner->is_shuffled || outer->op == LEAP_OP_FOR;
    rows->needs_rows |= find_swap(ir, outer, inner) == LEAP_SWAP_FOR_ROWS;
    LEAP_EACH_WITHIN (node, inner)
        for (int i = 0; i < node->n_args && node != inner; i++)
            if (node->args[i] != inner)
                import(&b, outer, node->args[i], copies);
    leap_ir_copy_block(&b, inner->body, copies);
    leap_ir_remove(inner);
}

/* Works from the inside out, so that a loop can leave several branches and loops. */
static bool interchange_block(leap_ir *ir, leap_block *block)
{
    bool changed = false;
    leap_node *outer = block->owner;
    for (leap_node *inner = block->first; inner; inner = inner->next) {
        if (inner->op == LEAP_OP_IF || inner->op == LEAP_OP_FOR) {
            changed |= interchange_block(ir, inner->body);
            changed |= inner->otherwise && interchange_block(ir, inner->otherwise);
        }
        if (outer != ir->density && can_be_rows(ir, inner) && can_interchange(ir, outer, inner) &&
            is_best_rows(ir, inner)) {
            interchange(ir, outer, inner);
            changed = true;
        }
    }
    return changed;
}

bool leap_interchange(leap_ir *ir)
{
    leap_find_uniformity(ir);
    return interchange_block(ir, ir->density->body);
}
