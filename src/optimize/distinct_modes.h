/* Sorts the end points of many ascents into distinct modes, and fits a normal to each that may have
 * any weight. */
#ifndef LEAP_OPTIMIZE_DISTINCT_MODES_H
#define LEAP_OPTIMIZE_DISTINCT_MODES_H

#include "job/job.h"

/* Collective, and agreed. ends is [n_ends][1 + n_parameters], from this group's chains: a log
 * density, or -inf for none, and a position. Fills the modes of `into`, which are zero
 * (kernels/sampler/reference.h), and adds the gradients of all the groups to *n_gradients. */
leap_status leap_distinct_modes_find(leap_job *job, const double *ends, int64_t n_ends,
                                     const leap_chain *into, int64_t *n_gradients, leap_error *err);

#endif
