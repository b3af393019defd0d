/* Keeps a narrowed program on the scale of the fit whose draws it takes
 * (compiler/provenance/reductions.h). Local. */
#ifndef LEAP_JOB_REDUCTIONS_H
#define LEAP_JOB_REDUCTIONS_H

#include "job/fit_inputs.h"
#include "job/job.h"

/* Has the program read what the fit stored. The fit must outlive it. */
leap_status leap_reductions_follow(leap_program *program, const leap_fit_inputs *fit,
                                   leap_error *err);
/* Adds those values to the data. */
leap_status leap_reductions_give(const leap_program *program, leap_data *data, leap_error *err);
/* Refuses a job that has reduced other rows than the fit's in their place, or says what it kept. */
leap_status leap_reductions_check(const leap_job *job, const leap_fit_inputs *fit, leap_error *err);

#endif
