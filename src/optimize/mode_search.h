/* Looks for all the posterior's modes before SMC begins, by L-BFGS from many starts. Tempering
 * finds a mode by its volume, and an optimiser by its basin, which is often far larger.
 *
 * Each chain takes its own starts in turn. Meanwhile the engine's chains wait for their first sync
 * point, and their particles' records hold where the ascents ended, so a checkpoint needs nothing
 * more. */
#ifndef LEAP_OPTIMIZE_MODE_SEARCH_H
#define LEAP_OPTIMIZE_MODE_SEARCH_H

#include "job/job.h"

typedef struct leap_mode_search leap_mode_search;

/* Collective, and agreed. Goes on from the ascents that the engine's chains hold. The job and the
 * settings must outlive *out. That is NULL on failure, and if the chains are past their first sync
 * point or have no room for modes. */
leap_status leap_mode_search_create(leap_job *job, const leap_sampler_settings *settings,
                                    leap_mode_search **out, leap_error *err);
void leap_mode_search_destroy(leap_mode_search *search);

/* Collective over the group, and agreed there. Searches for about this long, which never changes
 * what is found. In the status, a chain that has no start left is waiting. */
leap_status leap_mode_search_advance(leap_mode_search *search, double time_limit_s,
                                     leap_chain_totals *status, leap_error *err);

/* Local. Gives the engine's chains the ascents that have ended. */
leap_status leap_mode_search_save(leap_mode_search *search, leap_error *err);

/* Collective, and agreed, once every chain waits. Gives them all the modes
 * (kernels/sampler/reference.h).
 */
leap_status leap_mode_search_finish(leap_mode_search *search, leap_error *err);

#endif
