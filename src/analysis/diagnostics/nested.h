/* Nested R-hat (Margossian, Hoffman, Sountsov, Riou-Durand, Vehtari and Gelman 2024), which
 * compares superchains: equal runs of consecutive chains that share a starting point. Unlike R-hat
 * it nears 1 for many short chains that have forgotten their starts. Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_NESTED_H
#define LEAP_ANALYSIS_DIAGNOSTICS_NESTED_H

#include <stdint.h>

#include "analysis/diagnostics/moments.h"

/* The root attribute that counts a trace's superchains, or is 0. */
#define LEAP_NESTED_ATTRIBUTE "superchains"

/* draws is [n_chains][n_draws], and n_superchains, at least 2, divides n_chains. NaN if a draw is
 * not finite, all are equal, or a superchain has only one. */
double leap_nested_r_hat(const double *draws, int64_t n_chains, int64_t n_draws,
                         int64_t n_superchains);

/* The same from each chain's mean and variance, which are added in order. Starts zeroed, but for
 * the counts. */
typedef struct {
    int64_t n_chains, n_superchains;
    leap_moments between, superchain;
    double within;
} leap_nesting;

void leap_nesting_add(leap_nesting *nesting, double mean, double variance);
double leap_nesting_r_hat(const leap_nesting *nesting, int64_t n_draws);

#endif
