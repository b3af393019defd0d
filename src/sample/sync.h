/* Lends every group's chains to a handler, which changes them in place. */
#ifndef LEAP_SAMPLE_SYNC_H
#define LEAP_SAMPLE_SYNC_H

#include "adapt/sync_point.h"
#include "job/job.h"

/* Runs in each group that has chains: on its first shard, which may ask for probes (job/probes.h),
 * or with local parameters on all of them. Only the sync point's chains, their counts and its
 * communicators are set. A waiting chain goes on if its adaptation.next_sync lies ahead of its
 * iteration. */
typedef leap_status leap_sync_handler(void *context, leap_sync_point sync, leap_error *err);

/* Collective, and agreed. Every engine is idle (engine/engine.h). */
leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err);

#endif
