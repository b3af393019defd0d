/* A run's reparameterisation, before and after warm-up fits it (adapt/coordinates.h). */
#ifndef LEAP_SAMPLE_REPARAM_H
#define LEAP_SAMPLE_REPARAM_H

#include "sample/run_impl.h"

/* Collective, and agreed. For a run that has no chains yet, or before its first sync point that
 * could fit a transform. Finds the program's structure once, unless the run cannot use it. */
leap_status leap_reparam_find_structure(leap_sampling_run *s, leap_error *err);

/* Collective, and agreed, before new chains begin. Leaves them as much room for a transform as the
 * structure and any warm start need. */
leap_status leap_reparam_make_room(leap_sampling_run *s, leap_error *err);

/* Local, on rank 0. Says what the finished warm-up chose. */
void leap_reparam_describe(const leap_sampling_run *s);

#endif
