/* Nested R-hat (Margossian, Hoffman, Sountsov, Riou-Durand, Vehtari and Gelman 2024), which
 * compares superchains: equal runs of consecutive chains that share a starting point. Unlike R-hat
 * it nears 1 for many short chains that have forgotten their starts. Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_NESTED_H
#define LEAP_ANALYSIS_DIAGNOSTICS_NESTED_H

#include <stdint.h>

#include "analysis/diagnostics/division.h"
#include "analysis/diagnostics/moments.h"

/* The root attribute that counts a trace's superchains, or is 0. */
#define LEAP_NESTED_ATTRIBUTE "superchains"

/* Sums over a run of consecutive chains. */
typedef struct {
    int64_t n_chains, n_superchains;
    int64_t n_leading;                /* the chains of a superchain that began before the run */
    leap_moments leading, superchain; /* of their means, and those of the last, unfinished one */
    leap_moments between;
    double within;
} leap_nesting;

/* For this rank's chains. n_superchains, at least 2, divides the number of all the chains. */
leap_nesting leap_nesting_begin(const leap_division *division, int64_t n_superchains);
/* Each adds the next chain. */
void leap_nesting_add(leap_nesting *nesting, double mean, double variance);
void leap_nesting_add_draws(leap_nesting *nesting, const double *draws, int64_t n_draws);
/* Adds the run that follows. */
void leap_nesting_merge(leap_nesting *nesting, const leap_nesting *next);

/* Once it has all the chains. NaN if a draw is not finite, all are equal, or a superchain has only
 * one. */
double leap_nesting_r_hat(const leap_nesting *nesting, int64_t n_draws);

#endif
