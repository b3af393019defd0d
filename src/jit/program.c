#include "jit/program.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/analysis/footprint.h"
#include "compiler/compiler.h"
#include "compiler/emit/c/emit_c.h"
#include "compiler/emit/cuda/emit_cuda.h"
#include "jit/cache.h"
#include "jit/distinct.h"
#include "jit/dropped.h"
#include "jit/program_impl.h"
#include "kernels/model/pass.h"
#include "lang/lang.h"
#include "model/callback.h"

enum { MIN_MEASURED_SIZE = 50000 };

/* One compilation, whose arena holds the plan and the IR. */
typedef struct {
    const leap_program *program;
    const leap_data *data;
    const leap_isa *target;
    leap_arena *arena;
    leap_build_options options;
    leap_data_view view;
    leap_plan plan;
    leap_explain_options what;
    int n_shards; /* to explain */
    leap_footprint footprint;
    FILE *stream;
} build;

leap_status leap_program_create(const char *path, leap_program **out, leap_error *err)
{
    return leap_program_create_from_text(path, NULL, out, err);
}

leap_status leap_program_create_from_text(const char *name, const char *text, leap_program **out,
                                          leap_error *err)
{
    leap_program *program = calloc(1, sizeof *program);
    if (program)
        program->arena = leap_arena_create();
    leap_status st = program && program->arena
                         ? leap_lang_load(program->arena, name, text, &program->ast, err)
                         : LEAP_OUT_OF_MEMORY(err);
    if (st != LEAP_OK) {
        leap_program_destroy(program);
        program = NULL;
    }
    *out = program;
    return st;
}

void leap_program_destroy(leap_program *program)
{
    if (program)
        leap_arena_destroy(program->arena);
    free(program);
}

const leap_ast *leap_program_tree(const leap_program *program)
{
    return program->whole ? program->whole : program->ast;
}

const char *leap_program_text(const leap_program *program)
{
    return program->ast->files[0].text;
}

const char *leap_program_included(const leap_program *program, int index)
{
    return index + 1 < program->ast->n_files ? program->ast->files[index + 1].text : NULL;
}

static int64_t count_data(const leap_program *program, const leap_data *data)
{
    const leap_stmt *block = program->ast->blocks[LEAP_BLOCK_DATA];
    int64_t count = 0;
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->kind == LEAP_STMT_DECLARE)
            count += leap_data_count(data, block->statements[i]->name);
    return count;
}

/* The greatest of the count of the data and their ints. */
static int64_t find_largest_size(const leap_program *program, const leap_data *data)
{
    const leap_stmt *block = program->ast->blocks[LEAP_BLOCK_DATA];
    int64_t most = count_data(program, data), value = 0;
    for (int i = 0; i < block->n_statements; i++)
        if (block->statements[i]->kind == LEAP_STMT_DECLARE &&
            leap_data_peek_int(data, block->statements[i]->name, &value) && value > most)
            most = value;
    return most;
}

static bool peek_int(const void *data, const char *name, int64_t *value)
{
    return data && leap_data_peek_int(data, name, value);
}

static int element_bytes(const void *data, const char *name, bool is_int)
{
    if (!data)
        return sizeof(double);
    return is_int ? leap_data_int_bytes(data, name) : leap_data_real_bytes(data, name);
}

static int64_t size_along(const void *data, const char *name, int axis)
{
    return data && axis < leap_data_rank(data, name) ? leap_data_size(data, name, axis) : -1;
}

static void complete_plan(void *context)
{
    build *b = context;
    b->view = (leap_data_view){b->data, peek_int, element_bytes, size_along, leap_count_distinct};
    leap_plan_read_data(&b->plan, b->arena, b->program->ast, &b->view);
    leap_plan_choose_dropped(&b->plan, b->arena, b->program->ast, &b->options);
    const bool may_pay =
        !b->data || find_largest_size(b->program, b->data) >= LEAP_MIN_COLLAPSED_ROWS;
    if (b->plan.collapsing == LEAP_COLLAPSE_AS_IF_LONG ||
        (b->plan.collapsing == LEAP_COLLAPSE_AUTO && may_pay))
        leap_plan_choose_collapses(&b->plan, b->arena, b->program->ast, &b->view);
}

static leap_status choose_lanes(leap_lanes *lanes, leap_error *err)
{
    const char *wanted = getenv("LEAPSHARD_LANES");
    if (!wanted || !*wanted)
        *lanes = LEAP_LANES_AUTO;
    else if (strcmp(wanted, "rows") == 0)
        *lanes = LEAP_LANES_ROWS;
    else if (strcmp(wanted, "chains") == 0)
        *lanes = LEAP_LANES_CHAINS;
    else
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "LEAPSHARD_LANES is \"%s\", not rows or chains",
                         wanted);
    return LEAP_OK;
}

