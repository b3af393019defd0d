#include "commands/explain_reparam.h"

#include <math.h>
#include <string.h>

#include "job/probes.h"
#include "model/evaluator.h"
#include "reparam/words.h"

#define HEADING "reparameterisation: "

/* With more data, explain would no longer be quick and small. */
enum { MAX_NUMBERS = 20000000 };

typedef struct {
    const leap_program *program;
    leap_module *module;
    leap_model *model;
    leap_evaluator *evaluator;
    leap_arena *arena;
    FILE *stream;
} explainer;

static leap_status evaluate(const void *context, const double *positions, int count,
                            double solver_work, double *results, leap_error *err)
{
    (void)solver_work;
    const explainer *e = context;
    const int64_t n = leap_model_describe(e->model)->n_parameters;
    for (int k = 0; k < count; k++, positions += n, results += n + 1) {
        if (leap_evaluator_gradient(e->evaluator, &positions, &results, err) != LEAP_OK)
            results[0] = NAN;
    }
    return LEAP_OK;
}

static void describe(leap_prober *prober, void *context)
{
    const explainer *e = context;
    const leap_parameters parameters =
        leap_probes_list_parameters(e->program, leap_model_describe(e->model), e->arena);
    const leap_structure structure = leap_structure_find(prober, parameters);
    if (structure.n_blocks == 0) {
        fputs(HEADING "none, since the search finds no group effects\n", e->stream);
        return;
    }
    const leap_words_writer writer =
        leap_words_create(prober, &structure, leap_words_count_least(&structure));
    leap_words_begin(&writer);
    fputs(HEADING "warm-up standardises these by their conditional posteriors, if that gains\n",
          e->stream);
    leap_words_describe(writer.words, parameters, "    ", e->stream);
}

static leap_status load_and_describe(const leap_program *program, leap_data *data,
                                     const leap_build_options *build, FILE *stream, leap_error *err)
{
    explainer e = {program, .arena = leap_arena_create(), .stream = stream};
    const leap_model_options alone = {leap_comm_create_alone(), .n_shards = 1};
    leap_status st = e.arena ? leap_module_create(program, NULL, data, build, &e.module, err)
                             : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_model_create(e.module, data, &alone, &e.model, err);
    if (st == LEAP_OK)
        st = leap_evaluator_create(e.model, 1, 1, NULL, &e.evaluator, err);
    if (st == LEAP_OK) {
        const leap_model_info *info = leap_model_describe(e.model);
        const leap_oracle oracle = {info->n_parameters, &info->parameters, NULL, evaluate, &e};
        st = leap_prober_perform(e.arena, &oracle, &(leap_prober_task){describe, .context = &e},
                                 err);
    }
    leap_evaluator_destroy(e.evaluator);
    leap_model_destroy(e.model);
    leap_module_destroy(e.module);
    leap_comm_destroy(alone.group);
    leap_arena_destroy(e.arena);
    return st;
}

/* Whether any parameter is more than a scalar. */
static bool may_hold_effects(const leap_program *program)
{
    const leap_stmt *block = leap_program_tree(program)->blocks[LEAP_BLOCK_PARAMETERS];
    for (int i = 0; i < block->n_statements; i++) {
        const leap_stmt *statement = block->statements[i];
        if (statement->kind == LEAP_STMT_DECLARE &&
            (statement->declared->n_sizes > 0 || statement->declared->type.kind == LEAP_TYPE_TUPLE))
            return true;
    }
    return false;
}

void leap_explain_reparam(const leap_program *program, leap_data *data,
                          const leap_build_options *build, FILE *stream)
{
    if (!may_hold_effects(program))
        return;
    leap_build_options uncollapsed = *build;
    uncollapsed.collapsing = LEAP_COLLAPSE_NEVER;
    leap_error why;
    if (!data)
        leap_error_set(&why, "there is no --data");
    else if (leap_program_count_work(program, data, &uncollapsed).n_numbers > MAX_NUMBERS)
        leap_error_set(&why, "the data are too large to try here");
    else if (load_and_describe(program, data, build, stream, &why) == LEAP_OK)
        return;
    fprintf(stream, HEADING "the run will look for group effects (%.*s)\n",
            (int)strcspn(why.message, "\n"), why.message);
}
