/* Lets one rank see and change every chain of the run, while they all wait. What it decides depends
 * on the chains alone, and not on how ranks and threads divide them. */
#ifndef LEAP_SAMPLE_SYNC_H
#define LEAP_SAMPLE_SYNC_H

#include "job/job.h"

/* Runs on rank 0. The chains are in order, and have no spans. One goes on once its
 * adaptation.next_meeting lies ahead of its iteration. */
typedef leap_status leap_sync_handler(void *context, const leap_chain *chains, int64_t n_chains,
                                      leap_error *err);

/* Collective, and agreed. Every engine has settled. */
leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *work, void *context, leap_error *err);

#endif
