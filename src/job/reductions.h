/* Checks that a job which generates from a fit's draws is on that fit's scale: that each reduction
 * of the data, such as a mean, was taken from the fit or is of the fit's own rows. Local. */
#ifndef LEAP_JOB_REDUCTIONS_H
#define LEAP_JOB_REDUCTIONS_H

#include "job/job.h"

/* Refuses a job that has reduced other rows in their place, or says which values it took. */
leap_status leap_job_check_reductions(const leap_job *job, const leap_fit_inputs *fit,
                                      leap_error *err);

#endif
