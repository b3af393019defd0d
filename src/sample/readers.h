/* The ranks of a run that read its trace back, to judge the draws. */
#ifndef LEAP_SAMPLE_READERS_H
#define LEAP_SAMPLE_READERS_H

#include "job/job.h"

/* Collective over `groups`, which divide the chains. That is NULL on a rank that reads them all. */
typedef leap_status leap_reading(const leap_job *job, leap_comm *groups, const void *context,
                                 leap_error *err);

/* Collective, and agreed. Calls `read` on the first n_shards shards of the first chain group or,
 * if there are many groups, of each that has chains. */
leap_status leap_readers_run(const leap_job *job, int n_shards, leap_reading *read,
                             const void *context, leap_error *err);

#endif
