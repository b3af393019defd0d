#include "model/callback.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "jit/program_impl.h"
#include "lang/lang.h"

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

leap_status leap_program_create_callback(const leap_callback *callback, leap_program **out,
                                         leap_error *err)
{
    *out = NULL;
    char *text = NULL;
    size_t n_bytes = 0;
    FILE *stream = open_memstream(&text, &n_bytes);
    if (stream)
        print_declarations(callback, stream);
    const leap_status st = stream && fclose(stream) == 0
                               ? leap_program_create_from_text(LEAP_CALLBACK_NAME, text, out, err)
                               : LEAP_OUT_OF_MEMORY(err);
    free(text);
    if (*out)
        (*out)->callback = callback;
    return st;
}

const leap_callback *leap_callback_of(const leap_model *model)
{
    return model->module->program->callback;
}

static int64_t count_values(const leap_data_request *parameter)
{
    const leap_shape shape = leap_shape_of(parameter->rank, parameter->dims);
    return leap_shape_count(&shape);
}

/* The code's data are only a pointer to its module. */
static const leap_module *module_of(const void *data)
{
    return *(const leap_module *const *)data;
}

static void prepare(leap_context *context, void *data)
{
    /* The context begins the workspace, and that the model. */
    const leap_module *module = *(const leap_module **)data = ((leap_model *)context)->module;
    const leap_callback *callback = module->program->callback;
    int64_t n_values = 0;
    for (int i = 0; i < callback->n_parameters; i++) {
        const leap_data_request *p = &callback->parameters[i];
        if (!module->is_dropped[i] && !context->host->declare(context, p->name, LEAP_ROLE_PARAMETER,
                                                              false, -1, p->rank, p->dims))
            return;
        n_values += count_values(p);
    }
    context->host->declare(context, "position", LEAP_ROLE_POSITION, false, -1, 1, &n_values);
}

static void write_draw(leap_context *context, const void *data, const double *position,
                       double *values)
{
    const leap_module *module = module_of(data);
    const leap_callback *callback = module->program->callback;
    for (int i = 0, n_written = 0; i < callback->n_parameters; i++) {
        const int64_t count = count_values(&callback->parameters[i]);
        if (!module->is_dropped[i])
            memcpy(values + context->offsets[n_written++], position,
                   (size_t)count * sizeof *values);
        position += count;
    }
}

static void take_initial(leap_context *context, const void *data, const double *old,
                         double *position)
{
    (void)old;
    leap_workspace *w = (leap_workspace *)context;
    const leap_callback *callback = module_of(data)->program->callback;
    for (int i = 0; w->status == LEAP_OK && i < callback->n_parameters; i++) {
        const leap_data_request *p = &callback->parameters[i];
        if (leap_data_has(w->data, p->name))
            w->status =
                leap_data_read(w->data, p, 0, 0, p->rank > 0 ? p->dims[0] : 1, position, &w->err);
        position += count_values(p);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): leap_compiled fixes the type */
static void count_no_rows(const void *data, int64_t *rows)
{
    (void)data;
    (void)rows;
}

static void visit_no_arrays(const void *data, void (*visit)(void *, size_t, int64_t), void *context)
{
    (void)data;
    (void)visit;
    (void)context;
}

static const leap_device_code no_kernels = {.visit_arrays = visit_no_arrays};
static const leap_compiled stand_in = {
    .batch_width = 1,
    .data_bytes = sizeof(const leap_module *),
    .prepare = prepare,
    .count_rows = count_no_rows,
    .write = write_draw,
    .unconstrain = take_initial,
    .device = &no_kernels,
};

leap_status leap_callback_load(leap_module *module, const leap_plan *plan, leap_error *err)
{
    const leap_callback *callback = module->program->callback;
    module->compiled = &stand_in;
    /* The caller's own loop is what the shards divide. */
    module->info = (leap_module_info){.n_row_loops = 1, .batch_width = 1, .simd = "callback"};
    module->is_dropped = calloc((size_t)callback->n_parameters, sizeof(bool));
    for (int i = 0; module->is_dropped && i < callback->n_parameters; i++)
        module->is_dropped[i] = leap_plan_drops(plan, callback->parameters[i].name);
    return module->is_dropped ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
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

leap_status leap_callback_evaluate(const leap_model *model, int n_chains,
                                   const double *const *positions, double *const *results,
                                   double *room, leap_error *err)
{
    const int64_t n = model->info.n_parameters;
    leap_density_batch batch = {
        .positions = room, .position_stride = n, .results = room + n_chains * n};
    for (int c = 0; c < n_chains; c++)
        if (positions[c])
            memcpy(room + batch.n_points++ * n, positions[c], (size_t)n * sizeof *room);
    memset(batch.results, 0, (size_t)(batch.n_points * (n + 1)) * sizeof *room);
    const int returned = batch.n_points > 0 ? leap_callback_call(model, batch) : 0;
    if (returned != 0)
        return leap_callback_fail(model, returned, err);
    for (int c = 0, point = 0; c < n_chains; c++)
        if (positions[c])
            memcpy(results[c], batch.results + point++ * (n + 1), (size_t)(n + 1) * sizeof *room);
    return LEAP_OK;
}
