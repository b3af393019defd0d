#include "job/aux_model.h"

#include <stdlib.h>

#include "job/gather_draw.h"
#include "job/inputs.h"

leap_status leap_aux_model_check(const leap_job *job, leap_error *err)
{
    if (2.0 * job->needed_bytes > job->host_bytes)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a rank has no memory for a second copy of its rows; use more shards");
    const char *stream = leap_inputs_find_stream(job->request->data);
    return stream ? LEAP_FAIL(err, LEAP_BAD_INPUT, "%s must be an ordinary file", stream) : LEAP_OK;
}

/* Every shard gives the same answer. */
static bool is_same_division(const leap_parameter_layout *a, const leap_parameter_layout *b)
{
    bool is_same = a->n_variables == b->n_variables;
    for (int64_t k = 0; is_same && k < a->n_variables; k++)
        is_same = a->variables[k].first == b->variables[k].first &&
                  a->variables[k].stride == b->variables[k].stride;
    return is_same;
}

static leap_status create_evaluator(leap_aux_model *aux, leap_error *err)
{
    const leap_model_info *info = leap_model_describe(aux->model);
    aux->result = calloc((size_t)info->n_parameters + 1, sizeof(double));
    if (!is_same_division(&info->parameters, &aux->job->info->parameters)) {
        aux->whole = calloc((size_t)info->parameters.n_all, sizeof(double));
        aux->position = calloc((size_t)info->n_parameters + 1, sizeof(double));
        if (!aux->whole || !aux->position)
            return LEAP_OUT_OF_MEMORY(err);
    }
    return aux->result ? leap_evaluator_create(aux->model, 1, 1, NULL, &aux->evaluator, err)
                       : LEAP_OUT_OF_MEMORY(err);
}

leap_status leap_aux_model_init(leap_aux_model *aux, const leap_job *job,
                                const leap_build_options *build, leap_error *err)
{
    *aux = (leap_aux_model){.job = job};
    leap_comm *group = job->grid.group;
    leap_data *data = NULL;
    leap_status st = leap_aux_model_check(job, err);
    if (st == LEAP_OK)
        st = leap_inputs_open_data(job->request, job->program, &data, err);
    leap_build_options together = *build;
    together.ranks = group;
    st = leap_comm_agree(group, st, err);
    if (st == LEAP_OK)
        st = leap_module_create(job->program, NULL, data, &together, &aux->module, err);
    st = leap_comm_agree(group, st, err);
    if (st == LEAP_OK) {
        const leap_model_options shard = {group, job->grid.shard, job->grid.n_shards,
                                          .seed = job->seed};
        st = leap_model_create(aux->module, data, &shard, &aux->model, err);
    } else {
        leap_module_destroy(aux->module);
        aux->module = NULL;
    }
    leap_data_destroy(data);
    return st == LEAP_OK ? leap_comm_agree(group, create_evaluator(aux, err), err) : st;
}

void leap_aux_model_free(leap_aux_model *aux)
{
    leap_evaluator_destroy(aux->evaluator);
    leap_model_destroy(aux->model);
    leap_module_destroy(aux->module);
    free(aux->result);
    free(aux->whole);
    free(aux->position);
}

leap_status leap_aux_model_evaluate(leap_aux_model *aux, const double *position, leap_error *err)
{
    if (aux->whole) {
        const leap_model_info *info = leap_model_describe(aux->model);
        leap_gather_parameters(aux->job, position, aux->whole);
        for (int64_t i = 0; i < info->n_parameters; i++)
            aux->position[i] = aux->whole[leap_program_index(&info->parameters, i)];
        position = aux->position;
    }
    return leap_evaluator_gradient(aux->evaluator, &position, &aux->result, err);
}
