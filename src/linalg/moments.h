/* Running means and variances, by Welford's method. Local. */
#ifndef LEAP_LINALG_MOMENTS_H
#define LEAP_LINALG_MOMENTS_H

#include <stdint.h>

/* Adds a vector of n values to the moments of those before it, which start as zeros. */
static inline void leap_moments_add(int64_t n_before, const double *values, int64_t n, double *mean,
                                    double *variance)
{
    const double weight = 1.0 / (double)(n_before + 1);
    for (int64_t i = 0; i < n; i++) {
        const double deviation = values[i] - mean[i];
        mean[i] += weight * deviation;
        variance[i] += weight * (deviation * (values[i] - mean[i]) - variance[i]);
    }
}

#endif
