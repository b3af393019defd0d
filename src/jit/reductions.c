#include "jit/reductions.h"

#include "compiler/tree/slice.h"
#include "io/data/added.h"
#include "jit/program_impl.h"

typedef struct {
    leap_program *program;
    const leap_ast *fit;
    const char *stored;
} taking;

static void take(void *context)
{
    const taking *t = context;
    leap_program *program = t->program;
    leap_reduction_plan *plan = &program->reductions;
    const leap_words kept = program->kept;
    *plan = leap_reductions_take(program->arena, program->whole, kept.words, kept.count,
                                 t->fit ? t->fit : program->whole, t->stored);
    if (plan->n_taken == 0)
        return;
    /* A function may read the added variables, where slicing does not look. */
    for (int i = 0; i < kept.count; i++)
        LEAP_APPEND(program->arena, plan->added, plan->n_added, kept.words[i]);
    program->ast = leap_slice_program(program->arena, plan->ast, plan->added, plan->n_added);
}

leap_status leap_program_take_reductions(leap_program *program, const leap_ast *fit,
                                         const char *stored, leap_error *err)
{
    return leap_arena_run(program->arena, take, &(taking){program, fit, stored}, err);
}

leap_status leap_program_add_reductions(const leap_program *program, leap_data *data,
                                        leap_error *err)
{
    static const char source[] = "these data must keep the sizes of the fit's transformed data";
    const leap_reduction_plan *plan = &program->reductions;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < plan->n_taken; i++)
        st = leap_data_add_json(data, plan->taken[i].name, source, plan->taken[i].json, err);
    return st;
}

const leap_reduction_plan *leap_program_reductions(const leap_program *program)
{
    return &program->reductions;
}
