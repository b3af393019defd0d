/* The functions of a generated C file, and the table through which the engine finds them. */
#include <limits.h>

#include "base/minmax.h"
#include "compiler/emit/c/emit_c.h"
#include "compiler/emit/c/emit_c_impl.h"

static void report(leap_emitter *e, leap_node *check, const leap_node *fails)
{
    unsigned variance = check->varies | fails->varies;
    int lanes = leap_c_lanes(e, variance);
    leap_writer_line(&e->w, "static const leap_site site = %s;", leap_c_site(e, check));
    LEAP_EACH_COPY (copy, e, variance) {
        const char *chain =
            e->n_rows ? LEAP_TEXT(e, "%d", copy / e->n_vectors) : "LEAP_CHAIN_OF_LANE";
        leap_writer_line(&e->w, "LEAP_REPORT(%d, %s, %s%s, );", lanes,
                         variance & LEAP_BY_CHAIN ? chain : "LEAP_EVERY_CHAIN",
                         leap_c_operand(e, fails, copy, lanes),
                         leap_c_shown(e, check, 1, copy, lanes));
    }
}

static const leap_dialect c_dialect = {
    .report = report, .has_simd_sums = true, .breaks_under_mask = true};

static void emit_struct(leap_emitter *e, const leap_outline *code, const char *name,
                        const leap_function_outline *fn)
{
    leap_writer_open(&e->w, "struct %s", name);
    leap_emit_fields(e, code, fn);
    leap_writer_close(&e->w, ";");
}

/* The structs that a generated function is given, each as a `void *` named its_NAME. */
enum { DATA = 1, CHAIN_CONTEXT = 2, PARTIAL = 4 };

static void open_function(leap_emitter *e, const leap_outline *code,
                          const leap_function_outline *fn, const char *signature, unsigned structs)
{
    leap_writer_line(&e->w, "%s", "");
    leap_writer_open(&e->w, "static void %s", signature);
    static const char *const names[] = {"data", "chain_context", "partial"};
    for (size_t i = 0; i < LEAP_COUNT(names); i++)
        if (structs & 1U << i)
            leap_writer_line(&e->w, "struct %s *const %s = (struct %s *)its_%s;", names[i],
                             names[i], names[i], names[i]);
    leap_emit_imports(e, code, fn);
}

/* The setup block frees each array that no entry point reads as soon as it is done with it. */
static void emit_releases(leap_emitter *e, leap_node *statement, leap_node *const *last_users)
{
    LEAP_EACH_WITHIN (node, statement)
        for (int i = -1; i < node->n_args; i++) {
            const leap_node *array = i < 0 ? node : node->args[i];
            if (leap_ir_is_array(array) && last_users[array->id] == node)
                leap_writer_line(&e->w, "context->runtime->release(context, %s);",
                                 leap_c_name(e, array));
        }
}

static void emit_function(leap_emitter *e, const leap_outline *code,
                          const leap_function_outline *fn, const char *signature, unsigned structs)
{
    leap_node *const *last_users = fn == &code->prepare ? leap_find_last_users(e->ir) : NULL;
    open_function(e, code, fn, signature, structs);
    leap_emit_tape_start(e);
    for (int i = 0; i < fn->own.count; i++) {
        if (fn->own.nodes[i]->is_row_loop)
            leap_emit_row_loop(e, code, fn->own.nodes[i]);
        else
            leap_emit_node(e, fn->own.nodes[i]);
        if (last_users)
            emit_releases(e, fn->own.nodes[i], last_users);
    }
    leap_emit_exports(e, code, fn);
    if (fn == &code->prologue && e->tests_barriers)
        leap_writer_line(&e->w, "context->has_passed_barriers = true;");
    leap_emit_tape_end(e);
    leap_writer_close(&e->w, "");
}

#define GIVEN_DATA "leap_context *context, const void *its_data"
#define GIVEN_PARTIAL GIVEN_DATA ", const void *its_chain_context, void *its_partial"
#define POINT "const double *position, double *result"

/* The two serial numbers of a leap_row_loop, which place its checks in the program's order. A check
 * that was moved out of the loop, or out of its nest, may come after any of those that stay. That
 * cannot happen if the loop has a barrier, which no check can pass. */
static const char *describe_order(const leap_emitter *e, leap_node *loop)
{
    const bool has_barrier = leap_effects(e->ir, loop) & LEAP_EFFECTS_BARRIER;
    int least = INT_MAX, leading = INT_MAX;
    LEAP_EACH_WITHIN (node, loop) {
        if (!node->serials || !(leap_own_effects(e->ir, node) & LEAP_EFFECTS_FAIL))
            continue;
        const int serial = has_barrier ? node->serials[node->depth] - 1 : node->serials[0];
        least = (int)leap_min(least, serial);
        leading = (int)leap_min(leading, node->serials[0]);
    }
    return LEAP_TEXT(e, "%d, %d", least, loop->is_shuffled ? 0 : leading);
}

