#include "job/find_nonfinite.h"

#include "job/aux_model.h"

leap_build_options leap_blame_choose_build(const leap_run_options *options)
{
    leap_build_options build = leap_job_choose_build(options, 1, false);
    build.with_initial = false;
    build.checks_terms = true;
    return build;
}

bool leap_blame_statement(const leap_job *job, const double *position, leap_error *why)
{
    const leap_build_options build = leap_blame_choose_build(job->options);
    leap_twin twin;
    const leap_status st = leap_twin_init(&twin, job, &build, why);
    leap_order order = {0};
    /* A term of data alone is checked with the data. */
    const bool is_found = st == LEAP_OK
                              ? leap_twin_evaluate(&twin, position, why) == LEAP_OK &&
                                    leap_evaluator_rejection(twin.evaluator, 0, &order, why)
                              : st == LEAP_BAD_INPUT && twin.module;
    leap_twin_free(&twin);
    return leap_comm_agree_on_first(job->grid.group, is_found ? LEAP_BAD_INPUT : LEAP_OK,
                                    order.steps, LEAP_COUNT(order.steps), why) != LEAP_OK;
}
