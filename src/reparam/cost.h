/* Judges how costly some coordinates would be to sample in, from draws and gradients that the
 * chains have already made in theirs. Collective, as in prober.h. */
#ifndef LEAP_REPARAM_COST_H
#define LEAP_REPARAM_COST_H

#include "kernels/sampler/chain.h"
#include "reparam/words.h"

/* Consecutive records of a stationary chain's history. */
typedef struct {
    const leap_chain *chain;
    int64_t first, count;
} leap_record_run;

typedef struct {
    leap_record_run *items;
    int64_t count, n_records;
} leap_record_runs;

/* The cost is logarithmic: 0 for independent normals, and infinite if it is not known.
 * scales[n_parameters] become those of the diagonal metric in those coordinates. */
double leap_cost_find(leap_prober *prober, const leap_structure *structure,
                      const leap_record_runs *records, leap_stored_transform transform,
                      double *scales);

#endif
