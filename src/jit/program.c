#include "jit/program.h"

#include <stdlib.h>

#include "compiler/compiler.h"
#include "compiler/emit/c/emit_c.h"
#include "compiler/emit/cuda/emit_cuda.h"
#include "jit/build.h"
#include "lang/lang.h"

enum { MIN_MEASURED_SIZE = 50000 };

/* What to print, and where. */
typedef struct {
    leap_build build;
    leap_explain_options what;
    int n_shards;
    FILE *stream;
} explanation;

typedef struct {
    leap_build build;
    leap_footprint footprint;
} measurement;

leap_status leap_program_create(const char *name, const char *text, leap_program **out,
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

static void compile_and_print(void *context)
{
    explanation *e = context;
    leap_build *b = &e->build;
    if (e->what.after) {
        leap_ir_print(leap_compile_through(b->arena, b->program->ast, &b->plan, e->what.after),
                      e->stream);
        return;
    }
    leap_ir *ir = leap_build_compile(b);
    if (e->what.form == LEAP_EXPLAIN_C)
        leap_emit_c(ir, e->stream);
    else if (e->what.form == LEAP_EXPLAIN_CUDA)
        leap_emit_cuda(ir, e->stream);
    else if (e->what.form == LEAP_EXPLAIN_IR)
        leap_ir_print(ir, e->stream);
    else
        leap_explain(ir, &b->view, e->n_shards, e->stream);
}

leap_status leap_program_explain(const leap_program *program, const leap_data *data,
                                 const leap_build_options *options, leap_explain_options what,
                                 int n_shards, FILE *stream, leap_error *err)
{
    explanation e = {.what = what, .n_shards = n_shards, .stream = stream};
    leap_status st = leap_build_plan(&e.build, program, data, options, err);
    if (st == LEAP_OK)
        st = leap_arena_run(e.build.arena, compile_and_print, &e, err);
    leap_arena_destroy(e.build.arena);
    return st;
}

leap_work leap_program_count_work(const leap_program *program, const leap_data *data,
                                  const leap_build_options *options)
{
    leap_build b;
    leap_error err; /* it comes again when the program is built */
    const leap_status st = leap_build_plan(&b, program, data, options, &err);
    leap_work work = {leap_build_count_data(&b), false};
    if (st == LEAP_OK) {
        work.n_numbers = (int64_t)((1 - b.plan.collapse_choices.spared) * (double)work.n_numbers);
        work.n_numbers += (int64_t)b.plan.solver_work;
        work.collapses = b.plan.collapsing == LEAP_COLLAPSE_ALWAYS;
        for (int i = 0; i < b.plan.collapse_choices.n_loops; i++)
            work.collapses |= b.plan.collapse_choices.loops[i].collapses;
    }
    leap_arena_destroy(b.arena);
    return work;
}

static void compile_and_measure(void *context)
{
    measurement *m = context;
    m->footprint = leap_find_footprint(leap_build_compile(&m->build), &m->build.view);
}

leap_status leap_program_measure(const leap_program *program, const leap_data *data,
                                 const leap_build_options *options, bool even_if_small,
                                 leap_footprint *out, leap_error *err)
{
    measurement m = {.build = {.program = program, .data = data}};
    *out = m.footprint;
    if (!even_if_small && leap_build_find_largest_size(&m.build) < MIN_MEASURED_SIZE)
        return LEAP_OK;
    leap_build_options plain = *options;
    plain.collapsing = LEAP_COLLAPSE_NEVER; /* summary rows add little, and free nothing */
    leap_status st = leap_build_plan(&m.build, program, data, &plain, err);
    if (st == LEAP_OK)
        st = leap_arena_run(m.build.arena, compile_and_measure, &m, err);
    leap_arena_destroy(m.build.arena);
    *out = m.footprint;
    return st;
}
