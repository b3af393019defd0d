/* Brings the chains from their starting points to the edge of a typical set, by L-BFGS. Many rows
 * put a random start so far out that a sampler's steps would be tiny, and an optimiser's are not.
 *
 * A hierarchical model may have no mode, only a funnel in which the log density gains about as much
 * as there are parameters for each e-fold of a scale. So a chain follows its ascent only while that
 * gains several times faster, and one that starts near its typical set does not move. */
#ifndef LEAP_OPTIMIZE_INITIAL_ASCENT_H
#define LEAP_OPTIMIZE_INITIAL_ASCENT_H

#include "job/job.h"

/* Collective, and agreed. Changes the job's positions and results, and adds this group's gradients
 * to *n_gradients. Returns LEAP_STOPPED if the engine is interrupted. */
leap_status leap_initial_ascent(leap_job *job, int64_t *n_gradients, leap_error *err);

#endif