static leap_status choose_optimisation(bool *is_unoptimised, leap_error *err)
{
    const char *wanted = getenv("LEAPSHARD_OPTIMISE");
    *is_unoptimised = wanted && strcmp(wanted, "off") == 0;
    if (wanted && *wanted && !*is_unoptimised && strcmp(wanted, "on") != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "LEAPSHARD_OPTIMISE is \"%s\", not on or off",
                         wanted);
    return LEAP_OK;
}

/* A statement is blamed for the term of a real row. */
static leap_status choose_collapsing(const leap_build_options *options, leap_plan *plan,
                                     leap_error *err)
{
    const char *wanted = getenv("LEAPSHARD_COLLAPSE");
    const bool is_forced = wanted && strcmp(wanted, "always") == 0;
    if (wanted && *wanted && !is_forced && strcmp(wanted, "auto") != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "LEAPSHARD_COLLAPSE is \"%s\", not auto or always",
                         wanted);
    if (options->collapsing == LEAP_COLLAPSE_NEVER || options->checks_terms || plan->is_unoptimised)
        plan->collapsing = LEAP_COLLAPSE_NEVER;
    else
        plan->collapsing = is_forced ? LEAP_COLLAPSE_ALWAYS : options->collapsing;
    return LEAP_OK;
}

/* The caller destroys b->arena, even on failure. */
static leap_status make_plan(build *b, const leap_build_options *options, leap_error *err)
{
    b->arena = leap_arena_create();
    b->plan.is_generate_only = b->program->whole != NULL;
    b->options = *options;
    if (b->plan.is_generate_only)
        b->options = (leap_build_options){.n_chains = 1,
                                          .without_gradient = true,
                                          .collapsing = LEAP_COLLAPSE_NEVER,
                                          .for_gpu = options->for_gpu,
                                          .keep = b->program->kept,
                                          .target = options->target};
    options = &b->options;
    b->target = options->target;
    leap_status st = b->arena ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK && !b->target)
        st = leap_isa_choose(&b->target, err);
    if (st == LEAP_OK)
        st = choose_lanes(&b->plan.lanes, err);
    if (st == LEAP_OK)
        st = choose_optimisation(&b->plan.is_unoptimised, err);
    if (st == LEAP_OK)
        st = choose_collapsing(options, &b->plan, err);
    if (st != LEAP_OK)
        return st;
    b->plan.for_gpu = options->for_gpu;
    b->plan.vector_width = options->for_gpu ? LEAP_WARP : b->target->vector_width;
    b->plan.batch_width = 1;
    while (b->plan.batch_width < options->n_chains && b->plan.batch_width < LEAP_MAX_BATCH_WIDTH &&
           b->plan.batch_width < b->plan.vector_width)
        b->plan.batch_width *= 2;
    b->plan.without_jacobian = options->without_jacobian;
    b->plan.with_constants = options->with_constants;
    b->plan.keeps_data_checks = options->keeps_data_checks;
    b->plan.checks_terms = options->checks_terms;
    b->plan.with_initial = options->with_initial;
    b->plan.without_gradient = options->without_gradient;
    return leap_arena_run(b->arena, complete_plan, b, err);
}

static void compile_and_print(void *context)
{
    build *b = context;
    if (b->what.after) {
        leap_ir_print(leap_compile_through(b->arena, b->program->ast, &b->plan, b->what.after),
                      b->stream);
        return;
    }
    leap_ir *ir = leap_compile(b->arena, b->program->ast, &b->plan);
    if (b->what.form == LEAP_EXPLAIN_C)
        leap_emit_c(ir, b->stream);
    else if (b->what.form == LEAP_EXPLAIN_CUDA)
        leap_emit_cuda(ir, b->stream);
    else if (b->what.form == LEAP_EXPLAIN_IR)
        leap_ir_print(ir, b->stream);
    else
        leap_explain(ir, &b->view, b->n_shards, b->stream);
}

static leap_status generate(void *context, FILE *stream, leap_error *err)
{
    build *b = context;
    b->stream = stream;
    return leap_arena_run(b->arena, compile_and_print, b, err);
}

leap_status leap_program_explain(leap_program *program, const leap_data *data,
                                 const leap_build_options *options, leap_explain_options what,
                                 int n_shards, FILE *stream, leap_error *err)
{
    build b = {.program = program, .data = data, .what = what, .n_shards = n_shards};
    leap_status st = make_plan(&b, options, err);
    if (st == LEAP_OK)
        st = generate(&b, stream, err);
    leap_arena_destroy(b.arena);
    return st;
}

