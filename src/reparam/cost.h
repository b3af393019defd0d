/* Judges how costly some coordinates would be to sample in, from draws and gradients that the
 * chains have already made in theirs. Local, inside leap_arena_run. */
#ifndef LEAP_REPARAM_COST_H
#define LEAP_REPARAM_COST_H

#include "kernels/sampler/chain.h"
#include "reparam/structure.h"

/* Consecutive records of a stationary chain's history. */
typedef struct {
    const leap_chain *chain;
    int64_t first, count;
} leap_record_run;

typedef struct {
    leap_record_run *items;
    int64_t count, n_records;
} leap_record_runs;

typedef struct {
    double cost;    /* logarithmic: 0 for independent normals, and infinite if it is not known */
    double *scales; /* [n_parameters]: those of the diagonal metric there */
} leap_coordinate_cost;

leap_coordinate_cost leap_cost_find(leap_arena *arena, const leap_structure *structure,
                                    const leap_record_runs *records, const double *words);

#endif
