/* Statistics of a scalar whose draws are not kept. A chain holds the moments of its draws, and
 * their sums in batches. When the batches are all full, neighbours are joined, so nothing depends
 * on how many draws are to come. Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_RUNNING_H
#define LEAP_ANALYSIS_DIAGNOSTICS_RUNNING_H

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

/* Pools those of all the chains, which are at stored[(chain * LEAP_N_STATISTICS + which) * stride].
 * n_superchains may be 0. ess_bulk is the effective size that mcse_mean implies, and r_hat is the
 * split R-hat of the values, not of their ranks. What would need the draws is NaN. */
leap_statistics leap_running_pool(const double *stored, int64_t stride, int64_t n_chains,
                                  int64_t n_superchains);

#endif
