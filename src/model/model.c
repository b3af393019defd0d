#include "model/model.h"

#include <stdlib.h>

#include "model/model_impl.h"
#include "runtime/shards.h"
#include "runtime/storage.h"

leap_status leap_module_create(const leap_program *program, const struct leap_callback *callback,
                               const leap_data *data, const leap_build_options *options,
                               leap_module **out, leap_error *err)
{
    *out = NULL;
    leap_module *module = malloc(sizeof *module);
    if (!module)
        return LEAP_OUT_OF_MEMORY(err);
    *module = (leap_module){callback ? &leap_callback_ops : &leap_compiled_ops, program, *options,
                            .callback = callback};
    const leap_status st = module->ops->load(module, data, err);
    if (st == LEAP_OK)
        *out = module;
    else
        leap_module_destroy(module);
    return st;
}

void leap_module_destroy(leap_module *module)
{
    if (module)
        leap_code_unload(&module->code);
    free(module);
}

leap_module_info leap_module_describe(const leap_module *module)
{
    return module->info;
}

void leap_model_init_workspace(const leap_model *model, leap_workspace *w)
{
    const leap_model_options *options = &model->options;
    leap_workspace_init(w, options->group, options->shard, options->n_shards);
    w->seed = options->seed;
    w->prints = options->shard == 0;
    w->prepared = model->compiled.data;
    if (w->prepared)
        w->collectives = model->module->code.compiled->collectives;
}

/* For code that runs once on data or initial values. Any failed check means that those are wrong.
 */
static leap_status require_success(const leap_model *model, const leap_workspace *w,
                                   leap_error *err)
{
    const leap_status st = leap_workspace_outcome(w, model->module->code.ast, err);
    return w->status == LEAP_OK && st != LEAP_OK ? LEAP_BAD_INPUT : st;
}

/* Generated code takes the outputs' offsets as one array. */
static void list_offsets(leap_model *model)
{
    model->offsets = leap_storage_allocate(&model->workspace.context, model->info.n_outputs);
    for (int i = 0; model->offsets && i < model->info.n_outputs; i++)
        model->offsets[i] = model->info.outputs[i].offset;
}

static leap_status prepare(leap_model *model, leap_data *data, leap_error *err)
{
    leap_workspace *w = &model->workspace;
    leap_model_init_workspace(model, w);
    w->data = data;
    w->setup = &model->setup;
    w->prints = model->options.prints;
    w->n_row_threads = model->options.n_row_threads;
    w->purpose = LEAP_RANDOM_TRANSFORMED_DATA;
    if (model->options.data_seed)
        w->seed = (uint64_t)*model->options.data_seed;
    if (leap_setup_begin(w->setup, &model->info))
        model->module->ops->prepare(model);
    if (!leap_setup_finish(w->setup) && w->status == LEAP_OK)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    list_offsets(model);
    if (!leap_has_local_parameters(&model->info.parameters))
        model->info.parameters = leap_layout_of_shared(model->info.n_parameters);
    leap_storage_free_scratch(w);
    leap_status st = require_success(model, w, err);
    if (model->options.failed_early)
        *model->options.failed_early = w->failures[0].site && w->failures[0].site->is_early;
    st = leap_shards_finish(w, st, err);
    if (st == LEAP_OK)
        leap_comm_max_int64(w->group, &model->info.density_message_bytes, 1);
    const leap_digests *digests = &model->info.digests;
    for (int i = 0; st == LEAP_OK && i < digests->count; i++) {
        leap_comm_sum_int64(w->group, (int64_t *)&digests->items[i].as_ints, 1);
        leap_comm_sum_int64(w->group, (int64_t *)&digests->items[i].as_reals, 1);
    }
    return st;
}

leap_status leap_model_create(const leap_module *module, leap_data *data,
                              const leap_model_options *options, leap_model **out, leap_error *err)
{
    leap_model *model = leap_aligned_zeros(1, sizeof *model);
    leap_status st =
        leap_comm_agree(options->group, model ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && model) {
        model->module = module;
        model->options = *options;
        st = prepare(model, data, err);
    }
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
    leap_setup_free(&model->setup);
    free(model);
}

const leap_model_info *leap_model_describe(const leap_model *model)
{
    return &model->info;
}

leap_status leap_model_unconstrain(const leap_model *model, leap_data *initial, double *position,
                                   leap_error *err)
{
    leap_workspace w;
    leap_model_init_workspace(model, &w);
    w.data = initial;
    w.prints = false;
    model->module->ops->unconstrain(model, &w, position);
    leap_status st = require_success(model, &w, err);
    leap_workspace_free(&w);
    return st;
}
