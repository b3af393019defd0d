/* Loop-invariant code motion. A value that leaves a loop or a branch becomes speculative; a check
 * or a term of the target leaves only a loop that it is directly in, and only if the loop runs. A
 * check takes the place of its first iteration, so it must be free to pass what precedes it there.
 */
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

/* Whether the region defines one of the node's first n_args arguments. */
static bool depends_on(const leap_node *node, int n_args, const leap_node *region)
{
    for (int i = 0; i < n_args; i++)
        if (leap_ir_within(node->args[i], region))
            return true;
    return false;
}

typedef struct {
    leap_ir *ir;
    const leap_loop_deps **deps; /* by a loop's id, once needed. No store moves, so they hold. */
} hoister;

static leap_node *enclosing_region(const leap_node *node)
{
    leap_node *owner = node->parent->owner;
    return owner && owner->op != LEAP_OP_ENTRY ? owner : NULL;
}

static bool reads_changing(const hoister *h, const leap_node *node, leap_node *loop)
{
    if (node->op != LEAP_OP_LOAD)
        return false;
    if (!h->deps[loop->id])
        h->deps[loop->id] = leap_find_loop_deps(h->ir, loop);
    return !leap_is_unchanged(h->deps[loop->id], node->args[0]);
}

/* The outermost loop in which the node's value does not change, or NULL. */
static leap_node *invariant_loop(const hoister *h, const leap_node *node)
{
    leap_node *loop = NULL;
    for (leap_node *region = enclosing_region(node); region; region = enclosing_region(region)) {
        if (depends_on(node, node->n_args, region) ||
            (leap_ir_is_loop(region) && reads_changing(h, node, region)))
            break;
        if (leap_ir_is_loop(region))
            loop = region;
    }
    return loop;
}

static bool has_safe_indices(leap_builder *b, const leap_node *load)
{
    for (int d = 0; d < load->args[0]->n_args; d++) {
        leap_node *index = load->args[1 + d], *size = load->args[0]->args[d];
        leap_node *above = leap_ir_binary(b, LEAP_OP_LESS_EQUAL, leap_ir_int(b->ir, 0), index);
        if (!leap_ir_is_constant(above, 1) ||
            !leap_ir_is_constant(leap_ir_binary(b, LEAP_OP_LESS, index, size), 1))
            return false;
    }
    return true;
}

static bool is_sure_to_run(const leap_node *node, const leap_node *outermost)
{
    do {
        node = node->parent->owner;
        const leap_node *count = node->args[0];
        if (node->op != LEAP_OP_FOR || count->op != LEAP_OP_CONSTANT || count->integer < 1)
            return false;
    } while (node != outermost);
    return true;
}

static void hoist_value(const hoister *h, leap_node *node)
{
    leap_node *loop = invariant_loop(h, node);
    if (!loop)
        return;
    leap_builder b = leap_builder_before(h->ir, loop);
    if (node->op == LEAP_OP_LOAD)
        node->is_speculative = !has_safe_indices(&b, node);
    else if (!is_sure_to_run(node, loop))
        node->is_speculative = true;
    leap_ir_move(&b, node);
}

/* Dividing by the same number in every iteration becomes multiplying by its reciprocal. Data keep
 * their exact quotients, which programs compare and round. */
static void hoist_divisor(const hoister *h, leap_node *quotient)
{
    leap_node *args[] = {leap_ir_real(h->ir, 1), quotient->args[1]};
    leap_node reciprocal = *quotient;
    reciprocal.args = args;
    if (quotient->type != LEAP_IR_REAL || !(quotient->varies & LEAP_BY_CHAIN) ||
        invariant_loop(h, &reciprocal) == invariant_loop(h, quotient))
        return;
    leap_builder b = leap_builder_before(h->ir, quotient);
    quotient->op = LEAP_OP_MULTIPLY;
    quotient->args[1] = leap_ir_add_like(&b, &reciprocal, args);
    hoist_value(h, quotient->args[1]);
}

static bool can_leave(const leap_ir *ir, const leap_node *check, const leap_node *loop)
{
    const int n_shown = leap_count_shown(check);
    if (depends_on(check, n_shown - (check->place != NULL), loop))
        return false;
    for (int i = n_shown; i < check->n_args; i++)
        if (check->args[i] != loop && leap_ir_within(check->args[i], loop))
            return false;
    return leap_can_swap(ir, loop->parent, leap_effects_between(ir, loop->body->first, check),
                         leap_own_effects(ir, check)) == LEAP_SWAP_FREELY;
}

static void forget_index(leap_ir *ir, leap_node *check, const leap_node *loop)
{
    const int last = leap_count_shown(check) - 1;
    if (check->place && leap_ir_within(check->args[last], loop)) {
        check->place = NULL;
        leap_ir_drop_arg(check, last);
    }
    leap_ir_redirect(check, loop, leap_ir_int(ir, 0));
}

static void hoist_effect(leap_ir *ir, leap_node *node)
{
    for (leap_node *loop = enclosing_region(node); loop && loop->op == LEAP_OP_FOR;
         loop = enclosing_region(node)) {
        if (node->op == LEAP_OP_CHECK ? !can_leave(ir, node, loop)
                                      : depends_on(node, node->n_args, loop))
            return;
        leap_builder b = leap_builder_before(ir, loop);
        leap_node *count = loop->args[0];
        leap_node *is_empty = leap_ir_binary(&b, LEAP_OP_LESS_EQUAL, count, leap_ir_int(ir, 0));
        if (node->op == LEAP_OP_CHECK) {
            forget_index(ir, node, loop);
            node->args[0] = leap_ir_binary(&b, LEAP_OP_OR, is_empty, node->args[0]);
        } else {
            leap_node *times = leap_ir_unary(&b, LEAP_OP_TO_REAL, count);
            leap_node *total = leap_ir_binary(&b, LEAP_OP_MULTIPLY, times, node->args[1]);
            node->args[1] = leap_ir_select(&b, is_empty, leap_ir_real(ir, 0), total);
        }
        leap_ir_move(&b, node);
    }
}

static void hoist_block(const hoister *h, leap_block *block)
{
    for (leap_node *node = block->first, *next = NULL; node; node = next) {
        next = node->next;
        if (node->op == LEAP_OP_DIVIDE)
            hoist_divisor(h, node);
        if (leap_op_describe(node->op)->is_pure || node->op == LEAP_OP_LOAD)
            hoist_value(h, node);
        else if (node->op == LEAP_OP_CHECK ||
                 (node->op == LEAP_OP_ADD_TO && node->args[0]->storage == LEAP_STORAGE_TARGET))
            hoist_effect(h->ir, node);
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            hoist_block(h, side);
    }
}

void leap_licm(leap_ir *ir)
{
    leap_find_uniformity(ir);
    const hoister h = {ir, LEAP_NEW_BY_ID(ir, const leap_loop_deps *)};
    hoist_block(&h, &ir->setup);
    leap_simplify(ir);
}
