/* The host's side of a draw whose loops run on a GPU: see kernels/model/draws.h. */
#include "compiler/emit/c/emit_c_impl.h"
#include "compiler/emit/cuda/emit_cuda.h"

typedef struct {
    leap_emitter e;
    const leap_offloading *offloading;
    bool has_claimed; /* the host already has the arrays of the statement being written */
} host_emitter;

static void emit_run(leap_emitter *e, const leap_kernel *kernel, int number)
{
    const char *list = "";
    for (int i = 0; i < kernel->scalars.count; i++)
        list = LEAP_TEXT(e, "%s{.%s = %s}, ", list, leap_word_member(kernel->scalars.nodes[i]),
                         leap_c_name(e, kernel->scalars.nodes[i]));
    leap_writer_line(&e->w, "leap_word scalars%d[] = {%s{0}};", number, list);
    leap_emit_stop(e, LEAP_TEXT(e, "!gpu->run(gpu, %d, scalars%d)", number, number));
    for (int i = 0; i < kernel->n_totals; i++)
        leap_writer_line(&e->w, "%s = scalars%d[%d].%s;", leap_c_name(e, kernel->scalars.nodes[i]),
                         number, i, leap_word_member(kernel->scalars.nodes[i]));
}

/* Brings the host's copy of an array up to date. */
static void emit_claim(leap_emitter *e, int array, bool will_write)
{
    leap_emit_stop(e,
                   LEAP_TEXT(e, "!gpu->use_on_host(gpu, %d, %s)", array, leap_c_bool(will_write)));
}

/* The engine fills an array of words, so that the host need not touch one that it never reads. */
static void emit_declaration(leap_emitter *e, const leap_node *array, int number)
{
    leap_node plain = *array;
    const char *fill = "NULL";
    if (array->storage == LEAP_STORAGE_OUTPUT) {
        fill = "&(leap_word){.real = NAN}";
    } else if (array->fill && array->type != LEAP_IR_BOOL && !array->bytes) {
        fill = LEAP_TEXT(e, "&(leap_word){.%s = %s}", leap_word_member(array),
                         leap_c_operand(e, array->fill, 0, 1));
        plain.fill = NULL;
    }
    leap_emit_memory(e, &plain);
    leap_writer_line(&e->w, "gpu->declare(gpu, %d, %s, %s);", number, leap_c_name(e, array), fill);
    if (plain.fill || array->storage == LEAP_STORAGE_INPUT)
        emit_claim(e, number, true);
}

static void emit_on_host(host_emitter *h, leap_node *statement)
{
    const leap_node_list *arrays = &h->offloading->arrays;
    for (int i = 0; i < arrays->count; i++)
        if (arrays->nodes[i]->parent != &h->e.ir->setup &&
            leap_ir_uses(statement, arrays->nodes[i]))
            emit_claim(&h->e, i, leap_ir_writes(statement, arrays->nodes[i]));
    h->has_claimed = true;
    leap_emit_plain(&h->e, statement);
    h->has_claimed = false;
}

/* One launch of a short loop costs little, but a loop around it might make millions. */
static void emit_kernel_loop(host_emitter *h, const leap_kernel *kernel, int number)
{
    leap_emitter *e = &h->e;
    if (!leap_outermost_loop_around(kernel->loop)) {
        emit_run(e, kernel, number);
        return;
    }
    leap_writer_open(&e->w, "if (%s < gpu->min_rows)",
                     leap_c_operand(e, kernel->loop->args[0], 0, 1));
    emit_on_host(h, kernel->loop);
    leap_emit_else(e);
    emit_run(e, kernel, number);
    leap_writer_close(&e->w, "");
}

static bool intercept(leap_emitter *e, leap_node *node)
{
    host_emitter *h = e->state;
    if (h->has_claimed)
        return false;
    for (int k = 0; k < h->offloading->n_kernels; k++) {
        const leap_kernel *kernel = &h->offloading->kernels[k];
        if (kernel->loop == node)
            emit_kernel_loop(h, kernel, k);
        if (leap_ir_within(kernel->loop, node))
            return kernel->loop == node;
    }
    const int array = leap_list_find(&h->offloading->arrays, node);
    if (array >= 0)
        emit_declaration(e, node, array);
    else
        emit_on_host(h, node);
    return true;
}

static void open_function(leap_emitter *e, const leap_outline *code, const char *signature)
{
    leap_writer_open(&e->w, "\nstatic void %s", signature);
    leap_writer_line(&e->w, "const struct data *const data = its_data;");
    leap_emit_imports(e, code, &code->write);
}

static void emit_write(leap_emitter *e, const leap_outline *code)
{
    open_function(e, code,
                  "write_with_gpu(leap_context *context, leap_offload *gpu, const void *its_data, "
                  "const double *position, double *result)");
    leap_emit_tape_start(e);
    for (int i = 0; i < code->write.own.count; i++)
        leap_emit_node(e, code->write.own.nodes[i]);
    leap_emit_tape_end(e);
    leap_writer_close(&e->w, "");
}