static void emit_density(leap_emitter *e, const leap_outline *code)
{
    e->n_chains = e->ir->batch_width;
    e->stops_at_failure = e->counts_progress = false;
    e->tests_barriers = e->ir->has_barriers;
    emit_struct(e, code, "chain_context", &code->prologue);
    leap_emit_partial(e, code);
    emit_function(e, code, &code->prologue,
                  "prologue(" GIVEN_DATA ", void *its_chain_context, " POINT ")",
                  DATA | CHAIN_CONTEXT);
    open_function(e, code, &code->summing, "open_rows(" GIVEN_PARTIAL ", bool is_first_thread)",
                  DATA | CHAIN_CONTEXT | PARTIAL);
    leap_emit_open_rows(e, code);
    leap_writer_close(&e->w, "");
    const char *loops = "";
    for (int i = 0; i < code->loops.count; i++) {
        emit_function(e, code, &code->rows[i],
                      LEAP_TEXT(e, "rows_%d(" GIVEN_PARTIAL ", int64_t begin, int64_t end)", i),
                      DATA | CHAIN_CONTEXT | PARTIAL);
        loops =
            LEAP_TEXT(e, "%s{rows_%d, %s}, ", loops, i, describe_order(e, code->loops.nodes[i]));
    }
    open_function(
        e, code, &code->summing,
        "close_rows(const void *its_data, void *its_chain_context, const void *its_partial, "
        "bool is_first_thread)",
        DATA | CHAIN_CONTEXT | PARTIAL);
    leap_emit_close_rows(e, code);
    leap_writer_close(&e->w, "");
    emit_function(e, code, &code->epilogue,
                  "epilogue(" GIVEN_DATA ", const void *its_chain_context)", DATA | CHAIN_CONTEXT);
    leap_writer_line(&e->w, "\nstatic const leap_row_loop row_loops[] = {%s{0}};", loops);
}

static void emit_host_functions(leap_emitter *e, const leap_outline *code)
{
    emit_function(e, code, &code->prepare, "prepare(leap_context *context, void *its_data)", DATA);
    open_function(e, code, &code->counting, "count_rows(const void *its_data, int64_t *rows)",
                  DATA);
    for (int i = 0; i < 2 * code->loops.count; i++)
        leap_writer_line(&e->w, "rows[%d] = %s;", i,
                         leap_c_operand(e, code->loops.nodes[i / 2]->args[1 - i % 2], 0, 1));
    leap_writer_close(&e->w, "");
    emit_function(e, code, &code->write, "write_draw(" GIVEN_DATA ", " POINT ")", DATA);
    if (e->ir->unconstrain)
        emit_function(e, code, &code->unconstrain, "unconstrain(" GIVEN_DATA ", " POINT ")", DATA);
}

/* Whether the shards must write a draw together. */
static bool writes_together(const leap_ir *ir)
{
    LEAP_EACH_WITHIN (node, ir->write)
        if (node->is_divided || node->is_sharded || node->op == LEAP_OP_REDUCE)
            return true;
    return false;
}

static int count_collectives(const leap_function_outline *fn)
{
    int count = 0;
    for (int i = 0; i < fn->own.count; i++)
        count += leap_ir_is_collective(fn->own.nodes[i]);
    return count;
}

static void emit_collectives(leap_emitter *e, const leap_outline *code)
{
    const int n_early = count_collectives(&code->prologue);
    const int n_all = n_early + count_collectives(&code->epilogue);
    if (n_all == 0)
        return;
    leap_writer_line(&e->w, ".n_prologue_collectives = %d, .n_collectives = %d,", n_early, n_all);
    leap_writer_open(&e->w, ".collectives = (const leap_collective[])");
    for (const leap_node *top = e->ir->density->body->first; top; top = top->next)
        if (leap_ir_is_collective(top))
            leap_writer_line(&e->w, "%s,", leap_c_collective(e, top));
    leap_writer_close(&e->w, ",");
}

static void emit_table(leap_emitter *e, const leap_outline *code)
{
    leap_writer *w = &e->w;
    leap_writer_open(w, "\nconst leap_compiled " LEAP_COMPILED_SYMBOL " =");
    leap_writer_line(w, ".batch_width = %d, .n_row_loops = %d, .row_alignment = %d,",
                     e->ir->batch_width, code->loops.count, e->ir->plan->vector_width);
    leap_writer_line(
        w, ".data_bytes = sizeof(struct data), .prepare = prepare, .count_rows = count_rows,");
    if (leap_has_divided_loop(e->ir->density))
        leap_writer_line(w, ".is_divided = true,");
    emit_collectives(e, code);
    if (e->ir->has_barriers)
        leap_writer_line(w, ".has_barriers = true,");
    leap_writer_line(w, ".writes_together = %s,", leap_c_bool(writes_together(e->ir)));
    if (e->ir->writes_rows_apart)
        leap_writer_line(w, ".writes_rows_apart = true,");
    leap_writer_line(w, ".write = write_draw, .unconstrain = %s,",
                     e->ir->unconstrain ? "unconstrain" : "NULL");
    if (e->ir->plan->for_gpu) {
        leap_writer_line(w, ".device = &device,");
    } else {
        leap_writer_line(w, ".chain_context_bytes = sizeof(struct chain_context), .partial_bytes = "
                            "sizeof(struct partial),");
        leap_writer_line(w, ".prologue = prologue, .open = open_rows, .row_loops = row_loops,");
        leap_writer_line(w, ".close = close_rows, .epilogue = epilogue,");
    }
    leap_writer_close(w, ";");
}

void leap_emit_c(leap_ir *ir, FILE *stream)
{
    leap_emitter e = leap_emitter_start(ir, &c_dialect, stream);
    const leap_outline *code = leap_outline_program(ir);
    leap_writer_line(&e.w, "/* Generated by leapshard. */");
    leap_writer_line(&e.w, "#include \"kernels/model/support.h\"\n");
    leap_emit_callees(&e);
    emit_struct(&e, code, "data", &code->prepare);
    e.stops_at_failure = e.counts_progress = true;
    emit_host_functions(&e, code);
    leap_writer_line(&e.w, "%s", "");
    if (ir->plan->for_gpu)
        leap_emit_device_code(&e, code);
    else
        emit_density(&e, code);
    emit_table(&e, code);
}
