#include "job/find_nonfinite.h"

#include "job/aux_model.h"

leap_build_options leap_nonfinite_choose_build(const leap_job_request *request)
{
    leap_build_options build = leap_job_choose_build(request, 1, 1, false);
    build.with_initial = false;
    build.checks_terms = true;
    return build;
}

bool leap_find_nonfinite(const leap_job *job, const double *position, leap_error *why)
{
    if (job->request->callback) /* which has no statements */
        return false;
    leap_build_options build = leap_nonfinite_choose_build(job->request);
    build.min_local_parameters = leap_has_local_parameters(&job->info->parameters);
    leap_aux_model aux;
    const leap_status st = leap_aux_model_init(&aux, job, &build, why);
    leap_order order = {0};
    /* A term of data alone is checked with the data. */
    const bool is_found = st == LEAP_OK
                              ? leap_aux_model_evaluate(&aux, position, why) == LEAP_OK &&
                                    leap_evaluator_rejection(aux.evaluator, 0, &order, why)
                              : st == LEAP_BAD_INPUT && aux.module;
    leap_aux_model_free(&aux);
    return leap_comm_agree_on_first(job->grid.group, is_found ? LEAP_BAD_INPUT : LEAP_OK,
                                    order.steps, LEAP_COUNT(order.steps), why) != LEAP_OK;
}
