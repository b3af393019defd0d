/* The effective sample size of several sequences, by Geyer's initial monotone sequence. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_ESS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_ESS_H

#include "analysis/diagnostics/division.h"

typedef struct leap_ess leap_ess;

/* Local. Working memory for up to `capacity` scalars at once. A scalar has two sequences for each
 * chain, of this length, which is at least 2. Returns NULL when memory is exhausted. */
leap_ess *leap_ess_create(const leap_division *division, size_t length, size_t capacity);
void leap_ess_destroy(leap_ess *ess);

typedef struct {
    double ess;
    double r_hat; /* from the same within-sequence and between-sequence variances */
} leap_mixing;

/* Collective over the division. Overwrites values[count][this rank's sequences][length]. The
 * results[count] hold on its first rank, and have no ess unless that is needed. */
void leap_ess_measure(leap_ess *ess, double *values, size_t count, bool needs_ess,
                      leap_mixing *results);

#endif
