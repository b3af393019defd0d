/* Finds the statement behind a log density that is not finite. */
#ifndef LEAP_JOB_FIND_NONFINITE_H
#define LEAP_JOB_FIND_NONFINITE_H

#include "job/job.h"

/* Collective over the group. True if a statement adds a term that is not finite at position; why
 * then names the first. The job's own code cannot tell, so this builds and runs a slower version,
 * on a second copy of the data. */
bool leap_find_nonfinite(const leap_job *job, const double *position, leap_error *why);

/* The build that it uses, so that `compile` can make the same. */
leap_build_options leap_nonfinite_choose_build(const leap_job_request *request);

#endif
