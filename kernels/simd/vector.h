/* Template for simd.h: one width above 1. Each lane behaves as scalar.h says. */

typedef double REAL __attribute__((vector_size(8 * LEAP_W)));
typedef int64_t INT __attribute__((vector_size(8 * LEAP_W)));
typedef uint64_t BITS __attribute__((vector_size(8 * LEAP_W)));

/* Not memcpy, after which the compiler must assume that any variable has changed. */
typedef REAL V(unaligned_real) __attribute__((aligned(8)));
typedef INT V(unaligned_int) __attribute__((aligned(8)));

LEAP_INLINE REAL V(splat)(double x)
{
    return x - (REAL){0}; /* adding would lose the sign of -0 */
}

LEAP_INLINE INT V(int_splat)(int64_t n)
{
    return n + (INT){0};
}

LEAP_INLINE REAL V(load)(const double *from)
{
    return *(const V(unaligned_real) *)from;
}

LEAP_INLINE INT V(int_load)(const int64_t *from)
{
    return *(const V(unaligned_int) *)from;
}

LEAP_INLINE void V(store)(double *to, REAL x)
{
    *(V(unaligned_real) *)to = x;
}

LEAP_INLINE void V(int_store)(int64_t *to, INT n)
{
    *(V(unaligned_int) *)to = n;
}

/* first, first + 1, ... */
LEAP_INLINE INT V(iota)(int64_t first)
{
    static const int64_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return first + V(int_load)(steps);
}

/* Adds the upper half to the lower, again and again, on every instruction set. */
LEAP_INLINE double V(sum)(REAL x)
{
#if LEAP_W == 2
    return x[0] + x[1];
#elif LEAP_W == 4
    return leap_sum_x2((leap_real_x2){x[0], x[1]} + (leap_real_x2){x[2], x[3]});
#else
    return leap_sum_x4((leap_real_x4){x[0], x[1], x[2], x[3]} +
                       (leap_real_x4){x[4], x[5], x[6], x[7]});
#endif
}

LEAP_INLINE REAL V(abs)(REAL x)
{
    return (REAL)((INT)x & INT64_MAX);
}

LEAP_INLINE REAL V(copysign)(REAL x, REAL sign)
{
    return (REAL)((INT)V(abs)(x) | ((INT)sign & INT64_MIN));
}

#if LEAP_NATIVE_LANES == 8
#include "kernels/simd/avx512.h"
#else
#include "kernels/simd/generic.h"
#endif

LEAP_INLINE MASK V (and)(MASK a, MASK b)
{
    return a & b;
}

LEAP_INLINE MASK V(or)(MASK a, MASK b)
{
    return a | b;
}

LEAP_INLINE MASK V(not )(MASK m)
{
    return m ^ V(mask_splat)(true);
}

LEAP_INLINE MASK V(mask_select)(MASK m, MASK a, MASK b)
{
    return (m & a) | (~m & b);
}

LEAP_INLINE INT V(int_select)(MASK m, INT a, INT b)
{
    return (INT)V(select)(m, (REAL)a, (REAL)b);
}

LEAP_INLINE REAL V(to_real)(INT n)
{
#if defined(__x86_64__) && LEAP_NATIVE_LANES < 8
    /* No such instruction: each half of n becomes the low bits of a large power of two. */
    REAL low = (REAL)(((BITS)n & UINT32_MAX) | (BITS)V(splat)(0x1p52));
    REAL high = (REAL)(((BITS)n >> 32) ^ (BITS)V(splat)(0x1p84 + 0x1p63));
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
#else
    return __builtin_convertvector(n, REAL);
#endif
}

/* For n within 2^51 of 0. */
LEAP_INLINE REAL V(small_to_real)(INT n)
{
#if defined(__x86_64__) && LEAP_NATIVE_LANES < 8
    return (REAL)(n + (INT)V(splat)(0x1.8p52)) - 0x1.8p52;
#else
    return V(to_real)(n);
#endif
}

LEAP_INLINE INT V(to_int)(REAL x)
{
    MASK fits = V(less)(V(abs)(x), V(splat)(0x1p63));
    return __builtin_convertvector(V(select)(fits, x, V(splat)(-0x1p63)), INT);
}

LEAP_INLINE INT V(int_divide)(INT a, INT b)
{
    for (int i = 0; i < LEAP_W; i++)
        a[i] = leap_int_divide_x1(a[i], b[i]);
    return a;
}

LEAP_INLINE INT V(int_modulo)(INT a, INT b)
{
    for (int i = 0; i < LEAP_W; i++)
        a[i] = leap_int_modulo_x1(a[i], b[i]);
    return a;
}

#include "kernels/simd/math.h"
#include "kernels/simd/product.h"
#include "kernels/simd/special.h"
#include "kernels/simd/transpose.h"
