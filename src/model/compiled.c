#include "model/compiled.h"

#include <string.h>

#include "base/minmax.h"
#include "model/model_impl.h"
#include "runtime/storage.h"

static leap_status load(leap_module *module, const leap_data *data, leap_error *err)
{
    const leap_code *code = &module->code;
    const leap_status st =
        leap_code_load(module->program, data, &module->options, &module->code, err);
    if (st != LEAP_OK)
        return st;
    const leap_compiled *compiled = code->compiled;
    module->info = (leap_module_info){
        .was_cached = code->was_cached,
        .n_row_loops = code->is_generate_only
                           ? compiled->writes_together
                           : (int)leap_max(compiled->n_row_loops, compiled->is_divided),
        .draws_on_gpu = compiled->device && compiled->device->draws,
        .batch_width = compiled->batch_width,
        .simd = code->isa->name,
    };
    return LEAP_OK;
}

bool leap_module_repeats_work(const leap_module *module, leap_error *why)
{
    const char *loop = module->code.repeated_loop;
    if (loop)
        leap_error_set(why, "every shard repeats the loop at %s", loop);
    return loop != NULL;
}

/* Zeroed memory that lasts as long as the model. */
static void *allocate(leap_model *model, size_t n_bytes)
{
    void *memory =
        leap_storage_allocate(&model->workspace.context, (int64_t)(n_bytes / sizeof(double)) + 1);
    return memory ? memset(memory, 0, n_bytes) : NULL;
}

static void prepare(leap_model *model)
{
    const leap_compiled *compiled = model->module->code.compiled;
    leap_workspace *w = &model->workspace;
    leap_compiled_model *m = &model->compiled;
    *m = (leap_compiled_model){
        &model->module->code, &w->context, allocate(model, compiled->data_bytes),
        allocate(model, 2 * (size_t)compiled->n_row_loops * sizeof(int64_t))};
    if (w->status == LEAP_OK)
        compiled->prepare(&w->context, m->data);
    if (w->status != LEAP_OK || w->failures[0].site)
        return;
    compiled->count_rows(m->data, m->rows);
    for (ptrdiff_t i = 0; i < compiled->n_row_loops; i++)
        model->info.n_rows += m->rows[2 * i];
    /* Each shard keeps its part of a local parameter's draws, even if the trace leaves them out. */
    model->info.writes_together =
        compiled->writes_together || leap_has_local_parameters(&model->info.parameters);
    model->info.writes_rows_apart = compiled->writes_rows_apart;
}

/* The generated code takes the program's whole vector, in which other shards' values count as 0. */
static void unconstrain(const leap_model *model, leap_workspace *w, double *position)
{
    const leap_compiled *compiled = model->module->code.compiled;
    const leap_parameter_layout *layout = &model->info.parameters;
    if (!compiled->unconstrain) {
        w->status =
            LEAP_FAIL(&w->err, LEAP_FAILED, "the program was not built to take initial values");
        return;
    }
    double *whole = leap_storage_allocate(&w->context, layout->n_all);
    if (!whole)
        return;
    memset(whole, 0, (size_t)layout->n_all * sizeof *whole);
    for (int64_t i = 0; i < model->info.n_parameters; i++)
        whole[leap_program_index(layout, i)] = position[i];
    compiled->unconstrain(&w->context, model->compiled.data, whole, whole);
    for (int64_t i = 0; i < model->info.n_parameters; i++)
        position[i] = whole[leap_program_index(layout, i)];
}

static void write_draw(const leap_model *model, leap_workspace *w, const double *position,
                       double *values)
{
    model->module->code.compiled->write(&w->context, model->compiled.data, position, values);
}

const leap_model_ops leap_compiled_ops = {
    .load = load,
    .prepare = prepare,
    .unconstrain = unconstrain,
    .write = write_draw,
    .evaluator = &leap_compiled_evaluator_ops,
};

const leap_compiled_model *leap_compiled_model_of(const leap_model *model)
{
    return &model->compiled;
}
