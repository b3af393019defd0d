#include "model/model.h"

#include <stdlib.h>

#include "jit/program_impl.h"
#include "runtime/shards.h"

/* Where code runs once on what the user gave, any failed check means that this was wrong. */
static leap_status require_success(const leap_model *model, const leap_workspace *w,
                                   leap_error *err)
{
    const leap_ast *ast = model->module->program->ast;
    if (w->status != LEAP_OK || !w->failures[0].site)
        return leap_workspace_verdict(w, ast, err);
    leap_failure_describe(&w->failures[0], ast, err);
    return LEAP_BAD_INPUT;
}

/* Local. */
static leap_status describe(leap_model *model, leap_error *err)
{
    const leap_compiled *compiled = model->module->compiled;
    const leap_workspace *w = &model->workspace;
    model->info = (leap_model_info){.n_parameters = w->n_parameters,
                                    .n_values = w->n_values,
                                    .writes_together = compiled->writes_together,
                                    .writes_rows_apart = compiled->writes_rows_apart,
                                    .digests = w->digests,
                                    .reductions = w->reductions_text,
                                    .n_outputs = w->n_outputs,
                                    .outputs = w->outputs,
                                    .n_given = w->n_given,
                                    .given = w->given,
                                    .collapse = w->collapse};
    model->rows = leap_aligned_zeros((size_t)compiled->n_row_loops, 2 * sizeof(int64_t));
    model->offsets = calloc((size_t)w->n_outputs + 1, sizeof *model->offsets);
    if (!model->rows || !model->offsets)
        return LEAP_OUT_OF_MEMORY(err);
    for (int i = 0; i < w->n_outputs; i++)
        model->offsets[i] = w->outputs[i].offset;
    compiled->count_rows(model->data, model->rows);
    for (ptrdiff_t i = 0; i < compiled->n_row_loops; i++)
        model->info.n_rows += model->rows[2 * i];
    return LEAP_OK;
}

static leap_status prepare(leap_model *model, leap_data *data, leap_error *err)
{
    leap_workspace *w = &model->workspace;
    w->data = data;
    w->prints = model->options.prints;
    w->n_row_threads = model->options.n_row_threads;
    w->purpose = LEAP_RANDOM_TRANSFORMED_DATA;
    if (model->options.data_seed)
        w->seed = (uint64_t)*model->options.data_seed;
    model->module->compiled->prepare(&w->context, model->data);
    if (fclose(w->reductions) != 0 && w->status == LEAP_OK)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    w->reductions = NULL;
    leap_workspace_free_scratch(w);
    leap_status st = require_success(model, w, err);
    if (model->options.failed_early)
        *model->options.failed_early = w->failures[0].site && w->failures[0].site->is_early;
    st = leap_shards_finish(w, st == LEAP_OK ? describe(model, err) : st, err);
    for (int i = 0; st == LEAP_OK && i < w->digests.count; i++) {
        leap_comm_sum_int64(w->group, (int64_t *)&w->digests.items[i].as_ints, 1);
        leap_comm_sum_int64(w->group, (int64_t *)&w->digests.items[i].as_reals, 1);
    }
    return st;
}

leap_status leap_model_create(const leap_module *module, leap_data *data,
                              const leap_model_options *options, leap_model **out, leap_error *err)
{
    leap_model *model = leap_aligned_zeros(1, sizeof *model);
    if (model) {
        model->module = module;
        model->options = *options;
        leap_workspace_init(&model->workspace, options);
        model->data = leap_aligned_zeros(1, module->compiled->data_bytes);
        leap_workspace *w = &model->workspace;
        w->reductions = open_memstream(&w->reductions_text, &w->reductions_bytes);
    }
    leap_status st =
        model && model->data && model->workspace.reductions ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    st = leap_comm_agree(options->group, st, err);
    if (st == LEAP_OK && model)
        st = prepare(model, data, err);
    if (st != LEAP_OK) {
        leap_model_destroy(model);
        model = NULL;
    }
    *out = model;
    return st;
}

void leap_model_destroy(leap_model *model)
{
    if (!model)
        return;
    leap_workspace_free(&model->workspace);
    free(model->data);
    free(model->offsets);
    free(model->rows);
    free(model);
}

const leap_model_info *leap_model_describe(const leap_model *model)
{
    return &model->info;
}

leap_status leap_model_unconstrain(const leap_model *model, leap_data *initial, double *position,
                                   leap_error *err)
{
    const leap_compiled *compiled = model->module->compiled;
    if (!compiled->unconstrain)
        return LEAP_FAIL(err, LEAP_FAILED, "the program was not built to take initial values");
    leap_workspace w;
    leap_workspace_init(&w, &model->options);
    w.data = initial;
    compiled->unconstrain(&w.context, model->data, position, position);
    leap_status st = require_success(model, &w, err);
    leap_workspace_free(&w);
    return st;
}
