/* The effective sample size of several sequences, by Geyer's initial monotone sequence. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_ESS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_ESS_H

#include <stddef.h>

/* Working memory for n_sequences, each of this length. Both are at least 2. */
typedef struct leap_ess leap_ess;

/* Returns NULL when memory is exhausted. */
leap_ess *leap_ess_create(size_t n_sequences, size_t length);
void leap_ess_destroy(leap_ess *ess);

typedef struct {
    double ess;
    double r_hat; /* from the same within-sequence and between-sequence variances */
} leap_mixing;

/* Each overwrites values[n_sequences][length]. */
leap_mixing leap_ess_measure(leap_ess *ess, double *values);
double leap_ess_r_hat(leap_ess *ess, double *values);

#endif
