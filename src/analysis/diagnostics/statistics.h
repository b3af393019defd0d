/* Moments, quantiles and convergence diagnostics of one scalar's draws, as arviz.summary defines
 * them after Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_STATISTICS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_STATISTICS_H

#include <stdint.h>

/* All are NaN if a draw is. MCSE and ESS need 4 draws a chain; r_hat needs also 2 chains, and
 * draws that are not all equal. */
typedef struct {
    double mean, sd, q5, q50, q95;
    double mcse_mean, mcse_sd, ess_bulk, ess_tail, r_hat;
    double r_hat_nested; /* left to a caller that knows of superchains
                            (analysis/diagnostics/nested.h) */
} leap_statistics;

/* Tables and working memory for any number of scalars with the same counts, both at least 1. */
typedef struct leap_estimator leap_estimator;

/* Returns NULL when memory is exhausted. */
leap_estimator *leap_estimator_create(int64_t n_chains, int64_t n_draws);
void leap_estimator_destroy(leap_estimator *estimator);

/* draws is [n_chains][n_draws]. */
leap_statistics leap_estimator_run(leap_estimator *estimator, const double *draws);
/* Only the effective sample size for the mean, from which mcse_mean follows. */
double leap_estimator_ess_mean(leap_estimator *estimator, const double *draws);

#endif
