/* What a sampling run decides at its sync points: in warm-up how to go on, and later whether to. */
#ifndef LEAP_SAMPLE_ON_SYNC_H
#define LEAP_SAMPLE_ON_SYNC_H

#include "sample/loop.h"

/* Collective, and agreed. For when every chain waits, and their draws have been committed. If it
 * sets the run's has_reached_ess, the chains go on waiting. */
leap_status leap_sample_on_sync(leap_sampling_run *s, leap_error *err);

/* Local. Shows the algorithm's stage, if it has stages. first is as for its describe_stage. */
void leap_sample_show_stage(leap_sampling_run *s, const leap_chain_state *first);

#endif
