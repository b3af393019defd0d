/* The additions of logarithms that compiler/opt/multiply_logs.c leaves. Each keeps a running
 * product for every lane and chain, as a mantissa and an exponent, and adds its logarithm after the
 * last row. */
#include "compiler/emit/emit.h"

static const char *product_of(const leap_emitter *e, const leap_node *addition, int copy)
{
    return LEAP_TEXT(e, "product%d_%d", leap_c_number(e, addition), copy / e->n_vectors);
}

void leap_emit_products(leap_emitter *e)
{
    const int lanes = leap_c_lanes(e, LEAP_BY_CHAIN | LEAP_BY_ROW);
    LEAP_EACH_WITHIN (node, e->row_loop) {
        if (!node->log_sign)
            continue;
        LEAP_EACH_COPY (copy, e, LEAP_BY_CHAIN)
            leap_writer_line(&e->w, "leap_product_x%d %s = leap_empty_product_x%d();", lanes,
                             product_of(e, node, copy), lanes);
    }
}

void leap_emit_factor(leap_emitter *e, const leap_node *addition)
{
    const int lanes = leap_c_lanes(e, addition->varies);
    LEAP_EACH_COPY (copy, e, addition->varies) {
        const char *factor = leap_c_operand(e, addition->args[1], copy, lanes);
        if (e->mask)
            factor = LEAP_TEXT(e, "leap_select_x%d(%s, %s, leap_splat_x%d(1.0))", lanes,
                               leap_c_operand(e, e->mask, copy, lanes), factor, lanes);
        leap_writer_line(&e->w, "leap_multiply_x%d(&%s, %s);", lanes, product_of(e, addition, copy),
                         factor);
    }
}

void leap_emit_logarithms(leap_emitter *e)
{
    const int lanes = leap_c_lanes(e, LEAP_BY_CHAIN | LEAP_BY_ROW);
    LEAP_EACH_WITHIN (node, e->row_loop) {
        if (!node->log_sign)
            continue;
        LEAP_EACH_COPY (copy, e, LEAP_BY_CHAIN)
            leap_writer_line(&e->w, "%s %s leap_log_of_x%d(%s);", leap_c_sum(e, node, copy),
                             node->log_sign > 0 ? "+=" : "-=", lanes, product_of(e, node, copy));
    }
}
