/* Finds each chain a point to start from. */
#ifndef LEAP_JOB_START_H
#define LEAP_JOB_START_H

#include "job/job.h"

/* Collective, and agreed. Fills the job's positions and results with points where the log density
 * and gradient are finite. *n_gradients counts the tries of this group's chains. */
leap_status leap_start_find(leap_job *job, int64_t *n_gradients, leap_error *err);

#endif
