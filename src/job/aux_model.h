/* The auxiliary model: a second build of a job's program, on the CPU and with its own copy of the
 * data, to answer a question that the job's build cannot. A caller's density has none, since it
 * may run only on a GPU. */
#ifndef LEAP_JOB_AUX_MODEL_H
#define LEAP_JOB_AUX_MODEL_H

#include "job/job.h"
#include "model/evaluator.h"

typedef struct {
    const leap_job *job;
    leap_module *module;
    leap_model *model;
    leap_evaluator *evaluator;
    double *result; /* this shard's part of the last log density, and then of its gradient */
    double *whole;  /* room for all the parameters, if this build divides them in another way */
    double *position;
} leap_aux_model;

/* Local. Says why the job can have no auxiliary model, if so. */
leap_status leap_aux_model_check(const leap_job *job, leap_error *err);

/* Collective over the group, and agreed there. The build is for one chain. If the module exists
 * after a failure, the program refused its data. The caller frees aux, after a failure too. */
leap_status leap_aux_model_init(leap_aux_model *aux, const leap_job *job,
                                const leap_build_options *build, leap_error *err);
void leap_aux_model_free(leap_aux_model *aux);

/* Collective over the group, but not agreed. The position is laid out as the job's are. */
leap_status leap_aux_model_evaluate(leap_aux_model *aux, const double *position, leap_error *err);

#endif
