/* Gathers every chain of the run in the first group, lets a handler change them, and sends them
 * back. What the handler decides depends on the chains alone, and not on how ranks and threads
 * divide them. */
#ifndef LEAP_SAMPLE_SYNC_H
#define LEAP_SAMPLE_SYNC_H

#include "adapt/sync_point.h"
#include "job/job.h"

/* Runs on the first group's first shard or, with local parameters, on each of its shards. The
 * chains are in order, and have no spans. A waiting chain goes on if its
 * adaptation.next_sync lies ahead of its iteration. */
typedef leap_status leap_sync_handler(void *context, const leap_chain *chains, int64_t n_chains,
                                      leap_error *err);

/* Collective, and agreed. Every engine is idle (engine/engine.h). */
leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err);

/* Runs in each group that has chains: on its first shard or, with local parameters, on all of them.
 * Only the sync point's chains, their counts and its communicators are set. A waiting chain goes on
 * if its adaptation.next_sync lies ahead of its iteration. */
typedef leap_status leap_group_handler(void *context, leap_sync_point sync, leap_error *err);

/* Collective, and agreed. Every engine is idle (engine/engine.h). */
leap_status leap_sync_groups(const leap_job *job, const leap_sampler_settings *settings,
                             leap_group_handler *handle, void *context, leap_error *err);

#endif
