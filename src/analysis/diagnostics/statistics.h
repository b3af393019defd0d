/* Moments, quantiles and convergence diagnostics of one scalar's draws, as arviz.summary defines
 * them after Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_STATISTICS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_STATISTICS_H

#include "analysis/diagnostics/division.h"

/* All are NaN if a draw is. MCSE and ESS need 4 draws a chain; r_hat needs also 2 chains, and
 * draws that are not all equal. */
typedef struct {
    double mean, sd, q5, q50, q95;
    double mcse_mean, mcse_sd, ess_bulk, ess_tail, r_hat;
    double r_hat_nested; /* only with superchains (analysis/diagnostics/nested.h) */
} leap_statistics;

/* Tables and working memory for any number of scalars with the same counts, both at least 1. */
typedef struct leap_estimator leap_estimator;

/* Local. It takes up to `capacity` scalars at once. Returns NULL when memory is exhausted. */
leap_estimator *leap_estimator_create(const leap_division *division, int64_t n_draws,
                                      int64_t capacity);
void leap_estimator_destroy(leap_estimator *estimator);

/* Collective over the division, on whose first rank the results[count] hold. draws is
 * [count][this rank's chains][n_draws], and n_superchains may be 0. If ranks divide the chains,
 * ess_bulk and r_hat come from interpolated ranks (analysis/diagnostics/pooled_order.h). */
void leap_estimator_run(leap_estimator *estimator, const double *draws, int64_t count,
                        int64_t n_superchains, leap_statistics *results);
/* Of one scalar, only the effective sample size for the mean, from which mcse_mean follows. */
double leap_estimator_ess_mean(leap_estimator *estimator, const double *draws);

#endif
