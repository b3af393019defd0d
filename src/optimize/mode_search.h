/* Looks for all the posterior's modes before SMC begins, by L-BFGS from many starts. Tempering
 * finds a mode by its volume, and a climb by its basin, which is often far larger.
 *
 * Each chain climbs from its own starts in turn. Until their first meeting the chains wait, and
 * their particles' records hold where the climbs ended, so a checkpoint needs nothing more. */
#ifndef LEAP_OPTIMIZE_MODE_SEARCH_H
#define LEAP_OPTIMIZE_MODE_SEARCH_H

#include "job/job.h"

typedef struct leap_search leap_search;

/* Collective, and agreed. Goes on from the climbs that the engine's chains hold. The job and the
 * settings must outlive *out. That is NULL on failure, and if the chains have met or have no room
 * for modes. */
leap_status leap_search_create(leap_job *job, const leap_sampler_settings *settings,
                               leap_search **out, leap_error *err);
void leap_search_destroy(leap_search *search);

/* Collective over the group, and agreed there. Climbs for about so long, which never changes what
 * is found. In the status, a chain that has no start left is waiting. */
leap_status leap_search_advance(leap_search *search, double time_limit_s, leap_batch_status *status,
                                leap_error *err);

/* Local. Gives the engine's chains the climbs that have ended. */
leap_status leap_search_save(leap_search *search, leap_error *err);

/* Collective, and agreed, once every chain waits. Gives them all the modes
 * (kernels/sampler/reference.h).
 */
leap_status leap_search_finish(leap_search *search, leap_error *err);

#endif
