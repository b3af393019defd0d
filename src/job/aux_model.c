#include "job/aux_model.h"

#include <stdlib.h>

#include "job/inputs.h"

leap_status leap_twin_check(const leap_job *job, leap_error *err)
{
    if (!job->has_room_for_copy)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a rank has no memory for a second copy of its rows; use more shards");
    const leap_paths *files = &job->options->data;
    for (int i = 0; i < files->count; i++) {
        if (leap_data_is_stream(files->paths[i]))
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be an ordinary file", files->paths[i]);
    }
    return LEAP_OK;
}

leap_status leap_twin_init(leap_twin *twin, const leap_job *job, const leap_build_options *build,
                           leap_error *err)
{
    *twin = (leap_twin){.result = calloc((size_t)job->info->n_parameters + 1, sizeof(double))};
    leap_comm *group = job->grid.group;
    leap_data *data = NULL;
    leap_status st = twin->result ? leap_twin_check(job, err) : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = leap_inputs_open(job->options, job->program, &data, err);
    if (st == LEAP_OK)
        st = leap_module_create(job->program, data, build, &twin->module, err);
    st = leap_comm_agree(group, st, err);
    if (st == LEAP_OK) {
        const leap_model_options shard = {group, job->grid.shard, job->grid.n_shards,
                                          .seed = job->seed};
        st = leap_model_create(twin->module, data, &shard, &twin->model, err);
    } else {
        leap_module_destroy(twin->module);
        twin->module = NULL;
    }
    leap_data_destroy(data);
    if (st == LEAP_OK)
        st = leap_comm_agree(group, leap_evaluator_create(twin->model, 1, 1, &twin->evaluator, err),
                             err);
    return st;
}

void leap_twin_free(leap_twin *twin)
{
    leap_evaluator_destroy(twin->evaluator);
    leap_model_destroy(twin->model);
    leap_module_destroy(twin->module);
    free(twin->result);
}

leap_status leap_twin_evaluate(leap_twin *twin, const double *position, leap_error *err)
{
    return leap_evaluator_gradient(twin->evaluator, &position, &twin->result, err);
}
