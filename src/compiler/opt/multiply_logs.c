/* A sum of logarithms over rows is the logarithm of a product, and a multiplication is far cheaper
 * than a logarithm. Each term then carries an error of about 1e-16 however small it is, as it would
 * in any sum that is not tiny. */

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

/* A term as rest + sign * log(factor). factor is NULL if there is no such logarithm. */
typedef struct {
    leap_node *rest, *factor;
    int sign;
} log_term;

static log_term take_apart(const leap_numbering *numbering, leap_builder *b, leap_node *term);

static log_term take_sum_apart(const leap_numbering *numbering, leap_builder *b, leap_node *sum)
{
    for (int i = 1; i >= 0; i--) {
        log_term p = take_apart(numbering, b, sum->args[i]);
        if (!p.factor)
            continue;
        p.rest = leap_ir_binary(b, sum->op, i ? sum->args[0] : p.rest, i ? p.rest : sum->args[1]);
        p.sign *= i && sum->op == LEAP_OP_SUBTRACT ? -1 : 1;
        return p;
    }
    return (log_term){.rest = sum};
}

static log_term take_select_apart(const leap_numbering *numbering, leap_builder *b,
                                  leap_node *select)
{
    leap_node *condition = select->args[0], *one = leap_ir_real(b->ir, 1);
    for (int i = 1; i <= 2; i++) {
        log_term p = take_apart(numbering, b, select->args[i]);
        if (!p.factor)
            continue;
        if (i == 2)
            condition = leap_ir_unary(b, LEAP_OP_NOT, condition);
        p.rest = leap_ir_select(b, condition, p.rest, select->args[3 - i]);
        p.factor = leap_ir_select(b, condition, p.factor, one);
        return p;
    }
    return (log_term){.rest = select};
}

/* Only a logarithm that nothing else uses is saved. */
static log_term take_apart(const leap_numbering *numbering, leap_builder *b, leap_node *term)
{
    leap_node *zero = leap_ir_real(b->ir, 0), *one = leap_ir_real(b->ir, 1);
    if (!leap_is_used_once(numbering, term) || term->parent != b->block ||
        term->varies != (LEAP_BY_CHAIN | LEAP_BY_ROW))
        return (log_term){.rest = term};
    if (leap_ir_is_math(term, LEAP_MATH_log))
        return (log_term){zero, term->args[0], 1};
    if (leap_ir_is_math(term, LEAP_MATH_log1p))
        return (log_term){zero, leap_ir_binary(b, LEAP_OP_ADD, one, term->args[0]), 1};
    if (term->op == LEAP_OP_ADD || term->op == LEAP_OP_SUBTRACT)
        return take_sum_apart(numbering, b, term);
    if (term->op == LEAP_OP_SELECT)
        return take_select_apart(numbering, b, term);
    if (term->op != LEAP_OP_NEGATE)
        return (log_term){.rest = term};
    const log_term p = take_apart(numbering, b, term->args[0]);
    return (log_term){p.factor ? leap_ir_unary(b, LEAP_OP_NEGATE, p.rest) : term, p.factor,
                      -p.sign};
}

static bool take_one_logarithm(const leap_numbering *numbering, leap_ir *ir, leap_node *addition)
{
    leap_builder b = leap_builder_before(ir, addition);
    const log_term p = take_apart(numbering, &b, addition->args[1]);
    if (!p.factor)
        return false;
    leap_ir_write(&b, LEAP_OP_ADD_TO, addition->args[0], NULL, p.factor)->log_sign = p.sign;
    addition->args[1] = p.rest;
    if (leap_ir_is_constant(p.rest, 0))
        leap_ir_remove(addition);
    return true;
}

void leap_multiply_logs(leap_ir *ir)
{
    for (bool changed = true; changed;) {
        changed = false;
        leap_dce(ir);
        const leap_numbering numbering = leap_ir_number(ir);
        leap_find_uniformity(ir);
        for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop))
            LEAP_EACH_WITHIN (node, loop)
                if (node->op == LEAP_OP_ADD_TO && !node->log_sign && node->args[0] == ir->row_terms)
                    changed |= take_one_logarithm(&numbering, ir, node);
    }
}
