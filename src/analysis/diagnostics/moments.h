/* Welford's recurrence for a mean and a variance, which leaves equal values a spread of exactly 0.
 */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_MOMENTS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_MOMENTS_H

#include <math.h>

/* Starts zeroed. */
typedef struct {
    double count, mean;
    double squares; /* of the deviations from the mean */
} leap_moments;

/* Adds the value as if it came that many times, which must be more than 0. */
static inline void leap_moments_add(leap_moments *m, double value, double weight)
{
    const double deviation = value - m->mean;
    m->count += weight;
    const double share = weight / m->count;
    /* The second form keeps an infinite mean from becoming NaN. */
    m->mean =
        isfinite(deviation) ? m->mean + deviation * share : (1 - share) * m->mean + share * value;
    m->squares += weight * deviation * (value - m->mean);
}

/* Adds the values that `other` has had. */
static inline void leap_moments_merge(leap_moments *m, const leap_moments *other)
{
    if (other->count == 0)
        return;
    leap_moments_add(m, other->mean, other->count);
    m->squares += other->squares;
}

/* 0 for one value. */
static inline double leap_moments_variance(const leap_moments *m)
{
    return m->count > 1 ? m->squares / (m->count - 1) : m->squares;
}

#endif