leap_work leap_program_count_work(leap_program *program, const leap_data *data,
                                  const leap_build_options *options)
{
    build b = {.program = program, .data = data};
    leap_work work = {count_data(program, data), false};
    leap_error err; /* it comes again when the program is built */
    if (make_plan(&b, options, &err) == LEAP_OK) {
        work.n_numbers = (int64_t)((1 - b.plan.collapse_choices.spared) * (double)work.n_numbers);
        work.collapses = b.plan.collapsing == LEAP_COLLAPSE_ALWAYS;
        for (int i = 0; i < b.plan.collapse_choices.n_loops; i++)
            work.collapses |= b.plan.collapse_choices.loops[i].collapses;
    }
    leap_arena_destroy(b.arena);
    return work;
}

static void compile_and_measure(void *context)
{
    build *b = context;
    b->footprint = leap_find_footprint(leap_compile(b->arena, b->program->ast, &b->plan), &b->view);
}

leap_status leap_program_measure(leap_program *program, const leap_data *data,
                                 const leap_build_options *options, leap_footprint *out,
                                 leap_error *err)
{
    build b = {.program = program, .data = data};
    leap_build_options plain = *options;
    plain.collapsing = LEAP_COLLAPSE_NEVER; /* a summary adds little, and frees nothing */
    leap_status st = make_plan(&b, &plain, err);
    if (st == LEAP_OK && find_largest_size(program, data) >= MIN_MEASURED_SIZE)
        st = leap_arena_run(b.arena, compile_and_measure, &b, err);
    leap_arena_destroy(b.arena);
    *out = b.footprint;
    return st;
}

static leap_status load(build *b, leap_module *module, leap_error *err)
{
    char *key = NULL;
    leap_cache_request request = {.target = b->target, .generate = generate, .context = b};
    FILE *stream = open_memstream(&key, &request.key_bytes);
    if (!stream)
        return LEAP_OUT_OF_MEMORY(err);
    leap_plan_print(&b->plan, stream);
    for (int i = 0; i < b->program->kept.count; i++)
        fprintf(stream, "%s kept\n", b->program->kept.words[i]);
    for (int i = 0; i < b->program->reductions.n_taken; i++)
        fprintf(stream, "%s taken\n", b->program->reductions.taken[i].name);
    const leap_ast *ast = b->program->ast;
    for (int i = 0; i < ast->n_files; i++)
        fwrite(ast->files[i].text, 1, strlen(ast->files[i].text) + 1, stream);
    leap_status st = fclose(stream) == 0 ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    request.key = key;
    if (st == LEAP_OK)
        st = leap_cache_load(&request, &module->handle, &module->info.was_cached, err);
    free(key);
    if (st != LEAP_OK)
        return st;
    module->compiled = dlsym(module->handle, LEAP_COMPILED_SYMBOL);
    if (!module->compiled)
        return LEAP_FAIL(err, LEAP_FAILED, "the cache holds no compiled program: %s", dlerror());
    module->info.n_row_loops = b->plan.is_generate_only ? module->compiled->writes_together
                                                        : module->compiled->n_row_loops;
    module->info.draws_on_gpu = module->compiled->device && module->compiled->device->draws;
    module->info.batch_width = module->compiled->batch_width;
    module->info.simd = b->target->name;
    return LEAP_OK;
}

leap_status leap_module_create(leap_program *program, const leap_data *data,
                               const leap_build_options *options, leap_module **out,
                               leap_error *err)
{
    build b = {.program = program, .data = data, .what.form = LEAP_EXPLAIN_C};
    leap_module *module = calloc(1, sizeof *module);
    leap_status st = module ? make_plan(&b, options, err) : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK) {
        module->program = program;
        st = program->callback ? leap_callback_load(module, &b.plan, err) : load(&b, module, err);
    }
    leap_arena_destroy(b.arena);
    if (st != LEAP_OK) {
        leap_module_destroy(module);
        module = NULL;
    }
    *out = module;
    return st;
}

void leap_module_destroy(leap_module *module)
{
    if (module && module->handle)
        dlclose(module->handle);
    if (module)
        free(module->is_dropped);
    free(module);
}

leap_module_info leap_module_describe(const leap_module *module)
{
    return module->info;
}

bool leap_module_repeats_work(const leap_module *module, leap_error *why)
{
    const leap_site *site = &module->compiled->whole_loop;
    if (site->format)
        leap_error_set(why, "every shard repeats the loop at %s:%d, because %s",
                       module->program->ast->files[site->file].path, site->line, site->format);
    return site->format != NULL;
}
