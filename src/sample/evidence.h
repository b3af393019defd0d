/* The log marginal likelihood of a run of SMC, with the constants that `~` drops. */
#ifndef LEAP_SAMPLE_EVIDENCE_H
#define LEAP_SAMPLE_EVIDENCE_H

#include "io/trace/trace.h"
#include "job/job.h"

enum { LEAP_EVIDENCE_ATTRIBUTES = 10 };

/* On rank 0. Starts zeroed. */
typedef struct {
    int64_t n_populations, n_stages;
    double *by_population;
    double estimate, error;
    double constants;                                              /* which the estimates include */
    int64_t n_modes, n_modes_left_out, n_modes_lost, n_rare_modes; /* as the trace names them */
    leap_error doubt; /* why they are all NaN, or else empty */
} leap_evidence;

/* Local. The build that gives the constants. */
leap_build_options leap_evidence_choose_build(const leap_job_request *request);

/* Collective, and agreed. Refuses a job that could not add the constants at its end. */
leap_status leap_evidence_check(const leap_job *job, leap_error *err);

/* Collective, and agreed, once every chain has finished. */
leap_status leap_evidence_find(leap_evidence *evidence, const leap_job *job, int64_t n_populations,
                               const leap_sampler_settings *settings, leap_error *err);
void leap_evidence_free(leap_evidence *evidence);

/* Local, on rank 0. The attributes point into the evidence. */
void leap_evidence_describe(const leap_evidence *evidence, leap_trace_attribute *attributes);
void leap_evidence_print(const leap_evidence *evidence);

#endif
