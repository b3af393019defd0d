/* The threads that advance one chain together. On the CPU, that is one thread.
 *
 * Each member holds its own copy of the chain's scalars and computes the same values for them, so
 * all take the same branches. Vectors are shared, but LEAP_TEAM_EACH gives index i to the same
 * member in every loop: only code that touches another member's elements needs a barrier. */
#ifndef LEAP_KERNELS_SAMPLER_TEAM_H
#define LEAP_KERNELS_SAMPLER_TEAM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "kernels/portable.h"

/* A larger team defines LEAP_TEAM_IS_SUPPLIED and these four functions before this header. */
#ifndef LEAP_TEAM_IS_SUPPLIED

LEAP_HD int leap_team_member(void)
{
    return 0;
}

LEAP_HD int leap_team_size(void)
{
    return 1;
}

/* The sum of the members' values, added in a fixed order, for every member. */
LEAP_HD double leap_team_sum(double value)
{
    return value;
}

LEAP_HD void leap_team_barrier(void)
{
}

#endif

/* The head of a for loop over this member's indices below n. */
/* NOLINTBEGIN(bugprone-macro-parentheses): i is declared here */
#define LEAP_TEAM_EACH(i, n)        \
    int64_t i = leap_team_member(); \
    i < (n);                        \
    i += leap_team_size()
/* NOLINTEND(bugprone-macro-parentheses) */

/* The same loop around a body, which a CPU runs four indices at a time. In the body,
 * LEAP_AT_I(array) is the array's element or four elements, of type leap_some. LEAP_PART(sum) is
 * the part of a leap_team_parts to which such a value is added. LEAP_FLOAT_AT_I(array) and
 * LEAP_SET_FLOAT(array, value) read and write such a value in an array of floats. The order of
 * additions is the same on every processor, so a function that is LEAP_TEAM_WIDE may use whatever
 * registers the CPU has.
 */
typedef double leap_some; /* which the loop over fours redefines */
#define LEAP_TEAM_REST(done, n, ...)                                                \
    for (int64_t i = (done) + leap_team_member(); i < (n); i += leap_team_size()) { \
        __VA_ARGS__                                                                 \
    }

#ifdef LEAP_TEAM_IS_SUPPLIED

typedef struct {
    double rest;
} leap_team_parts;

#define LEAP_TEAM_FOR(n, ...)             \
    do {                                  \
        LEAP_TEAM_REST(0, n, __VA_ARGS__) \
    } while (0)
#define LEAP_TEAM_FOR_BACKWARD LEAP_TEAM_FOR
#define LEAP_UNROLL
#define LEAP_AT_I(array) ((array)[i])
#define LEAP_PART(sum) (sum).rest
#define LEAP_FLOAT_AT_I(array) ((double)(array)[i])
#define LEAP_SET_FLOAT(array, value) ((array)[i] = (float)(value))

LEAP_HD double leap_team_total(const leap_team_parts *sum)
{
    return leap_team_sum(sum->rest);
}

#else

typedef double leap_four __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));

typedef struct {
    double rest;
    _Alignas(sizeof(leap_four)) leap_four fours; /* so that it never lies across two pages */
} leap_team_parts;

#define LEAP_TEAM_FOR(n, ...)                       \
    do {                                            \
        for (int64_t i = 0; i + 4 <= (n); i += 4) { \
            typedef leap_four leap_some;            \
            __VA_ARGS__                             \
        }                                           \
        LEAP_TEAM_REST((n) & ~3, n, __VA_ARGS__)    \
    } while (0)
/* For a body whose order does not matter. */
#define LEAP_TEAM_FOR_BACKWARD(n, ...)                     \
    do {                                                   \
        LEAP_TEAM_REST((n) & ~3, n, __VA_ARGS__)           \
        for (int64_t i = ((n) & ~3) - 4; i >= 0; i -= 4) { \
            typedef leap_four leap_some;                   \
            __VA_ARGS__                                    \
        }                                                  \
    } while (0)
/* Before a loop over a few sums, so that they can be in registers if their number is a constant. */
#define LEAP_UNROLL _Pragma("GCC unroll 12")
/* The type of a pointer to leap_some that is as const as the array. */
#define LEAP_SOME_POINTER(array)                                                               \
    __typeof__(__builtin_choose_expr(                                                          \
        __builtin_types_compatible_p(__typeof__(array), const double *), (const leap_some *)0, \
        (leap_some *)0))
#define LEAP_AT_I(array) (*(LEAP_SOME_POINTER((array) + i))((array) + i))
#define LEAP_PART(sum) \
    __builtin_choose_expr(sizeof(leap_some) > sizeof(double), (sum).fours, (sum).rest)

typedef float leap_four_floats
    __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));
typedef float leap_one_float __attribute__((may_alias));

/* GCC makes one instruction of this. */
#define LEAP_WIDEN_FLOATS(floats)                                                           \
    ((leap_four){                                                                           \
        (*(const leap_four_floats *)(floats))[0], (*(const leap_four_floats *)(floats))[1], \
        (*(const leap_four_floats *)(floats))[2], (*(const leap_four_floats *)(floats))[3]})

