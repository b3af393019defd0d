/* Carries what an earlier run's warm-up learnt from its trace to new chains. Chain c takes that of
 * the old chain c modulo their number. Each rank holds only its own part of its own chains. Both
 * calls are collective, and agreed. */
#ifndef LEAP_RECORD_WARM_START_H
#define LEAP_RECORD_WARM_START_H

#include "job/job.h"

/* Reads and checks the trace of --warm-start, into the job. *has_metric is false if that is for a
 * transform which this job's local parameters do not allow. */
leap_status leap_warm_start_read(leap_job *job, const char *path, bool has_warmup, bool *has_metric,
                                 leap_error *err);
/* Gives the engine's new chains its metrics, step sizes and transform. */
leap_status leap_warm_start_seed(const leap_job *job, bool keeps_step_size, bool may_split,
                                 leap_error *err);

#endif
