/* Statistics of a scalar whose draws are not kept. A chain holds the moments of its draws, and
 * their sums in batches. When the batches are all full, neighbours are joined, so nothing depends
 * on how many draws are to come. Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_RUNNING_H
#define LEAP_ANALYSIS_DIAGNOSTICS_RUNNING_H

#include "analysis/diagnostics/nested.h"
#include "analysis/diagnostics/statistics.h"
#include "io/trace/format.h"

enum { LEAP_RUNNING_BATCHES = 16 };

/* Starts zeroed. Checkpoints hold it as it is. */
typedef struct {
    double mean, squares; /* the second of the deviations from the first */
    double sums[LEAP_RUNNING_BATCHES];
} leap_running;

/* Adds values[i] to scalars[i], each of which has had n_draws. */
void leap_running_add(leap_running *scalars, const double *values, int64_t count, int64_t n_draws);

/* What the trace stores of one chain. NaN where there are too few draws. */
double leap_running_get(const leap_running *scalar, int64_t n_draws, leap_trace_statistic which);

/* Sums of those over a run of consecutive chains. */
typedef struct {
    leap_moments chains; /* of their means, each counted for all its draws */
    leap_moments halves; /* of their halves' means */
    double squares, half_squares, batch_squares; /* within chains, halves, and again chains */
    int64_t n_batches, n_least;
    leap_nesting nesting; /* zeroed without superchains */
} leap_running_pool;

/* Over this rank's chains, which are at stored[(chain * LEAP_N_STATISTICS + which) * stride].
 * n_superchains may be 0. */
leap_running_pool leap_running_sum(const double *stored, int64_t stride,
                                   const leap_division *division, int64_t n_superchains);
/* A leap_combiner of pools. */
void leap_running_combine(void *pool, const void *next, size_t n_bytes);
/* From the pool of all the chains. ess_bulk is the effective size that mcse_mean implies, and r_hat
 * is the split R-hat of the values, not of their ranks. What would need the draws is NaN. */
leap_statistics leap_running_conclude(const leap_running_pool *pool);

#endif