/* Of two expressions, the one for the loop over fours or the other. Both must compile in each. */
#define LEAP_IF_FOUR(four, one) __builtin_choose_expr(sizeof(leap_some) > sizeof(double), four, one)
#define LEAP_FLOAT_AT_I(array) \
    LEAP_IF_FOUR(LEAP_WIDEN_FLOATS((array) + i), (double)((const leap_one_float *)(array))[i])
#define LEAP_SET_FLOAT(array, value)                                                  \
    LEAP_IF_FOUR((void)(*(leap_four_floats *)((array) + i) = __builtin_convertvector( \
                            LEAP_IF_FOUR(value, (leap_four){0}), leap_four_floats)),  \
                 (void)(((leap_one_float *)(array))[i] = (float)LEAP_IF_FOUR(0.0, value)))

LEAP_HD double leap_team_total(const leap_team_parts *sum)
{
    return (sum->fours[0] + sum->fours[2]) + (sum->fours[1] + sum->fours[3]) + sum->rest;
}

#endif

#if defined(__x86_64__) && !defined(__clang__) && !defined(LEAP_TEAM_IS_SUPPLIED)
#define LEAP_TEAM_WIDE LEAP_HD __attribute__((flatten, target_clones("avx2", "default")))
#else
#define LEAP_TEAM_WIDE LEAP_HD
#endif

/* Within LEAP_TEAM_FOR, exchanges a variable with the array's element. */
#define LEAP_SWAP_AT_I(array, variable)          \
    do {                                         \
        const leap_some held = LEAP_AT_I(array); \
        LEAP_AT_I(array) = (variable);           \
        (variable) = held;                       \
    } while (0)

/* For a function that must be compiled anew for its callers' constants. */
#define LEAP_INLINE LEAP_HD __attribute__((always_inline))

/* From the first length the C library copies faster than a loop. From the second, a vector has left
 * the cache before it is read again, so a CPU does better not to fetch what it will overwrite. */
enum { LEAP_LONG_COPY = 1024, LEAP_STREAMED_LENGTH = 1 << 18 };

/* LEAP_STREAM_FLOAT is LEAP_SET_FLOAT for an array of n values that this loop does not read. */
#if defined(__x86_64__) && !defined(LEAP_TEAM_IS_SUPPLIED)
#include <emmintrin.h>

/* An even number of floats or any of doubles, however they are aligned. */
LEAP_INLINE void leap_team_stream(void *to, const void *from, size_t n_bytes)
{
    for (size_t done = 0; done < n_bytes; done += sizeof(long long)) {
        long long word;
        memcpy(&word, (const char *)from + done, sizeof word);
        _mm_stream_si64((long long *)((char *)to + done), word);
    }
}

#define LEAP_STREAM_FLOAT(array, n, value)                                                  \
    do {                                                                                    \
        const leap_four_floats four =                                                       \
            __builtin_convertvector(LEAP_IF_FOUR(value, (leap_four){0}), leap_four_floats); \
        if (sizeof(leap_some) > sizeof(double) && (int64_t)(n) >= LEAP_STREAMED_LENGTH)     \
            leap_team_stream((array) + i, &four, sizeof four);                              \
        else                                                                                \
            LEAP_SET_FLOAT(array, value);                                                   \
    } while (0)
#else
#define leap_team_stream memcpy
#define LEAP_STREAM_FLOAT(array, n, value) LEAP_SET_FLOAT(array, value)
#endif

/* Between vectors that are the same or do not overlap. */
LEAP_TEAM_WIDE void leap_team_copy(double *to, const double *from, int64_t n)
{
#ifndef LEAP_TEAM_IS_SUPPLIED
    if (n >= LEAP_STREAMED_LENGTH && to != from) {
        leap_team_stream(to, from, (size_t)n * sizeof *to);
        return;
    }
    if (n >= LEAP_LONG_COPY) {
        memmove(to, from, (size_t)n * sizeof *to);
        return;
    }
#endif
    LEAP_TEAM_FOR(n, { LEAP_AT_I(to) = LEAP_AT_I(from); });
}

/* In place. */
LEAP_HD void leap_team_take_roots(double *values, int64_t n)
{
    int64_t done = 0;
#ifndef LEAP_TEAM_IS_SUPPLIED
    for (; done + 4 <= n; done += 4) {
        const leap_four x = *(leap_four *)(values + done);
        *(leap_four *)(values + done) = (leap_four){sqrt(x[0]), sqrt(x[1]), sqrt(x[2]), sqrt(x[3])};
    }
#endif
    LEAP_TEAM_REST(done, n, values[i] = sqrt(values[i]);)
}

LEAP_HD double leap_team_dot(const double *x, const double *y, int64_t n)
{
    leap_team_parts sum = {0};
    LEAP_TEAM_FOR(n, { LEAP_PART(sum) += LEAP_AT_I(x) * LEAP_AT_I(y); });
    return leap_team_total(&sum);
}

/* A value that only the first member reads and writes otherwise, for every member. */
LEAP_HD double leap_team_share(const double *value)
{
    return leap_team_sum(leap_team_member() == 0 ? *value : 0.0);
}

LEAP_HD void leap_team_fill(double *to, double value, int64_t n)
{
    for (LEAP_TEAM_EACH(i, n))
        to[i] = value;
}

#endif
