/* Finds each chain a point to start from. */
#ifndef LEAP_OPTIMIZE_INITIAL_POINTS_H
#define LEAP_OPTIMIZE_INITIAL_POINTS_H

#include "job/job.h"

/* Collective, and agreed. Fills the job's positions and results with points where the log density
 * and gradient are finite. *n_gradients counts the tries of this group's chains. */
leap_status leap_initial_points_find(leap_job *job, int64_t *n_gradients, leap_error *err);

/* Local. Whether the user has left all of the starts to chance. */
bool leap_initial_points_are_random(const leap_job *job);

/* Collective over the group, and agreed there. The same again for the chains whose probes are
 * asking, with other random numbers for each restart, which counts from 1. Adds to *n_gradients. */
leap_status leap_initial_points_redraw(leap_job *job, leap_probe *probes, int restart,
                                       int64_t *n_gradients, leap_error *err);

#endif
