/* Loop interchange. Only a statement at the top of the density can be a row loop, so a loop over
 * rows that lies in a branch, or in a shorter loop, is taken out and put around a copy of that. */
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

/* A real that is computed in the outer loop or branch may be costly, so it passes through memory.
 */
static bool is_kept(const leap_node *outer, const leap_node *value)
{
    return value->type == LEAP_IR_REAL && value->op != LEAP_OP_MEMORY &&
           (value->op != LEAP_OP_LOAD || leap_ir_within(value->args[0], outer));
}

static bool is_from(const leap_node *outer, const leap_node *value)
{
    return value->parent && value->parent->owner == outer;
}

/* Whether the value, from the outer region, can be had in a copy of that region. */
static bool can_carry(const leap_loop_deps *outer, const leap_node *value)
{
    if (!is_from(outer->loop, value) || is_kept(outer->loop, value))
        return true;
    bool can = value->op == LEAP_OP_LOAD ? leap_is_unchanged(outer, value->args[0])
                                         : leap_op_describe(value->op)->is_pure;
    for (int i = 0; i < value->n_args && can; i++)
        can = can_carry(outer, value->args[i]);
    return can;
}

/* Whether the memory is the same after the outer region as the inner loop finds it. A branch's own
 * must be such that it can be declared before the branch. */
static bool outlasts(const leap_loop_deps *outer, const leap_node *inner, const leap_node *memory)
{
    if (outer->loop->op == LEAP_OP_FOR)
        return leap_is_unchanged(outer, memory);
    for (int d = 0; d < memory->n_args; d++)
        if (leap_ir_within(memory->args[d], outer->loop))
            return false;
    for (leap_node *later = inner->next; later; later = later->next)
        if (leap_ir_writes(later, memory))
            return false;
    return true;
}

static bool has_rows(const leap_ir *ir, const leap_node *outer, leap_node *inner)
{
    if (inner->op != LEAP_OP_FOR || !leap_loops_over_data(ir, inner))
        return false;
    return outer->op == LEAP_OP_IF
               ? inner->args[0]->parent == &ir->setup
               : leap_is_longest(ir, inner->args[0]) && !leap_ir_within(inner->args[0], outer);
}

/* The inner loop comes to run after the rest of a branch. In a nest, all change places. */
static leap_swap find_swap(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    const unsigned own = leap_effects(ir, inner);
    if (outer->op == LEAP_OP_IF)
        return leap_can_swap(ir, inner->parent, own, leap_effects_between(ir, inner->next, NULL));
    return leap_can_swap(ir, inner->parent, own, leap_effects(ir, outer));
}

static bool can_turn(const leap_ir *ir, leap_node *outer, leap_node *inner)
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
            if (arg->op == LEAP_OP_MEMORY ? !outlasts(deps, inner, arg) : !can_carry(deps, arg))
                return false;
        }
    }
    return true;
}

static leap_node *carry(leap_builder *b, leap_node *outer, leap_node *value, leap_node **copies)
{
    if (copies[value->id] || !is_from(outer, value))
        return copies[value->id] ? copies[value->id] : value;
    leap_builder before = leap_builder_before(b->ir, outer);
    if (value->op == LEAP_OP_MEMORY) {
        leap_ir_move(&before, value);
        return value;
    }
    if (is_kept(outer, value)) {
        leap_builder after = leap_builder_after(b->ir, value);
        leap_node *length =
            outer->op == LEAP_OP_FOR ? leap_ir_not_negative(&before, outer->args[0]) : NULL;
        leap_node *kept = length ? leap_ir_memory(&before, value->type, "outer", 1, &length)
                                 : leap_ir_slot(&before, "outer", leap_ir_real(b->ir, 0));
        leap_ir_write(&after, LEAP_OP_STORE, kept, &outer, value);
        return copies[value->id] = leap_ir_load(b, kept, &copies[outer->id]);
    }
    leap_node **args = LEAP_NEW(b->ir->arena, leap_node *, (size_t)value->n_args);
    for (int i = 0; i < value->n_args; i++)
        args[i] = carry(b, outer, value->args[i], copies);
    return copies[value->id] = leap_ir_add_like(b, value, args);
}

static void take_order(leap_node *copy, const leap_node *loop)
{
    copy->depth = loop->depth;
    copy->serials = loop->serials;
    copy->needs_rows = loop->needs_rows;
}

static void turn(leap_ir *ir, leap_node *outer, leap_node *inner)
{
    leap_node **copies = LEAP_NEW(ir->arena, leap_node *, (size_t)ir->n_nodes);
    leap_builder b = leap_builder_after(ir, outer);
    b.span = inner->span;
    leap_node *control = inner->parent == outer->body
                             ? outer->args[0]
                             : leap_ir_unary(&b, LEAP_OP_NOT, outer->args[0]);
    copies[inner->id] = leap_ir_open(&b, LEAP_OP_FOR, inner->args[0]);
    copies[outer->id] = leap_ir_open(&b, outer->op, control);
    take_order(copies[inner->id], inner);
    take_order(copies[outer->id], outer);
    copies[inner->id]->is_shuffled = inner->is_shuffled || outer->op == LEAP_OP_FOR;
    copies[inner->id]->needs_rows |= find_swap(ir, outer, inner) == LEAP_SWAP_FOR_ROWS;
    LEAP_EACH_WITHIN (node, inner)
        for (int i = 0; i < node->n_args && node != inner; i++)
            if (node->args[i] != inner)
                carry(&b, outer, node->args[i], copies);
    leap_ir_copy_block(&b, inner->body, copies);
    leap_ir_remove(inner);
}

/* Works from the inside out, so that a loop can leave several branches. */
static bool turn_block(leap_ir *ir, leap_block *block)
{
    bool has_turned = false;
    leap_node *outer = block->owner;
    for (leap_node *inner = block->first; inner; inner = inner->next) {
        if (outer->op != LEAP_OP_FOR &&
            (inner->op == LEAP_OP_IF ||
             (inner->op == LEAP_OP_FOR && !leap_is_longest(ir, inner->args[0])))) {
            has_turned |= turn_block(ir, inner->body);
            has_turned |= inner->otherwise && turn_block(ir, inner->otherwise);
        }
        if (outer != ir->density && has_rows(ir, outer, inner) && can_turn(ir, outer, inner)) {
            turn(ir, outer, inner);
            has_turned = true;
        }
    }
    return has_turned;
}

bool leap_put_rows_outermost(leap_ir *ir)
{
    leap_find_uniformity(ir);
    return turn_block(ir, ir->density->body);
}
