#include "model/callback.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "jit/dropped.h"
#include "model/model_impl.h"
#include "runtime/storage.h"

static void print_declarations(const leap_callback *callback, FILE *stream)
{
    fputs("// A callback gave the log density.\nparameters {\n", stream);
    for (int i = 0; i < callback->n_parameters; i++) {
        const leap_data_request *p = &callback->parameters[i];
        fputs("  ", stream);
        for (int d = 0; d < p->rank; d++)
            fprintf(stream, "%s%" PRId64, d == 0 ? "array[" : ", ", p->dims[d]);
        fprintf(stream, "%sreal %s;\n", p->rank > 0 ? "] " : "", p->name);
    }
    fputs("}\n", stream);
}

leap_status leap_callback_declare(const leap_callback *callback, leap_program **out,
                                  leap_error *err)
{
    *out = NULL;
    char *text = NULL;
    size_t n_bytes = 0;
    FILE *stream = open_memstream(&text, &n_bytes);
    if (stream)
        print_declarations(callback, stream);
    const leap_status st = stream && fclose(stream) == 0
                               ? leap_program_create(LEAP_CALLBACK_NAME, text, out, err)
                               : LEAP_OUT_OF_MEMORY(err);
    free(text);
    return st;
}

const leap_callback *leap_callback_of(const leap_model *model)
{
    return model->module->callback;
}

int leap_callback_call(const leap_model *model, leap_density_batch batch)
{
    const leap_callback *callback = leap_callback_of(model);
    batch.n_parameters = model->info.n_parameters;
    batch.shard = model->options.shard;
    batch.n_shards = model->options.n_shards;
    return callback->density(callback->context, &batch);
}

leap_status leap_callback_fail(const leap_model *model, int code, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "the density returned %d on shard %d", code,
                     model->options.shard);
}

static leap_status load(leap_module *module, const leap_data *data, leap_error *err)
{
    (void)data, (void)err;
    /* The caller's own loop is what the shards divide. */
    module->info = (leap_module_info){.n_row_loops = 1, .batch_width = 1, .simd = "callback"};
    return LEAP_OK;
}

static void prepare(leap_model *model)
{
    const leap_callback *callback = leap_callback_of(model);
    for (int i = 0; i < callback->n_parameters; i++) {
        const leap_data_request *p = &callback->parameters[i];
        if (!leap_build_drops(&model->module->options, p->name) &&
            !leap_setup_declare(&model->workspace.context, p->name, LEAP_ROLE_PARAMETER, false, -1,
                                p->rank, p->dims))
            return;
        model->info.n_parameters += leap_shape_count_of(p->rank, p->dims);
    }
}

static void unconstrain(const leap_model *model, leap_workspace *w, double *position)
{
    const leap_callback *callback = leap_callback_of(model);
    for (int i = 0; w->status == LEAP_OK && i < callback->n_parameters; i++) {
        const leap_data_request *p = &callback->parameters[i];
        if (leap_data_has(w->data, p->name))
            w->status =
                leap_data_read(w->data, p, 0, 0, p->rank > 0 ? p->dims[0] : 1, position, &w->err);
        position += leap_shape_count_of(p->rank, p->dims);
    }
}

/* The outputs are the parameters that are not dropped, in their order and with their very names. */
static void write_draw(const leap_model *model, leap_workspace *w, const double *position,
                       double *values)
{
    (void)w;
    const leap_data_request *p = leap_callback_of(model)->parameters;
    for (int i = 0; i < model->info.n_outputs; i++) {
        const leap_output *output = &model->info.outputs[i];
        for (; p->name != output->name; p++)
            position += leap_shape_count_of(p->rank, p->dims);
        memcpy(values + output->offset, position, (size_t)output->count * sizeof *values);
    }
}

typedef struct {
    const leap_model *model;
    int n_chains;
    /* The density takes the positions of the chains that ask, and then their results, packed. */
    alignas(LEAP_ALIGNMENT) double buffer[];
} evaluator;

static void *create_evaluator(const leap_model *model, int n_chains, int n_threads,
                              leap_solver_budget *budget)
{
    (void)n_threads, (void)budget;
    const size_t n_words = (size_t)n_chains * (size_t)(2 * model->info.n_parameters + 1);
    evaluator *e = leap_aligned_zeros(sizeof *e / sizeof(double) + n_words, sizeof(double));
    if (e)
        *e = (evaluator){.model = model, .n_chains = n_chains};
    return e;
}

static leap_status gradient(void *self, const double *const *positions, double *const *results,
                            leap_error *err)
{
    evaluator *e = self;
    const int64_t n = e->model->info.n_parameters;
    leap_density_batch batch = {
        .positions = e->buffer, .position_stride = n, .results = e->buffer + e->n_chains * n};
    for (int c = 0; c < e->n_chains; c++)
        if (positions[c])
            memcpy(e->buffer + batch.n_points++ * n, positions[c], (size_t)n * sizeof(double));
    memset(batch.results, 0, (size_t)(batch.n_points * (n + 1)) * sizeof(double));
    const int returned = batch.n_points > 0 ? leap_callback_call(e->model, batch) : 0;
    if (returned != 0)
        return leap_callback_fail(e->model, returned, err);
    for (int c = 0, point = 0; c < e->n_chains; c++)
        if (positions[c])
            memcpy(results[c], batch.results + point++ * (n + 1), (size_t)(n + 1) * sizeof(double));
    return LEAP_OK;
}

static const leap_evaluator_ops evaluator_ops = {
    .create = create_evaluator,
    .destroy = free,
    .gradient = gradient,
};

const leap_model_ops leap_callback_ops = {
    .load = load,
    .prepare = prepare,
    .unconstrain = unconstrain,
    .write = write_draw,
    .evaluator = &evaluator_ops,
};
