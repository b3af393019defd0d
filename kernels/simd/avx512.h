/* Template for vector.h: masks and single instructions with AVX-512, at any width. */

typedef uint8_t MASK; /* bit i is lane i, and the other bits are zero */
typedef long long V(builtin_int) __attribute__((vector_size(8 * LEAP_W)));

/* Calls the builtin NAME<bits>_mask. At 512 bits most of them also take a rounding mode. */
#if LEAP_W == 2
#define MASKED(name) __builtin_ia32_##name##128_mask
#define PLAIN(name) __builtin_ia32_##name
#elif LEAP_W == 4
#define MASKED(name) __builtin_ia32_##name##256_mask
#define PLAIN(name) __builtin_ia32_##name##256
#else
#define MASKED(name) __builtin_ia32_##name##512_mask
#endif
#if LEAP_W == 8
#define EVERY_LANE UINT8_MAX, 4
#else
#define EVERY_LANE UINT8_MAX
#endif

LEAP_INLINE MASK V(mask_splat)(bool on)
{
    return on ? (1 << LEAP_W) - 1 : 0;
}

LEAP_INLINE bool V(any)(MASK m)
{
    return m != 0;
}

LEAP_INLINE bool V(lane)(MASK m, int lane)
{
    return (m >> lane) & 1;
}

/* GCC 12.2 merges a comparison with the widening of its mask to an int. If it then spills the mask,
 * it stores one byte and loads four, so stray bits read as set. This keeps the two apart, whatever
 * uses the mask. */
LEAP_INLINE MASK V(opaque)(MASK m)
{
    __asm__("" : "+k"(m));
    return m;
}

#define COMPARISON(name, predicate)                                                    \
    LEAP_INLINE MASK V(name)(REAL a, REAL b)                                           \
    {                                                                                  \
        return V(opaque)(MASKED(cmppd)(a, b, predicate, EVERY_LANE));                  \
    }                                                                                  \
    LEAP_INLINE MASK V(int_##name)(INT a, INT b)                                       \
    {                                                                                  \
        return V(opaque)(                                                              \
            MASKED(cmpq)((V(builtin_int))a, (V(builtin_int))b, predicate, UINT8_MAX)); \
    }
COMPARISON(equal, 0)
COMPARISON(less, 1)
COMPARISON(less_equal, 2)
#undef COMPARISON

LEAP_INLINE REAL V(select)(MASK m, REAL a, REAL b)
{
#if defined(__clang__) && LEAP_W == 2
    return __builtin_ia32_selectpd_128(m, a, b);
#elif defined(__clang__) && LEAP_W == 4
    return __builtin_ia32_selectpd_256(m, a, b);
#elif defined(__clang__)
    return __builtin_ia32_selectpd_512(m, a, b);
#else
    return MASKED(blendmpd_)(b, a, m);
#endif
}

LEAP_INLINE REAL V(at_most)(REAL x, REAL limit)
{
#if LEAP_W < 8
    return PLAIN(minpd)(limit, x);
#elif defined(__clang__)
    return __builtin_ia32_minpd512(limit, x, 4);
#else
    return MASKED(minpd)(limit, x, x, EVERY_LANE);
#endif
}

LEAP_INLINE REAL V(at_least)(REAL x, REAL limit)
{
#if LEAP_W < 8
    return PLAIN(maxpd)(limit, x);
#elif defined(__clang__)
    return __builtin_ia32_maxpd512(limit, x, 4);
#else
    return MASKED(maxpd)(limit, x, x, EVERY_LANE);
#endif
}

LEAP_INLINE REAL V(sqrt)(REAL x)
{
    __asm__("vsqrtpd %1, %0" : "=v"(x) : "v"(x)); /* compilers disagree on the builtin */
    return x;
}

#if LEAP_W == 8
#define ROUND(x, mode) __builtin_ia32_rndscalepd_mask(x, mode, x, EVERY_LANE)
#else
#define ROUND(x, mode) PLAIN(roundpd)(x, mode)
#endif

LEAP_INLINE REAL V(floor)(REAL x)
{
    return ROUND(x, 9);
}

LEAP_INLINE REAL V(ceil)(REAL x)
{
    return ROUND(x, 10);
}

LEAP_INLINE REAL V(trunc)(REAL x)
{
    return ROUND(x, 11);
}

/* x 2^floor(k) */
LEAP_INLINE REAL V(scale)(REAL x, REAL k)
{
    return MASKED(scalefpd)(x, k, x, EVERY_LANE);
}

/* 2^(i / 8) for the low three bits of each index. */
LEAP_INLINE REAL V(eighth_power)(INT index)
{
    static const double table[] __attribute__((aligned(64))) = {LEAP_EIGHTH_POWERS};
#if LEAP_W == 2
    return (REAL){table[index[0] & 7], table[index[1] & 7]};
#elif LEAP_W == 4 && defined(__clang__)
    return __builtin_ia32_vpermi2varpd256(V(load)(table), (V(builtin_int))index,
                                          V(load)(table + 4));
#elif LEAP_W == 4
    return MASKED(vpermt2varpd)((V(builtin_int))index, V(load)(table), V(load)(table + 4),
                                UINT8_MAX);
#elif defined(__clang__)
    return __builtin_ia32_permvardf512(V(load)(table), (V(builtin_int))index);
#else
    return MASKED(permvardf)(V(load)(table), (V(builtin_int))index, (REAL){0}, UINT8_MAX);
#endif
}

/* Returns m in [3/4, 3/2) with x = m 2^exponent. Where log x is not finite, neither is
 * log m + exponent. */
LEAP_INLINE REAL V(split)(REAL x, REAL *exponent)
{
    REAL m = MASKED(getmantpd)(x, 15, x, EVERY_LANE);
    *exponent = MASKED(getexppd)(x, x, EVERY_LANE) - MASKED(getexppd)(m, m, EVERY_LANE);
    return m;
}

#undef MASKED
#undef PLAIN
#undef EVERY_LANE
#undef ROUND
