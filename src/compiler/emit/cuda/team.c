/* The density outside its row loops, in CUDA. Every thread of a chain's block holds the scalars and
 * computes the same values for them. The arrays are shared, and loops run as
 * compiler/schedule/cuda_threads.h decides. */
#include "compiler/emit/cuda/emit_cuda_impl.h"

static void emit_barrier(leap_cuda *c)
{
    if (c->has_read || c->has_written)
        leap_writer_line(&c->e.w, "__syncthreads();");
    c->has_read = c->has_written = false;
}

void leap_cuda_open_task(leap_emitter *e, const char *runner)
{
    leap_writer_open(&e->w, "if (!%s(stacks, [&](LEAP_TASK)", runner);
}

void leap_cuda_close_task(leap_emitter *e)
{
    leap_writer_line(&e->w, "is_done = true;");
    leap_writer_close(&e->w, ")) return;");
}

void leap_cuda_open_exact(leap_emitter *e, const leap_node *array)
{
    const char *name = LEAP_TEXT(e, "exact_%s", leap_c_name(e, array));
    const char *words = LEAP_TEXT(e, "leap_size(%s, LEAP_EXACT_WORDS)", leap_c_length(e, array));
    leap_writer_line(&e->w, "int64_t *%s;", name);
    leap_emit_scratch(e, name, "int64_t", words);
    leap_emit_fill(e, name, words, "0");
}

void leap_cuda_add_exactly(leap_emitter *e, const leap_node *addition)
{
    for (int copy = 0; copy < e->n_chains; copy++) {
        const char *guard =
            e->mask ? LEAP_TEXT(e, "if (%s) ", leap_c_operand(e, e->mask, copy, 1)) : "";
        leap_writer_line(&e->w, "%sleap_exact_add(exact_%s, %s, %s);", guard,
                         leap_c_variable(e, addition->args[0], copy),
                         leap_c_element(e, addition, copy),
                         leap_c_operand(e, leap_ir_last_arg(addition), copy, 1));
    }
}

/* One thread runs the loop, and then gives the others the scalars that it wrote. */
static void emit_alone(leap_cuda *c, leap_node *loop)
{
    leap_emitter *e = &c->e;
    leap_cuda_open_task(e, "leap_run_serial");
    e->shares_arrays = false;
    leap_emit_plain(e, loop);
    e->shares_arrays = true;
    leap_cuda_close_task(e);
    for (const leap_dep *dep = leap_find_loop_deps(e->ir, loop)->shared; dep;
         dep = dep->next_shared)
        if (!leap_ir_is_array(dep->memory))
            leap_writer_line(&e->w, "leap_share(%s);", leap_c_name(e, dep->memory));
}

/* Runs the loop's body on each thread, under the given head of a statement. */
static void emit_iterations(leap_cuda *c, const char *head)
{
    leap_emitter *e = &c->e;
    leap_cuda_open_task(e, "leap_run_parallel");
    leap_writer_open(&e->w, "%s", head);
    e->shares_arrays = false;
    leap_emit_block(e, c->parallel->loop->body);
    e->shares_arrays = true;
    leap_writer_close(&e->w, "");
    leap_cuda_close_task(e);
}

/* Computes, of the loop's body, only what the value needs. */
static void emit_slice(leap_emitter *e, const leap_node *loop, leap_node *value,
                       leap_node_list *done)
{
    if (value->parent != loop->body || leap_list_has(done, value))
        return;
    leap_list_append(e->ir, done, value);
    for (int i = 0; i < value->n_args; i++)
        emit_slice(e, loop, value->args[i], done);
    leap_emit_plain(e, value);
}

/* A tile of iterations at a time: the threads first find their terms, and from those the running
 * sum that each starts with. */
static void emit_scan(leap_cuda *c, const leap_dep *scan, const char *i, const char *count)
{
    leap_emitter *e = &c->e;
    const leap_node *loop = c->parallel->loop;
    const char *sum = leap_c_name(e, scan->memory), *head = LEAP_TEXT(e, "if (%s < %s)", i, count);
    leap_writer_open(&e->w, "for (LEAP_TILES%s(%s, %s))", loop->is_reversed ? "_BACK" : "", i,
                     count);
    leap_writer_line(&e->w, "double term = 0.0;");
    leap_writer_open(&e->w, "%s", head);
    emit_slice(e, loop, scan->increment, &(leap_node_list){0});
    leap_writer_line(&e->w, "term = %s;", leap_c_operand(e, scan->increment, 0, 1));
    leap_writer_close(&e->w, "");
    leap_writer_line(&e->w, "const double after = leap_block_scan(%s, term, %s);", sum,
                     leap_c_bool(loop->is_reversed));
    emit_iterations(c, head);
    leap_writer_line(&e->w, "%s = after;", sum);
    leap_writer_close(&e->w, "");
}

static bool reduces_scalar(const leap_dep *dep)
{
    return dep->kind == LEAP_DEP_REDUCTION && !leap_ir_is_array(dep->memory);
}

/* Whether several threads may add to one element of the array. */
static bool needs_exact_sums(const leap_dep *dep)
{
    return dep->kind == LEAP_DEP_REDUCTION && leap_ir_is_array(dep->memory);
}

