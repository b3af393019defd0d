#include "job/gather_draw.h"

#include "base/shape.h"

#include <string.h>

leap_status leap_gathered_draw_init(leap_gathered_draw *draw, leap_job *job, leap_error *err)
{
    *draw = (leap_gathered_draw){.info = *job->info};
    draw->outputs = LEAP_ZEROS(&job->memory, leap_output, job->info->n_outputs);
    draw->info.outputs = draw->outputs;
    draw->info.n_values = 0;
    for (int i = 0; draw->outputs && i < job->info->n_outputs; i++) {
        leap_output *output = &draw->outputs[i];
        *output = job->info->outputs[i];
        output->is_sharded = false;
        output->offset = draw->info.n_values;
        output->count = leap_shape_count_of(output->rank, output->dims);
        draw->info.n_values += output->count;
    }
    draw->values = LEAP_ZEROS(&job->memory, double, draw->info.n_values);
    draw->own_values = LEAP_ZEROS(&job->memory, double, job->info->n_values);
    return leap_allocations_status(&job->memory, err);
}

static void place_slab(const leap_output *own, const double *slab, double *whole)
{
    const int64_t n_inner =
        leap_shape_count_of(own->rank - own->axis - 1, own->dims + own->axis + 1);
    for (int64_t outer = 0; outer < leap_shape_count_of(own->axis, own->dims); outer++)
        memcpy(whole + (outer * own->dims[own->axis] + own->first) * n_inner,
               slab + outer * own->n_own * n_inner,
               (size_t)(own->n_own * n_inner) * sizeof(double));
}

leap_status leap_gathered_draw_write(leap_gathered_draw *draw, const leap_job *job,
                                     const double *position, int64_t iteration, bool *is_rejected,
                                     leap_error *err)
{
    const bool is_first = job->grid.shard == 0;
    if (!is_first && !job->info->writes_together)
        return LEAP_OK;
    leap_status st = leap_draw_writer_write(leap_engine_writer(job->engine), position, 0, iteration,
                                            draw->own_values, is_rejected, err);
    memset(draw->values, 0, (size_t)draw->info.n_values * sizeof(double));
    for (int i = 0; i < job->info->n_outputs; i++) {
        const leap_output *own = &job->info->outputs[i];
        double *whole = draw->values + draw->outputs[i].offset;
        if (own->is_sharded) {
            place_slab(own, draw->own_values + own->offset, whole);
            leap_comm_sum(job->grid.group, whole, (size_t)draw->outputs[i].count);
        } else {
            memcpy(whole, draw->own_values + own->offset, (size_t)own->count * sizeof(double));
        }
    }
    return st;
}

void leap_gather_parameters(const leap_job *job, const double *own, double *all)
{
    const leap_parameter_layout *layout = &job->info->parameters;
    const bool is_spread = leap_has_local_parameters(layout);
    memset(all, 0, (size_t)layout->n_all * sizeof *all);
    for (int64_t i = is_spread && job->grid.shard > 0 ? layout->n_shared : 0;
         i < job->info->n_parameters; i++)
        all[leap_program_index(layout, i)] = own[i];
    if (is_spread)
        leap_comm_sum(job->grid.group, all, (size_t)layout->n_all);
}
