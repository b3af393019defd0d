#include "model/draw_writer.h"

#include <math.h>
#include <stdlib.h>

#include "model/model_impl.h"
#include "runtime/shards.h"
#include "runtime/storage.h"

struct leap_draw_writer {
    leap_workspace workspace;
    const leap_model *model;
    leap_draw_delegate *delegate; /* or NULL */
    void *delegate_owner;
};

leap_status leap_draw_writer_create(const leap_model *model, leap_draw_writer **out,
                                    leap_error *err)
{
    leap_draw_writer *writer = *out = leap_aligned_zeros(1, sizeof *writer);
    if (!writer)
        return LEAP_OUT_OF_MEMORY(err);
    writer->model = model;
    leap_model_init_workspace(model, &writer->workspace);
    writer->workspace.context.offsets = model->offsets;
    writer->workspace.purpose = LEAP_RANDOM_GENERATED;
    return LEAP_OK;
}

void leap_draw_writer_destroy(leap_draw_writer *writer)
{
    if (writer)
        leap_workspace_free(&writer->workspace);
    free(writer);
}

void leap_draw_writer_delegate(leap_draw_writer *writer, leap_draw_delegate *write, void *owner)
{
    writer->delegate = write;
    writer->delegate_owner = owner;
}

/* A rejection gives LEAP_BAD_INPUT, so that the shards can agree on it as on any failure. */
static leap_status write_values(leap_draw_writer *writer, const double *position, int64_t chain,
                                int64_t iteration, leap_share rows, double *values, leap_error *err)
{
    const leap_ast *ast = writer->model->module->code.ast;
    leap_workspace *w = &writer->workspace;
    leap_workspace_reset(w);
    w->chain = (uint64_t)chain;
    w->iteration = (uint64_t)iteration;
    w->context.first_row = rows.first;
    w->context.end_row = rows.first + rows.count;
    if (writer->delegate)
        writer->delegate(writer->delegate_owner, &w->context, position, values);
    else
        writer->model->module->ops->write(writer->model, w, position, values);
    return leap_workspace_outcome(w, ast, err);
}

leap_status leap_draw_writer_write_rows(leap_draw_writer *writer, const double *position,
                                        int64_t chain, int64_t iteration, leap_share rows,
                                        double *values, bool *is_rejected, leap_error *err)
{
    const leap_status st = write_values(writer, position, chain, iteration, rows, values, err);
    *is_rejected = st == LEAP_BAD_INPUT;
    return *is_rejected ? LEAP_OK : st;
}

/* A block's variables are written after its last check, but a shard may not have seen the failure.
 */
static void erase_unfinished(const leap_draw_writer *writer, double *values)
{
    const leap_model_info *info = &writer->model->info;
    int64_t n_finished = writer->workspace.context.n_outputs;
    if (info->writes_together && writer->workspace.context.n_shards > 1)
        leap_comm_min_int64(writer->workspace.group, &n_finished, 1);
    for (const leap_output *o = info->outputs + n_finished; o < info->outputs + info->n_outputs;
         o++)
        for (int64_t i = 0; i < o->count; i++)
            values[o->offset + i] = NAN;
}

leap_status leap_draw_writer_write(leap_draw_writer *writer, const double *position, int64_t chain,
                                   int64_t iteration, double *values, bool *is_rejected,
                                   leap_error *err)
{
    const leap_model_info *info = &writer->model->info;
    for (int64_t i = 0; i < info->n_values; i++)
        values[i] = NAN;
    const leap_share all = {0, INT64_MAX};
    leap_status st = write_values(writer, position, chain, iteration, all, values, err);
    if (info->writes_together)
        st = leap_shards_finish(&writer->workspace, st, err);
    *is_rejected = st == LEAP_BAD_INPUT;
    if (st != LEAP_OK)
        erase_unfinished(writer, values);
    return *is_rejected ? LEAP_OK : st;
}
