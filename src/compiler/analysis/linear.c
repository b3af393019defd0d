/* Arithmetic on linear forms, by merging their ordered lists of terms. */
#include "compiler/analysis/linear.h"

#include "compiler/analysis/ranges.h"

/* Deeper sums and greater constants stay whole as terms, so nothing here can overflow. A value that
 * is no int stays whole too. */
enum { MAX_DEPTH = 5, MAX_CONSTANT = INT32_MAX };

/* Takes the first term of x + factor * y off the two lists. Its factor may be 0. */
static leap_linear_term take_term(const leap_linear_term **x, int64_t factor,
                                  const leap_linear_term **y)
{
    leap_linear_term sum = {.node = !*y || (*x && (*x)->node->id < (*y)->node->id) ? (*x)->node
                                                                                   : (*y)->node};
    if (*x && (*x)->node == sum.node) {
        sum.factor = (*x)->factor;
        *x = (*x)->next;
    }
    if (*y && (*y)->node == sum.node) {
        sum.factor += factor * (*y)->factor;
        *y = (*y)->next;
    }
    return sum;
}

/* x + factor * y */
static leap_linear add(leap_arena *arena, leap_linear x, int64_t factor, leap_linear y)
{
    leap_linear sum = {.offset = x.offset + factor * y.offset};
    const leap_linear_term **end = &sum.terms;
    while (y.terms) {
        const leap_linear_term term = take_term(&x.terms, factor, &y.terms);
        if (term.factor == 0)
            continue;
        leap_linear_term *kept = LEAP_NEW(arena, leap_linear_term, 1);
        *kept = term;
        *end = kept;
        end = &kept->next;
    }
    *end = x.terms;
    return sum;
}

static leap_linear expand(leap_arena *arena, leap_node *value, int depth)
{
    if (value->type != LEAP_IR_INT)
        depth = MAX_DEPTH;
    else if (value->op == LEAP_OP_CONSTANT && -MAX_CONSTANT <= value->integer &&
             value->integer <= MAX_CONSTANT)
        return (leap_linear){.offset = value->integer};
    if (depth < MAX_DEPTH && value->op == LEAP_OP_NEGATE)
        return add(arena, (leap_linear){0}, -1, expand(arena, value->args[0], depth + 1));
    if (depth < MAX_DEPTH && (value->op == LEAP_OP_ADD || value->op == LEAP_OP_SUBTRACT))
        return add(arena, expand(arena, value->args[0], depth + 1),
                   value->op == LEAP_OP_ADD ? 1 : -1, expand(arena, value->args[1], depth + 1));
    leap_linear_term *term = LEAP_NEW(arena, leap_linear_term, 1);
    *term = (leap_linear_term){.node = value, .factor = 1};
    return (leap_linear){.terms = term};
}

leap_linear leap_linear_of(leap_arena *arena, leap_node *value)
{
    return expand(arena, value, 0);
}

leap_linear leap_linear_count(leap_arena *arena, leap_node *count)
{
    return leap_linear_of(arena, leap_bare_count(count));
}

leap_linear leap_linear_plus(leap_linear x, int64_t offset)
{
    return (leap_linear){x.terms, x.offset + offset};
}

leap_linear leap_linear_substitute(leap_arena *arena, leap_linear x, leap_node *node,
                                   leap_linear value)
{
    const int64_t factor = leap_linear_factor(x, node);
    if (factor == 0)
        return x;
    return add(arena, add(arena, x, -factor, leap_linear_of(arena, node)), factor, value);
}

leap_node *leap_linear_build(leap_builder *b, leap_linear x)
{
    leap_node *sum = leap_ir_int(b->ir, x.offset);
    for (const leap_linear_term *term = x.terms; term; term = term->next)
        sum = leap_ir_binary(
            b, LEAP_OP_ADD, sum,
            leap_ir_binary(b, LEAP_OP_MULTIPLY, leap_ir_int(b->ir, term->factor), term->node));
    return sum;
}

int64_t leap_linear_factor(leap_linear x, const leap_node *node)
{
    while (x.terms && x.terms->node != node)
        x.terms = x.terms->next;
    return x.terms ? x.terms->factor : 0;
}

bool leap_linear_same_terms(leap_linear x, leap_linear y)
{
    while (x.terms || y.terms)
        if (take_term(&x.terms, -1, &y.terms).factor != 0)
            return false;
    return true;
}

bool leap_linear_at_most(leap_linear x, leap_linear y)
{
    double least = (double)(y.offset - x.offset); /* of y - x */
    while (x.terms || y.terms) {
        const leap_linear_term term = take_term(&y.terms, -1, &x.terms);
        if (term.factor == 0)
            continue;
        const leap_range range = leap_range_of(term.node, NULL);
        least += (double)term.factor * (term.factor > 0 ? range.low : range.high);
    }
    return least >= 0;
}

bool leap_linear_is_inside(leap_linear x, const leap_node *region)
{
    for (const leap_linear_term *term = x.terms; term; term = term->next)
        if (term->node != region && leap_ir_within(term->node, region))
            return true;
    return false;
}
