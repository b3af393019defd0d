/* What the meetings of a sampling run decide: in warm-up how to go on, and later whether to. */
#ifndef LEAP_SAMPLE_ON_SYNC_H
#define LEAP_SAMPLE_ON_SYNC_H

#include "record/record.h"
#include "sample/options.h"

/* Collective, and agreed. For when every chain waits, and their draws have been committed. If it
 * sets *has_enough, the chains still wait. On rank 0, SMC says how far it has come. */
leap_status leap_sample_on_sync(const leap_sampler_options *options, const leap_record *record,
                                const leap_job *job, bool *has_enough, leap_tempering *tempering,
                                leap_error *err);

#endif
