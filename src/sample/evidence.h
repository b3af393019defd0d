/* The log marginal likelihood of a run of SMC, with the constants that `~` drops. */
#ifndef LEAP_SAMPLE_EVIDENCE_H
#define LEAP_SAMPLE_EVIDENCE_H

#include "sample/algorithms.h"

/* Local. The build that gives the constants. */
leap_build_options leap_evidence_choose_build(const leap_job_request *request);

/* Collective, and agreed. Refuses a job that could not add the constants at its end. */
leap_status leap_evidence_check(const leap_job *job, leap_error *err);

/* Collective, and agreed, once every chain has finished. */
leap_status leap_evidence_find(leap_job *job, const leap_run_settings *settings,
                               const leap_sampler_settings *kernels, leap_conclusion *conclusion,
                               leap_error *err);

#endif
