/* Decides what becomes of a run's output: whether the run is new, continues or has finished. */
#ifndef LEAP_RECORD_RESUME_H
#define LEAP_RECORD_RESUME_H

#include "record/record.h"

/* Collective, and agreed, before the job is set up. Claims the output and fills the record's past.
 * A seed of LEAP_AUTO becomes that of the run being continued. */
leap_status leap_resume_begin(leap_record *record, leap_comm *world, int64_t *seed,
                              leap_error *err);

/* Collective, and agreed. Completes the record's identity, and compares it with that of the run
 * being continued. */
leap_status leap_resume_check_job(leap_record *record, const leap_job *job, leap_error *err);

#endif
