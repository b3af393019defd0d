/* Row loops in CUDA: a thread takes one row at a time, for all the chains of a batch.
 * compiler/schedule/cuda_rows.h says how the threads' sums are combined. */
#include "compiler/analysis/cost.h"
#include "compiler/emit/cuda/emit_cuda_impl.h"
#include "compiler/schedule/cuda_rows.h"

static bool is_exact(const leap_outline *code, const leap_node *sum)
{
    for (int i = 0; i < code->loops.count; i++)
        if (leap_loop_adds_to(code->ir, code->loops.nodes[i], sum, false))
            return true;
    return false;
}

/* One row loop's sums by warp for one memory. */
typedef struct {
    const leap_node *memory;
    const char *field, *length;
} warp_sum;

/* Lists those of one loop, or of all if that is -1. The list ends with a NULL memory. */
static const warp_sum *list_warp_sums(const leap_emitter *e, const leap_outline *code, int loop)
{
    warp_sum *list = NULL;
    int count = 0;
    for (int k = 0; k < code->loops.count; k++) {
        for (int i = 0; (loop < 0 || k == loop) && i < code->sums.count; i++) {
            const leap_node *sum = code->sums.nodes[i];
            warp_sum item = {sum, LEAP_TEXT(e, "warps%d_%s", k, leap_c_name(e, sum)),
                             leap_ir_is_array(sum) ? leap_c_length(e, sum) : "1"};
            if (leap_loop_adds_to(e->ir, code->loops.nodes[k], sum, true))
                LEAP_APPEND(e->ir->arena, list, count, item);
        }
    }
    LEAP_APPEND(e->ir->arena, list, count, (warp_sum){0});
    return list;
}

void leap_cuda_declare_sums(leap_emitter *e, const leap_outline *code)
{
    for (const warp_sum *sum = list_warp_sums(e, code, -1); sum->memory; sum++)
        leap_writer_line(&e->w, "double *%s;", sum->field);
    for (int i = 0; i < code->sums.count; i++)
        if (is_exact(code, code->sums.nodes[i]))
            leap_writer_line(&e->w, "int64_t *exact_%s;", leap_c_name(e, code->sums.nodes[i]));
}

void leap_cuda_open_sums(leap_cuda *c)
{
    leap_emitter *e = &c->e;
    for (const warp_sum *sum = list_warp_sums(e, c->code, -1); sum->memory; sum++) {
        leap_writer_line(&e->w, "double *%s;", sum->field);
        leap_emit_scratch(
            e, sum->field, "double",
            LEAP_TEXT(e, "leap_size(%s, pass.n_row_blocks * LEAP_ROW_WARPS)", sum->length));
        leap_writer_line(&e->w, "if (threadIdx.x == 0) chain_context->%s = %s;", sum->field,
                         sum->field);
    }
    for (int i = 0; i < c->code->sums.count; i++) {
        const leap_node *sum = c->code->sums.nodes[i];
        if (!is_exact(c->code, sum))
            continue;
        leap_cuda_open_exact(e, sum);
        leap_writer_line(&e->w, "if (threadIdx.x == 0) chain_context->exact_%s = exact_%s;",
                         leap_c_name(e, sum), leap_c_name(e, sum));
    }
}

void leap_cuda_close_sums(leap_cuda *c)
{
    leap_emitter *e = &c->e;
    for (const warp_sum *sum = list_warp_sums(e, c->code, -1); sum->memory; sum++) {
        const char *name = leap_c_name(e, sum->memory);
        if (leap_ir_is_array(sum->memory))
            leap_writer_line(&e->w,
                             "leap_add_blocks(%s, chain_context->%s, %s, pass.n_row_blocks);", name,
                             sum->field, sum->length);
        else
            leap_writer_line(&e->w,
                             "%s += leap_total_of_blocks(chain_context->%s, pass.n_row_blocks);",
                             name, sum->field);
    }
    for (int i = 0; i < c->code->sums.count; i++) {
        const leap_node *sum = c->code->sums.nodes[i];
        if (is_exact(c->code, sum))
            leap_writer_line(&e->w, "leap_exact_close(%s, chain_context->exact_%s, %s);",
                             leap_c_name(e, sum), leap_c_name(e, sum), leap_c_length(e, sum));
    }
}

/* Adds each chain's copy of the value, where the mask allows, to an element of the warp's sums. */
static void add_by_warp(leap_emitter *e, const leap_node *memory, const char *element,
                        const leap_node *value)
{
    const char *list = "";
    for (int copy = 0; copy < e->n_chains; copy++) {
        const char *item = leap_c_operand(e, value, copy, 1);
        if (e->mask)
            item = LEAP_TEXT(e, "%s ? %s : 0.0", leap_c_operand(e, e->mask, copy, 1), item);
        list = LEAP_TEXT(e, "%s, %s", list, item);
    }
    leap_writer_line(&e->w, "leap_warp_add(warp_%s + %s%s);", leap_c_name(e, memory), element,
                     list);
}

