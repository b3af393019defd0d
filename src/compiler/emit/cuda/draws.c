/* The kernels of a draw. A thread runs the loop's body as the host would, for one row at a time. */
#include "compiler/emit/cuda/emit_cuda_impl.h"

typedef struct {
    const leap_kernel *kernel;
    leap_node_list *sites;
} draw_state;

const char *leap_total_kind_of(const leap_kernel *kernel, const leap_node *slot)
{
    static const char *const names[][2] = {
        [LEAP_REDUCTION_SUM] = {"LEAP_REAL_SUM", "LEAP_INT_SUM"},
        [LEAP_REDUCTION_MIN] = {"LEAP_REAL_MIN", "LEAP_INT_MIN"},
        [LEAP_REDUCTION_MAX] = {"LEAP_REAL_MAX", "LEAP_INT_MAX"}};
    return names[leap_dep_of(kernel->deps, slot)->op][slot->type == LEAP_IR_INT];
}

const char *leap_word_member(const leap_node *scalar)
{
    return scalar->type == LEAP_IR_REAL ? "real" : "integer";
}

static void add_to_shared(leap_emitter *e, const leap_node *addition)
{
    const leap_node *array = addition->args[0];
    const char *guard = "";
    for (int d = 0; addition->is_speculative && d < array->n_args; d++)
        guard = LEAP_TEXT(e, "%sif (leap_in_range(%s, %s)) ", guard,
                          leap_c_operand(e, addition->args[1 + d], 0, 1),
                          leap_c_operand(e, array->args[d], 0, 1));
    leap_writer_line(&e->w, "%sleap_add_to_element(%s, %s, %s);", guard, leap_c_name(e, array),
                     leap_c_element(e, addition, 0),
                     leap_c_operand(e, leap_ir_last_arg(addition), 0, 1));
}

/* The node's value, where a kernel writes it otherwise than the host; or NULL. */
static const char *special_value(const leap_emitter *e, const leap_node *node)
{
    if (node->op == LEAP_OP_SHARD || node->op == LEAP_OP_N_SHARDS)
        return leap_op_describe(node->op)->name;
    if (node->op == LEAP_OP_RANDOM)
        return LEAP_TEXT(
            e, "leap_random_uniform(seed, chain, iteration, LEAP_RANDOM_GENERATED, (uint64_t)%s)",
            leap_c_operand(e, node->args[0], 0, 1));
    /* The keys of random numbers wrap around, and NVRTC has no -fwrapv. */
    if (node->type == LEAP_IR_INT && (node->op == LEAP_OP_ADD || node->op == LEAP_OP_MULTIPLY))
        return LEAP_TEXT(
            e, "(int64_t)((uint64_t)%s %c (uint64_t)%s)", leap_c_operand(e, node->args[0], 0, 1),
            node->op == LEAP_OP_ADD ? '+' : '*', leap_c_operand(e, node->args[1], 0, 1));
    return NULL;
}

static bool intercept(leap_emitter *e, leap_node *node)
{
    const draw_state *d = e->state;
    const char *value = special_value(e, node);
    if (value)
        leap_c_define(e, node, 0, value);
    else if (node->op == LEAP_OP_ADD_TO && leap_ir_is_array(node->args[0]) &&
             leap_is_shared_sum(d->kernel, node->args[0]))
        add_to_shared(e, node);
    else
        return false;
    return true;
}

static void report(leap_emitter *e, leap_node *check, const leap_node *fails)
{
    (void)fails;
    const draw_state *d = e->state;
    leap_list_append(e->ir, d->sites, check);
    leap_writer_line(&e->w, "leap_fail_row(failure, %s, %d%s);", leap_c_name(e, d->kernel->loop),
                     d->sites->count, leap_c_shown(e, check, 1, 0, 1));
}

static const leap_dialect dialect = {.intercept = intercept, .report = report};

static void take_arguments(leap_emitter *e, const leap_kernel *kernel)
{
    for (int i = 0; i < kernel->arrays.count; i++) {
        const leap_node *array = kernel->arrays.nodes[i];
        const char *type = leap_c_element_type(e, array);
        if (leap_is_unchanged(kernel->deps, array))
            type = LEAP_TEXT(e, "const %s", type);
        else if (array->type == LEAP_IR_REAL && leap_is_shared_sum(kernel, array))
            type = "leap_word";
        leap_writer_line(&e->w, "%s *const %s = (%s *)launch.words[%d].array;", type,
                         leap_c_name(e, array), type, i);
    }
    for (int i = 0; i < kernel->scalars.count; i++) {
        const leap_node *scalar = kernel->scalars.nodes[i];
        /* Only one thread keeps what a sum started with. */
        const bool is_sum =
            i < kernel->n_totals && leap_dep_of(kernel->deps, scalar)->op == LEAP_REDUCTION_SUM;
        leap_writer_line(&e->w, "%s %s = %slaunch.words[%d].%s;", leap_c_type(e, scalar->type, 1),
                         leap_c_name(e, scalar), is_sum ? "leap_thread() > 0 ? 0 : " : "",
                         kernel->arrays.count + i, leap_word_member(scalar));
    }
}

static void emit_kernel(leap_emitter *e, const leap_kernel *kernel, int number)
{
    leap_writer_open(&e->w, "\nLEAP_DRAW_KERNEL(leap_draw_%d)", number);
    leap_writer_line(&e->w, "LEAP_ENTER_DRAW();");
    take_arguments(e, kernel);
    leap_writer_open(&e->w, "[&]");
    leap_writer_open(&e->w, "for (LEAP_ACROSS_GRID(%s, n_rows))", leap_c_name(e, kernel->loop));
    e->line = 0;
    leap_emit_block(e, kernel->loop->body);
    leap_writer_close(&e->w, "");
    leap_writer_close(&e->w, "();");
    leap_writer_line(&e->w, "leap_record_failure(record, failure);");
    for (int i = 0; i < kernel->n_totals; i++) {
        const leap_node *slot = kernel->scalars.nodes[i];
        leap_writer_line(&e->w, "leap_record_total(record, %d, %s, leap_to_word(%s));", i,
                         leap_total_kind_of(kernel, slot), leap_c_name(e, slot));
    }
    leap_writer_close(&e->w, "");
}

void leap_cuda_emit_draws(const leap_emitter *program, const leap_offloading *offloading,
                          leap_node_list *sites)
{
    draw_state d = {.sites = sites};
    leap_emitter e = leap_emitter_start(program->ir, &dialect, program->w.stream);
    e.state = &d;
    e.stops_at_failure = true;
    for (int k = 0; k < offloading->n_kernels; k++) {
        d.kernel = &offloading->kernels[k];
        emit_kernel(&e, &offloading->kernels[k], k);
    }
}
