/* exp and log from correctly rounded operations alone, so that every processor gives the same bits.
 * libm chooses its code by the CPU, which would let the ranks of a group drift apart. Compile
 * without FMA contraction. */
#ifndef LEAP_KERNELS_MATH_FIXED_MATH_H
#define LEAP_KERNELS_MATH_FIXED_MATH_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "kernels/portable.h"

/* log 2, split so that the first part times any exponent is exact. */
#define LEAP_FIXED_LOG2_HIGH 0.693145751953125
#define LEAP_FIXED_LOG2_LOW 1.4286068203094173e-06

LEAP_HD uint64_t leap_fixed_bits(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

LEAP_HD double leap_fixed_from_bits(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* e^x to a few ulp. It is 0 below -708, and stays at e^709 above 709. x is not NaN. */
LEAP_HD double leap_fixed_exp(double x)
{
    if (x < -708.0)
        return 0.0;
    if (x > 709.0)
        x = 709.0;
    const int64_t k = (int64_t)(x * 1.4426950408889634 + (x < 0.0 ? -0.5 : 0.5));
    const double r = (x - (double)k * LEAP_FIXED_LOG2_HIGH) - (double)k * LEAP_FIXED_LOG2_LOW;
    /* The [6/6] Pade approximant, (even + odd) / (even - odd), for |r| <= log(2) / 2. */
    const double r2 = r * r;
    const double even = 665280.0 + r2 * (75600.0 + r2 * (840.0 + r2));
    const double odd = r * (332640.0 + r2 * (10080.0 + r2 * 42.0));
    return (1.0 + 2.0 * odd / (even - odd)) * leap_fixed_from_bits((uint64_t)(k + 1023) << 52);
}

/* log x to a few ulp, for a finite, positive x that is not subnormal. */
LEAP_HD double leap_fixed_log(double x)
{
    /* x = m 2^k, with m between sqrt(1/2) and sqrt(2). */
    const uint64_t bits = leap_fixed_bits(x);
    const uint64_t shift = leap_fixed_bits(1.0) - leap_fixed_bits(0.7071067811865476);
    const int k = (int)((bits + shift) >> 52) - 1023; /* AVX2 converts no wider int */
    const double m = leap_fixed_from_bits(bits - ((uint64_t)k << 52));
    /* log m = 2 atanh s = 2 (s + s^3 / 3 + s^5 / 5 + ...), with |s| < 0.172. */
    const double s = (m - 1.0) / (m + 1.0);
    const double s2 = s * s;
    const double s4 = s2 * s2;
    const double low = 1.0 / 3 + s4 * (1.0 / 7 + s4 * (1.0 / 11 + s4 * (1.0 / 15 + s4 / 19)));
    const double high = 1.0 / 5 + s4 * (1.0 / 9 + s4 * (1.0 / 13 + s4 * (1.0 / 17 + s4 / 21)));
    const double rest = 2.0 * s * (s2 * low + s4 * high) + (double)k * LEAP_FIXED_LOG2_LOW;
    return (double)k * LEAP_FIXED_LOG2_HIGH + (2.0 * s + rest);
}

#endif