/* Computes those of the node's arguments that the setup block has not computed. */
static void emit_arguments(leap_emitter *e, const leap_node *node, leap_node_list *done)
{
    for (int i = 0; i < node->n_args; i++) {
        leap_node *value = node->args[i];
        if (value->op == LEAP_OP_CONSTANT || value->parent == &e->ir->setup ||
            leap_list_has(done, value))
            continue;
        emit_arguments(e, value, done);
        leap_emit_plain(e, value);
        leap_list_append(e->ir, done, value);
    }
}

/* An empty output has no room for an element. */
static const char *count_bytes(const leap_emitter *e, const leap_node *array)
{
    const char *bytes = LEAP_TEXT(e, "sizeof(%s)", leap_c_element_type(e, array));
    if (array->parent == &e->ir->setup)
        return LEAP_TEXT(e, "leap_size(%s, %s)", bytes, leap_c_length(e, array));
    for (int d = 0; d < array->n_args; d++)
        bytes = LEAP_TEXT(e, "leap_size(%s, %s)", bytes, leap_c_operand(e, array->args[d], 0, 1));
    return bytes;
}

static void emit_measure(leap_emitter *e, const leap_outline *code,
                         const leap_offloading *offloading)
{
    leap_node_list done = {0};
    open_function(e, code,
                  "measure_draw(const leap_context *context, const void *its_data, "
                  "leap_loop_size *loops, leap_draw_array *arrays)");
    for (int i = 0; i < offloading->arrays.count; i++) {
        const leap_node *array = offloading->arrays.nodes[i];
        emit_arguments(e, array, &done);
        leap_writer_line(&e->w, "arrays[%d] = (leap_draw_array){%s, %s, %s};", i,
                         array->parent == &e->ir->setup ? leap_c_name(e, array) : "NULL",
                         count_bytes(e, array), leap_c_bool(array->storage == LEAP_STORAGE_OUTPUT));
    }
    for (int k = 0; k < offloading->n_kernels; k++) {
        leap_node *loop = offloading->kernels[k].loop;
        const char *scratch = "0.0";
        emit_arguments(e, loop, &done);
        LEAP_EACH_WITHIN (node, loop) {
            if (!leap_uses_scratch(e, node))
                continue;
            emit_arguments(e, node, &done);
            scratch = LEAP_TEXT(e, "%s + (double)%s", scratch, leap_c_length(e, node));
        }
        leap_writer_line(&e->w, "loops[%d] = (leap_loop_size){%s, (int64_t)fmin(%s, 0x1p52)};", k,
                         leap_c_operand(e, loop->args[0], 0, 1), scratch);
    }
    leap_writer_close(&e->w, "");
}

static void emit_description(leap_emitter *e, const leap_kernel *kernel,
                             const leap_node_list *arrays)
{
    const char *uses = "", *totals = "";
    const bool can_fail = kernel->deps->effects & LEAP_EFFECTS_FAIL;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const leap_node *array = kernel->arrays.nodes[i];
        uses = LEAP_TEXT(
            e, "%s{%d, %s, %s}, ", uses, leap_list_find(arrays, array),
            leap_c_bool(!leap_is_unchanged(kernel->deps, array)),
            leap_c_bool(array->type == LEAP_IR_REAL && leap_is_shared_sum(kernel, array)));
    }
    for (int i = 0; i < kernel->n_totals; i++)
        totals =
            LEAP_TEXT(e, "%s%s, ", totals, leap_total_kind_of(kernel, kernel->scalars.nodes[i]));
    leap_writer_line(
        &e->w, "{%d, %d, %d, %s, (const leap_array_use[]){%s{0}}, (const leap_total_kind[]){%s0}},",
        kernel->arrays.count, kernel->scalars.count, kernel->n_totals, leap_c_bool(can_fail), uses,
        totals);
}

void leap_emit_draw_code(const leap_emitter *program, const leap_outline *code,
                         const leap_offloading *offloading)
{
    const leap_dialect dialect = {.intercept = intercept, .report = program->dialect->report};
    host_emitter h = {leap_emitter_start(code->ir, &dialect, program->w.stream), offloading, false};
    leap_emitter *e = &h.e;
    e->state = &h;
    e->stops_at_failure = e->counts_progress = true;
    leap_writer_line(&e->w, "#include \"kernels/model/draws.h\"");
    emit_write(e, code);
    emit_measure(e, code, offloading);
    leap_writer_open(&e->w, "static const leap_draw_loop draw_loops[] =");
    for (int k = 0; k < offloading->n_kernels; k++)
        emit_description(e, &offloading->kernels[k], &offloading->arrays);
    leap_writer_close(&e->w, ";");
    leap_writer_line(
        &e->w,
        "static const leap_draw_code draws = {%d, %d, draw_loops, measure_draw, write_with_gpu};",
        offloading->n_kernels, offloading->arrays.count);
}
