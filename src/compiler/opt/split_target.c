/* The target is linear in what is added to it, so a sum can be taken apart: then each term can be
 * hoisted, staged or dropped alone, and a loop that only feeds the target is seen to be one. */
#include <math.h>

#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

/* A sum whose parts are shared could otherwise unfold into exponentially many terms. */
enum { MAX_TERMS = 64, MAX_DEPTH = 8 };

static bool is_scaled(const leap_node *value)
{
    return value->op == LEAP_OP_MULTIPLY && value->args[0]->op == LEAP_OP_CONSTANT &&
           isfinite(value->args[0]->real) && value->args[0]->real != 0;
}

static void add_term(leap_builder *b, double factor, leap_node *value)
{
    leap_node *term = leap_ir_binary(b, LEAP_OP_MULTIPLY, leap_ir_real(b->ir, factor), value);
    leap_ir_write(b, LEAP_OP_ADD_TO, b->ir->target, NULL, term);
}

static void add_terms(leap_builder *b, double factor, leap_node *value, int *budget)
{
    bool is_sum = value->op == LEAP_OP_ADD || value->op == LEAP_OP_SUBTRACT;
    if (is_sum && --*budget > 0) {
        add_terms(b, factor, value->args[0], budget);
        add_terms(b, value->op == LEAP_OP_ADD ? factor : -factor, value->args[1], budget);
    } else if (value->op == LEAP_OP_NEGATE) {
        add_terms(b, -factor, value->args[0], budget);
    } else if (is_scaled(value)) {
        add_terms(b, factor * value->args[0]->real, value->args[1], budget);
    } else {
        add_term(b, factor, value);
    }
}

static bool adds_to_target(const leap_ir *ir, const leap_node *node)
{
    return node->op == LEAP_OP_ADD_TO && node->args[0] == ir->target;
}

static void split_sums(leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->density) {
        if (!adds_to_target(ir, node))
            continue;
        leap_builder b = leap_builder_before(ir, node);
        int budget = MAX_TERMS;
        add_terms(&b, 1, node->args[1], &budget);
        leap_ir_remove(node);
    }
}

/* Whether the slot that load reads is just a running sum, started in its own block and read once.
 */
static bool is_running_sum(const leap_numbering *numbering, leap_node *load)
{
    leap_node *slot = load->args[0];
    if (slot->n_args > 0 || slot->storage != LEAP_STORAGE_LOCAL || slot->parent != load->parent ||
        !leap_is_used_once(numbering, load) || !leap_writes_precede(numbering, slot, load))
        return false;
    bool has_started = slot->fill && leap_ir_is_constant(slot->fill, 0);
    int n_writes = 0;
    for (leap_node *node = slot; node != load; node = leap_ir_walk(node, NULL)) {
        if (leap_ir_written_memory(node) != slot)
            continue;
        if (node->op == LEAP_OP_STORE ? n_writes > 0 || node->parent != slot->parent : !has_started)
            return false;
        has_started = true;
        n_writes++;
    }
    return has_started && leap_numbers_of(numbering, slot).n_uses == n_writes + 1;
}

/* Whether the value can be computed before the slot is declared. With is_moving, it is moved there.
 */
static bool can_precede(const leap_numbering *numbering, leap_ir *ir, leap_node *value,
                        leap_node *slot, bool is_moving, int depth)
{
    if (!value->parent || leap_order_of(numbering, value) <= leap_order_of(numbering, slot))
        return true;
    bool can = depth < MAX_DEPTH &&
               (value->op == LEAP_OP_LOAD ? leap_writes_precede(numbering, value->args[0], slot)
                                          : leap_op_describe(value->op)->is_pure);
    for (int i = 0; i < value->n_args && can; i++)
        can = can_precede(numbering, ir, value->args[i], slot, is_moving, depth + 1);
    if (is_moving) {
        leap_builder b = leap_builder_before(ir, slot);
        leap_ir_move(&b, value);
        numbering->by_id[value->id].order = leap_order_of(numbering, slot);
        value->is_speculative |= value->op == LEAP_OP_LOAD;
    }
    return can;
}

static bool sums_data(const leap_ir *ir, leap_node *load)
{
    if (leap_outermost_loop_around(load))
        return false;
    for (leap_node *top = load->args[0]; top != load; top = top->next)
        if (leap_loops_over_data(ir, top) && leap_ir_writes(top, load->args[0]))
            return true;
    return false;
}

/* The load of the running sum of which the value is a multiple, or NULL. A factor that is not a
 * constant costs each term a product, which is worth it only to make a row loop. */
static leap_node *find_multiplied(const leap_numbering *numbering, leap_ir *ir, leap_node *value,
                                  int depth)
{
    if (value->op == LEAP_OP_LOAD)
        return is_running_sum(numbering, value) ? value : NULL;
    if (!leap_is_used_once(numbering, value) || depth == MAX_DEPTH)
        return NULL;
    if (value->op == LEAP_OP_NEGATE || is_scaled(value))
        return find_multiplied(numbering, ir, leap_ir_last_arg(value), depth + 1);
    const int n_sides = value->op == LEAP_OP_MULTIPLY ? 2 : value->op == LEAP_OP_DIVIDE;
    for (int i = 0; i < n_sides; i++) {
        leap_node *load = find_multiplied(numbering, ir, value->args[i], depth + 1);
        leap_node *factor = value->args[1 - i];
        if (load && sums_data(ir, load) &&
            can_precede(numbering, ir, factor, load->args[0], false, 0))
            return load;
    }
    return NULL;
}

static bool is_multiple(const leap_numbering *numbering, const leap_node *value,
                        const leap_node *load, int depth)
{
    bool is = value == load;
    for (int i = 0;
         i < value->n_args && !is && depth < MAX_DEPTH && leap_is_used_once(numbering, value); i++)
        is = is_multiple(numbering, value->args[i], load, depth + 1);
    return is;
}

/* The value again, with a term in the place of the sum. */
static leap_node *multiply_term(const leap_numbering *numbering, leap_builder *b, leap_node *value,
                                leap_node *load, leap_node *term)
{
    if (value == load)
        return term;
    leap_node *args[2];
    for (int i = 0; i < value->n_args; i++) {
        args[i] = value->args[i];
        if (is_multiple(numbering, args[i], load, 0))
            args[i] = multiply_term(numbering, b, args[i], load, term);
        else
            can_precede(numbering, b->ir, args[i], load->args[0], true, 0);
    }
    return leap_ir_add_like(b, value, args);
}

/* Sends the terms of a running sum straight to the target, if that is all that the sum is for. */
static bool redirect_sum(const leap_numbering *numbering, leap_ir *ir, leap_node *addition)
{
    leap_node *load = find_multiplied(numbering, ir, addition->args[1], 0);
    if (!load || load->parent != addition->parent)
        return false;
    leap_node *slot = load->args[0];
    for (leap_node *node = slot; node != load; node = leap_ir_walk(node, NULL)) {
        if (leap_ir_written_memory(node) != slot)
            continue;
        leap_builder b = leap_builder_before(ir, node);
        add_term(&b, 1, multiply_term(numbering, &b, addition->args[1], load, node->args[1]));
        leap_ir_remove(node);
    }
    leap_ir_remove(addition);
    return true;
}

void leap_split_target(leap_ir *ir)
{
    for (bool changed = true; changed;) {
        split_sums(ir);
        leap_dce(ir);
        const leap_numbering numbering = leap_ir_number(ir);
        changed = false;
        LEAP_EACH_WITHIN (node, ir->density)
            if (adds_to_target(ir, node))
                changed |= redirect_sum(&numbering, ir, node);
    }
}