static bool can_stop(const leap_emitter *e, leap_node *region)
{
    LEAP_EACH_WITHIN (node, region)
        if (node->op == LEAP_OP_PUSH || leap_uses_scratch(e, node) ||
            (node->op == LEAP_OP_CHECK && e->stops_at_failure))
            return true;
    return false;
}

bool leap_cuda_intercept_rows(leap_cuda *c, leap_node *node)
{
    leap_emitter *e = &c->e;
    if (node->body && e->is_lockstep && leap_warp_diverges(e->ir, node) && can_stop(e, node)) {
        leap_cuda_open_task(e, "leap_run_divergent");
        e->is_lockstep = false;
        leap_emit_plain(e, node);
        e->is_lockstep = true;
        leap_cuda_close_task(e);
        return true;
    }
    if (node->op != LEAP_OP_ADD_TO || !leap_ir_is_array(node->args[0]) ||
        leap_ir_within(node->args[0], e->row_loop))
        return false;
    if (leap_adds_by_warp(e->ir, node, e->row_loop))
        add_by_warp(e, node->args[0], leap_c_element(e, node, 0), leap_ir_last_arg(node));
    else
        leap_cuda_add_exactly(e, node);
    return true;
}

static void declare_own_sums(leap_cuda *c, const warp_sum *sums)
{
    leap_emitter *e = &c->e;
    for (const warp_sum *sum = sums; sum->memory; sum++) {
        leap_writer_line(&e->w,
                         "double *const warp_%s = "
                         "leap_warp_sums(chain_context[leap_chain_of_lane(%d)].%s, %s, %d);",
                         leap_c_name(e, sum->memory), e->n_chains, sum->field, sum->length,
                         e->n_chains);
        for (int copy = 0; !leap_ir_is_array(sum->memory) && copy < e->n_chains; copy++)
            leap_writer_line(&e->w, "double %s = 0.0;", leap_c_variable(e, sum->memory, copy));
    }
    for (int i = 0; i < c->code->sums.count; i++) {
        const leap_node *sum = c->code->sums.nodes[i];
        for (int copy = 0; leap_loop_adds_to(e->ir, e->row_loop, sum, false) && copy < e->n_chains;
             copy++)
            leap_writer_line(&e->w, "int64_t *const exact_%s = chain_context[%d].exact_%s;",
                             leap_c_variable(e, sum, copy), copy, leap_c_name(e, sum));
    }
}

/* A warp stays whole: threads past the end repeat the last row, under a mask. */
static void emit_tiles(leap_emitter *e, leap_node *loop)
{
    const char *count = leap_c_operand(e, loop->args[0], 0, 1);
    leap_emit_products(e);
    leap_writer_open(&e->w, "for (LEAP_EACH_ROW(row, %s))", count);
    e->mask = leap_new_mask(e, LEAP_BY_ROW);
    e->masked_by = loop;
    leap_c_define(e, e->mask, 0, LEAP_TEXT(e, "row < %s", count));
    leap_c_define(e, loop, 0, LEAP_TEXT(e, "row < %s ? row : %s - 1", count, count));
    leap_writer_line(&e->w, "n_visited += row < %s;", count);
    e->is_lockstep = true;
    leap_emit_block(e, loop->body);
    e->is_lockstep = false;
    e->mask = NULL;
    leap_writer_close(&e->w, "");
    leap_emit_logarithms(e);
}

void leap_cuda_emit_rows(leap_cuda *c, int loop)
{
    leap_emitter *e = &c->e;
    e->row_loop = c->code->loops.nodes[loop];
    e->n_rows = 1;
    e->n_chains = e->ir->batch_width;
    leap_writer_open(&e->w, "\nLEAP_KERNEL(leap_rows_%d, LEAP_ROW_THREADS%s)", loop,
                     leap_is_bound_by_functions(e->row_loop) ? ", 1" : "");
    leap_writer_line(&e->w, "LEAP_ENTER_ROWS(%d);", e->n_chains);
    leap_emit_imports(e, c->code, &c->code->rows[loop]);
    const warp_sum *sums = list_warp_sums(e, c->code, loop);
    declare_own_sums(c, sums);
    leap_writer_line(&e->w, "int n_visited = 0;");
    leap_cuda_open_task(e, "leap_run_rows");
    emit_tiles(e, e->row_loop);
    for (const warp_sum *sum = sums; sum->memory; sum++)
        if (!leap_ir_is_array(sum->memory))
            add_by_warp(e, sum->memory, "0", sum->memory);
    leap_cuda_close_task(e);
    leap_writer_line(&e->w, "leap_count_rows(pass, n_visited);");
    for (const warp_sum *sum = sums; sum->memory; sum++)
        leap_writer_line(&e->w, "leap_add_warps(warp_%s, %s, %d);", leap_c_name(e, sum->memory),
                         sum->length, e->n_chains);
    leap_writer_close(&e->w, "");
    e->row_loop = NULL;
    e->n_rows = 0;
    e->n_chains = 1;
}