/* Each thread reduces its own iterations, and the block then combines the threads' results. */
static void emit_with_reductions(leap_cuda *c)
{
    static const char *const combiners[] = {
        [LEAP_REDUCTION_SUM] = "sum", [LEAP_REDUCTION_MIN] = "fmin", [LEAP_REDUCTION_MAX] = "fmax"};
    leap_emitter *e = &c->e;
    const leap_node *loop = c->parallel->loop;
    const leap_dep *scan = NULL;
    for (const leap_dep *dep = c->parallel->shared; dep; dep = dep->next_shared) {
        if (dep->kind == LEAP_DEP_SCAN)
            scan = dep;
        /* Only the first thread keeps what a sum held before. */
        if (reduces_scalar(dep) && dep->op == LEAP_REDUCTION_SUM)
            leap_writer_line(&e->w, "if (threadIdx.x > 0) %s = 0.0;", leap_c_name(e, dep->memory));
    }
    const char *i = leap_c_name(e, loop), *count = leap_c_operand(e, loop->args[0], 0, 1);
    if (scan)
        emit_scan(c, scan, i, count);
    else
        emit_iterations(c, LEAP_TEXT(e, "for (LEAP_STRIDED%s(%s, %s))",
                                     loop->is_reversed ? "_BACK" : "", i, count));
    for (const leap_dep *dep = c->parallel->shared; dep; dep = dep->next_shared) {
        const char *name = leap_c_name(e, dep->memory);
        if (reduces_scalar(dep))
            leap_writer_line(&e->w, "%s = leap_block_%s(%s);", name, combiners[dep->op], name);
    }
}

static void emit_parallel(leap_cuda *c, leap_node *loop)
{
    leap_emitter *e = &c->e;
    c->parallel = leap_find_loop_deps(e->ir, loop);
    leap_node_list arrays = {0};
    for (const leap_dep *dep = c->parallel->shared; dep; dep = dep->next_shared)
        if (needs_exact_sums(dep))
            leap_list_append(e->ir, &arrays, dep->memory);
    if (arrays.count > 0)
        leap_writer_line(&e->w, "const int64_t mark = context->scratch_used;");
    for (int i = 0; i < arrays.count; i++)
        leap_cuda_open_exact(e, arrays.nodes[i]);
    c->has_written = arrays.count > 0;
    emit_barrier(c);
    emit_with_reductions(c);
    c->parallel = NULL;
    for (int i = 0; i < arrays.count; i++) {
        const char *name = leap_c_name(e, arrays.nodes[i]);
        leap_writer_line(&e->w, "leap_exact_close(%s, exact_%s, %s);", name, name,
                         leap_c_length(e, arrays.nodes[i]));
    }
    if (arrays.count > 0)
        leap_writer_line(&e->w, "context->scratch_used = mark;");
}

static void emit_loop(leap_cuda *c, leap_node *loop)
{
    leap_emitter *e = &c->e;
    const leap_loop_threads threads = e->ir->loop_threads[loop->id];
    if (!threads.is_thread_parallel && !threads.is_cooperative) {
        emit_alone(c, loop);
        return;
    }
    if (threads.is_thread_parallel) {
        const char *count = leap_c_operand(e, loop->args[0], 0, 1);
        leap_writer_open(&e->w, "if (%s)",
                         threads.is_cooperative ? LEAP_TEXT(e, "%s >= LEAP_WARP", count) : "true");
        emit_parallel(c, loop);
        leap_writer_close(&e->w, threads.is_cooperative ? " else" : "");
    }
    if (threads.is_cooperative)
        leap_emit_plain(e, loop);
}

/* A node that all threads of the block run together, with the barriers that its arrays need. */
static void emit_together(leap_cuda *c, leap_node *node)
{
    leap_emitter *e = &c->e;
    bool is_on_array = leap_ir_is_access(node) && leap_ir_is_array(node->args[0]);
    bool reads = is_on_array && node->op == LEAP_OP_LOAD;
    if (node->body || (reads ? c->has_written : is_on_array && c->has_read))
        emit_barrier(c);
    if (leap_ir_is_loop(node)) {
        emit_loop(c, node);
    } else if (is_on_array && !reads) {
        leap_writer_open(&e->w, "if (threadIdx.x == 0)");
        leap_emit_plain(e, node);
        leap_writer_close(&e->w, "");
        c->has_written = true;
    } else {
        leap_emit_plain(e, node);
        /* A fill counts as both, since every thread writes: any access must wait for it. */
        c->has_read |= reads || (leap_ir_is_array(node) && node->fill);
        c->has_written |= leap_ir_is_array(node) && node->fill;
    }
    if (!node->next)
        emit_barrier(c);
}

bool leap_cuda_intercept_team(leap_cuda *c, leap_node *node)
{
    if (c->e.shares_arrays) {
        emit_together(c, node);
        return true;
    }
    if (!c->parallel || node->op != LEAP_OP_ADD_TO ||
        !needs_exact_sums(leap_dep_of(c->parallel, node->args[0])))
        return false;
    leap_cuda_add_exactly(&c->e, node);
    return true;
}
