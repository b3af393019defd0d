/* Template for vector.h: masks and single instructions without AVX-512. It is written in
 * plain vector arithmetic, except where SSE2, AVX2 or NEON has something quicker. */

typedef INT MASK; /* each lane is 0 or -1 */

#if defined(__SSE2__) && LEAP_W == 2
#define X86(name) __builtin_ia32_##name
#elif defined(__AVX2__)
#define X86(name) __builtin_ia32_##name##256
#elif defined(__aarch64__) && LEAP_W == 2
#define NEON(instruction, x) __asm__(instruction " %0.2d, %1.2d" : "=w"(x) : "w"(x))
#endif

LEAP_INLINE MASK V(mask_splat)(bool on)
{
    return V(int_splat)(-(int64_t)on);
}

LEAP_INLINE bool V(any)(MASK m)
{
#ifdef X86
    return X86(movmskpd)((REAL)m) != 0;
#elif LEAP_W == 2
    return (m[0] | m[1]) != 0;
#else
    return (m[0] | m[1] | m[2] | m[3]) != 0;
#endif
}

LEAP_INLINE bool V(lane)(MASK m, int lane)
{
    return m[lane] != 0;
}

/* SSE2 cannot compare 64-bit integers, and GCC 12.2 crashes on some choices by masks that it has
 * derived from one another. So there it is not shown where a mask comes from. */
LEAP_INLINE MASK V(opaque)(MASK m)
{
#if defined(__SSE2__) && !defined(__SSE4_2__) && LEAP_W == 2
    __asm__("" : "+x"(m));
#endif
    return m;
}

#define COMPARISON(name, operator)               \
    LEAP_INLINE MASK V(name)(REAL a, REAL b)     \
    {                                            \
        return V(opaque)((MASK)(a operator b));  \
    }                                            \
    LEAP_INLINE MASK V(int_##name)(INT a, INT b) \
    {                                            \
        return V(opaque)((MASK)(a operator b));  \
    }
COMPARISON(equal, ==)
COMPARISON(less, <)
COMPARISON(less_equal, <=)
#undef COMPARISON

LEAP_INLINE REAL V(select)(MASK m, REAL a, REAL b)
{
#ifdef __AVX2__
    return X86(blendvpd)(b, a, (REAL)m);
#else
    return (REAL)((m & (INT)a) | (~m & (INT)b));
#endif
}

LEAP_INLINE REAL V(at_most)(REAL x, REAL limit)
{
#ifdef X86
    return X86(minpd)(limit, x);
#else
    return V(select)(V(less)(limit, x), limit, x);
#endif
}

LEAP_INLINE REAL V(at_least)(REAL x, REAL limit)
{
#ifdef X86
    return X86(maxpd)(limit, x);
#else
    return V(select)(V(less)(x, limit), limit, x);
#endif
}

LEAP_INLINE REAL V(sqrt)(REAL x)
{
#if defined(X86)
    x = X86(sqrtpd)(x);
#elif defined(NEON)
    NEON("fsqrt", x);
#else
    for (int i = 0; i < LEAP_W; i++)
        x[i] = sqrt(x[i]);
#endif
    return x;
}

LEAP_INLINE REAL V(floor)(REAL x)
{
#if defined(__AVX2__)
    x = X86(roundpd)(x, 9);
#elif defined(NEON)
    NEON("frintm", x);
#else
    /* From 2^52 on every double is whole, so adding it rounds. */
    REAL shift = V(copysign)(V(splat)(0x1p52), x);
    REAL nearest = V(select)(V(less)(V(abs)(x), V(splat)(0x1p52)), (x + shift) - shift, x);
    x = V(copysign)(V(select)(V(less)(x, nearest), nearest - 1.0, nearest), x);
#endif
    return x;
}

LEAP_INLINE REAL V(ceil)(REAL x)
{
    return -V(floor)(-x);
}

LEAP_INLINE REAL V(trunc)(REAL x)
{
    return V(copysign)(V(floor)(V(abs)(x)), x);
}

/* Returns m in [3/4, 3/2) with x = m 2^exponent. Where log x is not finite, it is the exponent. */
LEAP_INLINE REAL V(split)(REAL x, REAL *exponent)
{
    const REAL zero = {0};
    const REAL infinity = V(splat)(INFINITY);
    const BITS lowest = (BITS)V(splat)(0.75);
    MASK subnormal = V(less)(x, V(splat)(0x1p-1022));
    BITS bits = (BITS)V(select)(subnormal, x * 0x1p54, x) + ((BITS)V(splat)(1.0) - lowest);
    REAL biased = (REAL)((bits >> 52) | (BITS)V(splat)(0x1p52));
    REAL bias = V(select)(subnormal, V(splat)(0x1p52 + 1023 + 54), V(splat)(0x1p52 + 1023));
    REAL e = V(select)(V(less)(x, infinity), biased - bias, x);
    e = V(select)(V(equal)(x, zero), -infinity, e);
    *exponent = (REAL)((INT)e | V(less)(x, zero)); /* all ones is a NaN */
    return (REAL)((bits & (UINT64_MAX >> 12)) + lowest);
}

#undef X86
#undef NEON
