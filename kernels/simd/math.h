/* Template for vector.h: exponentials and logarithms, without branches, within about 2 ulp.
 *
 * Adding 1.5 * 2^52 to a small number rounds it to an integer, which is then in the low bits. */

/* 2^k for a whole k from -1022 to 1023. */
LEAP_INLINE REAL V(power_of_2)(REAL k)
{
    return (REAL)((BITS)(k + (0x1.8p52 + 1023)) << 52);
}

/* x - k log 2. The first product is exact. */
LEAP_INLINE REAL V(exp_reduce)(REAL x, REAL k)
{
    return (x - k * LEAP_LOG_2_HIGH) - k * LEAP_LOG_2_LOW;
}

/* e^x = 2^k e^r, where r = x - k log 2 is small. */
LEAP_INLINE REAL V(exp)(REAL x)
{
    x = V(at_most)(V(at_least)(x, V(splat)(-746.0)), V(splat)(710.0));
#if LEAP_NATIVE_LANES == 8
    /* k is a multiple of 1/8, and a table has 2 to the power of its fraction. */
    REAL shifted = x * LEAP_LOG2_E + 0x1.8p49;
    REAL k = shifted - 0x1.8p49;
    REAL r = V(exp_reduce)(x, k);
    REAL power = V(eighth_power)((INT)shifted);
    return V(scale)(power + power * (r + r * r * LEAP_EXP_NARROW_FIT(r)), k);
#else
    /* 2^k may be out of range, so it is two factors. `shifted` holds the bias of both. At the
     * lower limit `first` is exactly 0, which spares the far tail a slow underflow. */
    const double shift = 0x1.8p52 + 2 * 1023;
    REAL shifted = x * LEAP_LOG2_E + shift;
    REAL r = V(exp_reduce)(x, shifted - shift);
    REAL second = V(select)(V(less)(x, (REAL){0}), V(splat)(0x1p-53), V(splat)(2.0));
    REAL first = (REAL)(((BITS)shifted << 52) - (BITS)second);
    return (first + first * (r + r * r * LEAP_EXP_QUICK_FIT(r))) * second;
#endif
}

/* e^x - 1 = 2^k (e^r - 1) + (2^k - 1), halved until the end because k may be 1024. */
LEAP_INLINE REAL V(expm1)(REAL x)
{
    REAL bounded = V(at_most)(V(at_least)(x, V(splat)(-40.0)), V(splat)(710.0));
    REAL k = (bounded * LEAP_LOG2_E + 0x1.8p52) - 0x1.8p52;
    REAL r = V(exp_reduce)(bounded, k);
    REAL half = V(power_of_2)(k - 1.0);
    REAL result = 2.0 * (half * (r + r * r * LEAP_EXP_FIT(r)) + (half - 0.5));
    return V(select)(V(less)(V(abs)(x), V(splat)(0x1p-54)), x, result);
}

/* f - log(1 + f) for f in [-1/4, 1/2]. With s = f / (2 + f), log(1 + f) = 2 atanh(s),
 * and 2 s = f - s f keeps the rounding of s out of the leading term. */
LEAP_INLINE REAL V(log_shortfall)(REAL f)
{
    REAL s = f / (2.0 + f);
    REAL z = s * s;
    return s * (f - z * LEAP_LOG_FIT(z));
}

/* log((1 + f) 2^exponent) */
LEAP_INLINE REAL V(log_reduced)(REAL f, REAL exponent)
{
    return exponent * LEAP_LOG_2 + (f - V(log_shortfall)(f));
}

LEAP_INLINE REAL V(log)(REAL x)
{
    REAL exponent;
    REAL m = V(split)(x, &exponent);
    return V(log_reduced)(m - 1.0, exponent);
}

/* Puts back what rounding took from 1 + x, while that matters. */
LEAP_INLINE REAL V(log1p)(REAL x)
{
    REAL exponent;
    REAL sum = 1.0 + x;
    REAL m = V(split)(sum, &exponent);
    REAL lost = (x - (sum - 1.0)) * V(power_of_2)(-exponent);
    lost = V(select)(V(less)(V(abs)(exponent), V(splat)(53.0)), lost, (REAL){0});
    return V(copysign)(V(log_reduced)((m - 1.0) + lost, exponent), x);
}
