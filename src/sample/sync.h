/* Gathers every chain of the run in the first group, lets a handler change them, and sends them
 * back. What the handler decides depends on the chains alone, and not on how ranks and threads
 * divide them. */
#ifndef LEAP_SAMPLE_SYNC_H
#define LEAP_SAMPLE_SYNC_H

#include "job/job.h"

/* Runs on the first group's first shard or, with local parameters, on each of its shards. The
 * chains are in order, and have no spans. A waiting chain goes on if its
 * adaptation.next_sync lies ahead of its iteration. */
typedef leap_status leap_sync_handler(void *context, const leap_chain *chains, int64_t n_chains,
                                      leap_error *err);

/* Collective, and agreed. Every engine is idle (engine/engine.h). */
leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err);

#endif
