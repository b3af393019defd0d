/* Row loops in C. Each thread adds into its own struct partial, which close_rows then adds to the
 * chain context. With rows in the lanes, a sum that all rows share is kept wide, with a lane for
 * each row, until then. */
#include "compiler/emit/c/emit_c_impl.h"

/* The test of whether an array has its wide copy. A long array goes without one, and each addition
 * then sums its lanes. */
static const char *has_wide(const leap_emitter *e, const leap_node *array, int lanes)
{
    return LEAP_TEXT(e, "LEAP_IS_SHORT(%s, %d)", leap_c_length(e, array), e->n_chains * lanes);
}

static const char *slot_type(const leap_emitter *e)
{
    return leap_c_type(e, LEAP_IR_REAL, e->n_chains);
}

void leap_emit_partial(leap_emitter *e, const leap_outline *code)
{
    leap_writer_open(&e->w, "struct partial");
    leap_writer_line(&e->w, "char unused;");
    for (int i = 0; i < code->sums.count; i++) {
        const char *name = leap_c_name(e, code->sums.nodes[i]);
        if (leap_ir_is_array(code->sums.nodes[i]))
            leap_writer_line(&e->w, "double *%s, *wide_%s;", name, name);
        else
            leap_writer_line(&e->w, "%s %s;", slot_type(e), name);
    }
    leap_writer_close(&e->w, ";");
}

static void take_zeros(leap_emitter *e, const char *field, const leap_node *array, int lanes)
{
    const char *words =
        LEAP_TEXT(e, "leap_size(%s, %d)", leap_c_length(e, array), e->n_chains * lanes);
    leap_emit_scratch(e, field, "double", words);
    leap_emit_fill(e, field, words, "0.0");
}

void leap_emit_open_rows(leap_emitter *e, const leap_outline *code)
{
    for (int i = 0; i < code->sums.count; i++) {
        const leap_node *sum = code->sums.nodes[i];
        const char *name = leap_c_name(e, sum);
        if (!leap_ir_is_array(sum)) {
            leap_writer_line(&e->w, "partial->%s = leap_splat_x%d(0.0);", name, e->n_chains);
            continue;
        }
        /* No other thread touches the chain context before close, so the first can add to it
         * directly. */
        leap_writer_line(&e->w, "partial->%s = chain_context->%s;", name, name);
        leap_writer_open(&e->w, "if (!is_first_thread)");
        take_zeros(e, LEAP_TEXT(e, "partial->%s", name), sum, 1);
        leap_writer_close(&e->w, "");
        const int lanes = leap_count_wide_lanes(&code->loops, sum);
        if (!lanes)
            continue;
        leap_writer_open(&e->w, "if (%s)", has_wide(e, sum, lanes));
        take_zeros(e, LEAP_TEXT(e, "partial->wide_%s", name), sum, lanes);
        leap_writer_close(&e->w, "");
    }
}

void leap_emit_close_rows(leap_emitter *e, const leap_outline *code)
{
    for (int i = 0; i < code->sums.count; i++) {
        const leap_node *sum = code->sums.nodes[i];
        const char *name = leap_c_name(e, sum);
        if (!leap_ir_is_array(sum)) {
            leap_writer_line(&e->w, "chain_context->%s += partial->%s;", name, name);
            continue;
        }
        const char *each =
            LEAP_TEXT(e, "for (int64_t i = 0, n = %s * %d; i < n; i++) chain_context->%s[i] +=",
                      leap_c_length(e, sum), e->n_chains, name);
        leap_writer_line(&e->w, "if (!is_first_thread) %s partial->%s[i];", each, name);
        int lanes = leap_count_wide_lanes(&code->loops, sum);
        if (lanes)
            leap_writer_line(&e->w,
                             "if (%s) for (int64_t i = 0, n = %s * %d; i < n; i += %d) "
                             "leap_add_sums_x%d(chain_context->%s + i, %d, "
                             "(const leap_real_x%d *)partial->wide_%s + i);",
                             has_wide(e, sum, lanes), leap_c_length(e, sum), e->n_chains,
                             e->n_chains, lanes, name, e->n_chains, lanes, name);
    }
}

