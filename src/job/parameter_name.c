#include "job/parameter_name.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static void name_element(const leap_output *output, int64_t element, leap_parameter_name *name)
{
    const leap_shape shape = leap_shape_of(output->rank, output->dims);
    snprintf(name->text, sizeof name->text, "%s%s", output->name,
             output->is_sharded ? "" : leap_shape_element(&shape, element).text);
}

/* Names the element that changed most in the first parameter that changed. A later parameter may
 * change too, through its bounds. Returns that parameter's number, or -1. */
static int64_t name_first_moved(const leap_model_info *info, const double *before,
                                const double *after, leap_parameter_name *name)
{
    for (const leap_output *output = info->outputs; output < info->outputs + info->n_outputs;
         output++) {
        int64_t element = -1;
        double most = 0.0;
        for (int64_t i = 0; output->role == LEAP_ROLE_PARAMETER && i < output->count; i++) {
            const double change = fabs(after[output->offset + i] - before[output->offset + i]);
            element = change > most ? i : element;
            most = fmax(most, change);
        }
        if (element >= 0) {
            name_element(output, element, name);
            return output - info->outputs;
        }
    }
    return -1;
}

leap_parameter_name leap_parameter_name_find(const leap_job *job, int64_t index)
{
    const leap_model_info *info = job->info;
    leap_parameter_name name;
    snprintf(name.text, sizeof name.text, "unconstrained parameter %" PRId64, index + 1);
    double *position = calloc((size_t)(info->n_parameters + 2 * info->n_values), sizeof(double));
    leap_error err = {{0}};
    if (leap_comm_agree(job->grid.group, position ? LEAP_OK : LEAP_FAILED, &err) == LEAP_OK &&
        position) {
        double *values = position + info->n_parameters;
        /* Every transform is defined at this point, and none is saturated. The parameters are
         * written before anything can fail. */
        for (int64_t i = 0; i < info->n_parameters; i++)
            position[i] = 0.25;
        for (int k = 0; k < 2; k++) {
            bool is_rejected = false;
            leap_draw_writer_write(leap_engine_writer(job->engine), position, 0, 0,
                                   values + k * info->n_values, &is_rejected, &err);
            for (int64_t i = 0; i < info->n_parameters; i++)
                position[i] += leap_program_index(&info->parameters, i) == index ? 0.25 : 0.0;
        }
        /* Only some shards may see the change. */
        const int64_t moved = name_first_moved(info, values, values + info->n_values, &name);
        leap_error_set(&err, "%s", name.text);
        if (leap_comm_agree_on_first(job->grid.group, moved < 0 ? LEAP_OK : LEAP_FAILED, &moved, 1,
                                     &err) != LEAP_OK)
            snprintf(name.text, sizeof name.text, "%.*s", (int)sizeof name.text - 1, err.message);
    }
    free(position);
    return name;
}
