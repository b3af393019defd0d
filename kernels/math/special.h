/* Scalar special functions that libm lacks, for host and device. Outside its domain each gives
 * NaN. */
#ifndef LEAP_KERNELS_MATH_SPECIAL_H
#define LEAP_KERNELS_MATH_SPECIAL_H

#include <math.h>

#include "kernels/math/special_fits.h"
#include "kernels/portable.h"

/* For a long function. NVRTC would inline it at every call, for every chain, and take minutes. */
#ifdef __CUDACC__
#define LEAP_HD_LONG static __noinline__ __host__ __device__
#else
#define LEAP_HD_LONG LEAP_HD
#endif

/* Where the asymptotic series of the gamma functions become exact to rounding. */
#define LEAP_STIRLING_FROM 8.0

/* The host's lgamma writes a global, so threads must not share it. */
LEAP_HD double leap_lgamma(double x)
{
#ifdef __CUDACC__
    return lgamma(x);
#else
    int sign;
    return lgamma_r(x, &sign);
#endif
}

/* lgamma(x) - ((x - 1/2) log x - x + log sqrt(2 pi)) for x > 0. */
LEAP_HD double leap_lgamma_rest(double x)
{
    if (x < LEAP_STIRLING_FROM)
        return leap_lgamma(x) - ((x - 0.5) * log(x) - x + LEAP_LOG_SQRT_2_PI);
    double z = 1.0 / (x * x);
    return LEAP_LGAMMA_REST_FIT(z) / x;
}

/* digamma(x) - log x for x > 0, which is small where both are large. */
LEAP_HD double leap_digamma_rest(double x)
{
    if (x < LEAP_STIRLING_FROM) {
        double zero = LEAP_DIGAMMA_ZERO_HIGH;
        double ratio = LEAP_DIGAMMA_NUMERATOR(x) / LEAP_DIGAMMA_DENOMINATOR(x);
        return (x - zero) * ratio - 1.0 / x - log(x);
    }
    double z = 1.0 / (x * x);
    return -0.5 / x - z * LEAP_DIGAMMA_REST_FIT(z);
}

/* Stirling's series at x + d less that at x, for x >= 16: the sum of B_2k / (2k (2k - 1) x^(2k -
 * 1)) or, for the `derivative`, of -B_2k / (2k x^2k). Each difference of powers is a multiple of d.
 */
LEAP_HD double leap_stirling_difference(double x, double d, int derivative)
{
    const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6};
    double first = -d / (x + d) / x;
    double power = 1.0;
    double difference = 0.0;
    double sum = 0.0;
    for (int n = 1; n <= 14; n++) {
        difference = difference / (x + d) + power * first;
        power /= x;
        if (n % 2 != derivative)
            sum += bernoulli[(n - 1) / 2] * difference / (derivative ? -n : n * (n + 1));
    }
    return sum;
}

/* lgamma(x + d) - lgamma(x) for x > 0 and d >= 0, accurate however small d is beside x. */
LEAP_HD_LONG double leap_lgamma_difference(double x, double d)
{
    if (!(x > 0.0 && d >= 0.0))
        return NAN;
    double sum = 0.0;
    while (x < 16.0) {
        sum -= log1p(d / x);
        x += 1.0;
    }
    return sum + (x - 0.5) * log1p(d / x) + d * (log(x + d) - 1.0) +
           leap_stirling_difference(x, d, 0);
}

/* digamma(x + d) - digamma(x), likewise. */
LEAP_HD_LONG double leap_digamma_difference(double x, double d)
{
    if (!(x > 0.0 && d >= 0.0))
        return NAN;
    double sum = 0.0;
    while (x < 16.0) {
        sum += d / (x + d) / x;
        x += 1.0;
    }
    return sum + log1p(d / x) + 0.5 * d / (x + d) / x + leap_stirling_difference(x, d, 1);
}

/* pi / tan(pi x), for the reflection formulas. NaN at the integers. */
LEAP_HD double leap_pi_cot_pi(double x)
{
    double fraction = x - rint(x);
    return fraction == 0.0 ? NAN : LEAP_PI / tan(LEAP_PI * fraction);
}

/* Infinite at the poles. */
LEAP_HD double leap_trigamma(double x)
{
    double y = x > 0.0 ? x : 1.0 - x;
    double sum = 0.0;
    while (y < LEAP_STIRLING_FROM) {
        sum += 1.0 / y / y;
        y += 1.0;
    }
    double z = 1.0 / (y * y);
    sum += (1.0 + (0.5 / y + z * LEAP_TRIGAMMA_REST_FIT(z))) / y;
    if (x > 0.0)
        return sum;
    double cosecant = LEAP_PI / sin(LEAP_PI * (x - rint(x)));
    return cosecant * cosecant - sum;
}

/* The standard normal quantile. */
LEAP_HD double leap_inv_Phi(double p)
{
    double q = p - 0.5;
    if (fabs(q) <= 0.375) {
        double t = 0.375 * 0.375 - q * q;
        return q * (LEAP_QUANTILE_CENTRE_NUMERATOR(t) / LEAP_QUANTILE_CENTRE_DENOMINATOR(t));
    }
    double tail = q < 0.0 ? p : 1.0 - p;
    if (tail == 0.0)
        return copysign(INFINITY, q);
    double t = sqrt(-log(tail)) - 1.375;
    return copysign(LEAP_QUANTILE_TAIL_NUMERATOR(t) / LEAP_QUANTILE_TAIL_DENOMINATOR(t), q);
}

/* log B(a, b). For a large argument the leading terms of lgamma are cancelled on paper. */
LEAP_HD_LONG double leap_lbeta(double a, double b)
{
    if (!(a >= 0.0 && b >= 0.0))
        return NAN;
    double small = fmin(a, b);
    double large = fmax(a, b);
    double sum = a + b;
    if (small == 0.0)
        return INFINITY;
    if (isinf(large))
        return -INFINITY;
    if (large < LEAP_STIRLING_FROM)
        return leap_lgamma(small) + (leap_lgamma(large) - leap_lgamma(sum));
    double shared =
        leap_lgamma_rest(large) - leap_lgamma_rest(sum) - (large - 0.5) * log1p(small / large);
    if (small < LEAP_STIRLING_FROM)
        return leap_lgamma(small) - small * log(sum) + (small + shared);
    return LEAP_LOG_SQRT_2_PI + leap_lgamma_rest(small) - 0.5 * log(small) +
           small * log(small / sum) + shared;
}

#endif