static void declare_sum(leap_emitter *e, const leap_node *sum, int lanes)
{
    const char *name = leap_c_name(e, sum);
    if (leap_ir_is_array(sum)) {
        leap_writer_line(&e->w,
                         "double *const %s = partial->%s, *const wide_%s = partial->wide_%s;", name,
                         name, name, name);
        leap_writer_line(&e->w, "const bool has_wide_%s = %s;", name, has_wide(e, sum, lanes));
        return;
    }
    leap_writer_line(&e->w, "%s %s = leap_splat_x%d(0.0);", slot_type(e), name, e->n_chains);
    for (int chain = 0; lanes > 1 && chain < e->n_chains; chain++)
        leap_writer_line(&e->w, "leap_real_x%d wide%d_%s = leap_splat_x%d(0.0);", lanes, chain,
                         name, lanes);
}

static void sum_lanes(leap_emitter *e, const leap_node *slot, int lanes)
{
    const char *name = leap_c_name(e, slot), *list = "";
    for (int chain = 0; chain < e->n_chains; chain++)
        list = LEAP_TEXT(e, "%s%sleap_sum_x%d(wide%d_%s)", list, chain ? ", " : "", lanes, chain,
                         name);
    leap_writer_line(&e->w, "%s = (%s){%s};", name, slot_type(e), list);
}

static void emit_rows(leap_emitter *e, leap_node *loop, int lanes)
{
    e->n_rows = lanes > 1 ? lanes : 0;
    e->n_vectors = lanes > 1 ? loop->vectors : 1;
    const int step = lanes * e->n_vectors;
    leap_writer_open(&e->w, "if (row + %d <= end)", step);
    leap_emit_products(e);
    const bool has_streams = lanes > 1 && loop->has_streams;
    if (has_streams) {
        leap_writer_line(&e->w, "const int64_t stream = (end - row) / %d * %d;", step, lanes);
        leap_writer_open(&e->w, "for (const int64_t stop = row + stream; row < stop; row += %d)",
                         lanes);
    } else {
        leap_writer_open(&e->w, "for (; row + %d <= end; row += %d)", step, step);
    }
    for (int vector = 0; vector < e->n_vectors; vector++)
        leap_c_define(e, loop, vector,
                      LEAP_TEXT(e, "leap_iota_x%d(%s)", lanes, leap_c_row(e, vector, 0)));
    leap_emit_block(e, loop->body);
    leap_writer_close(&e->w, "");
    if (has_streams)
        leap_writer_line(&e->w, "row += %d * stream;", e->n_vectors - 1);
    leap_emit_logarithms(e);
    leap_writer_close(&e->w, "");
    e->n_rows = 0;
    e->n_vectors = 1;
}

void leap_emit_row_loop(leap_emitter *e, const leap_outline *code, leap_node *loop)
{
    e->row_loop = loop;
    leap_node_list slots = {0};
    for (int i = 0; i < code->sums.count; i++) {
        leap_node *sum = code->sums.nodes[i];
        if (!leap_ir_writes(loop, sum))
            continue;
        declare_sum(e, sum, loop->lanes);
        if (!leap_ir_is_array(sum))
            leap_list_append(e->ir, &slots, sum);
    }
    leap_writer_line(&e->w, "int64_t row = begin;");
    if (loop->lanes > 1) {
        emit_rows(e, loop, loop->lanes);
        for (int i = 0; i < slots.count; i++)
            sum_lanes(e, slots.nodes[i], loop->lanes);
    }
    /* Rows that fill no vector run with chains in the lanes, so no row is ever padding. */
    emit_rows(e, loop, 1);
    leap_writer_line(&e->w, "context->rows_visited += row - begin;");
    for (int i = 0; i < slots.count; i++) {
        const char *name = leap_c_name(e, slots.nodes[i]);
        leap_writer_line(&e->w, "partial->%s += %s;", name, name);
    }
    e->row_loop = NULL;
}
