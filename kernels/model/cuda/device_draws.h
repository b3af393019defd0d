/* The fixed code of a CUDA file that also has the kernels of a draw: see kernels/model/draws.h. */
#ifndef LEAP_KERNELS_MODEL_CUDA_DEVICE_DRAWS_H
#define LEAP_KERNELS_MODEL_CUDA_DEVICE_DRAWS_H

/* First, since it silences the warnings about functions that a program does not use. */
#include "kernels/model/cuda/device.h"

#include "kernels/math/random.h"
#include "kernels/model/draws.h"

#ifdef __CUDACC__

#define LEAP_DRAW_KERNEL(name)                                      \
    extern "C" __global__ void __launch_bounds__(LEAP_TEAM_THREADS) \
        name(const leap_draw_launch launch)

LEAP_INLINE int64_t leap_thread(void)
{
    return (int64_t)blockIdx.x * LEAP_TEAM_THREADS + threadIdx.x;
}

#define LEAP_ACROSS_GRID(i, n) \
    int64_t i = leap_thread(); \
    i < (n);                   \
    i += (int64_t)gridDim.x * LEAP_TEAM_THREADS

/* A thread takes its rows in order, and stops at the first that fails. */
struct leap_row_failure {
    int64_t row = INT64_MAX, site = 0;
    double values[LEAP_MAX_MESSAGE_VALUES] = {};
};

/* The scratch was measured, so it cannot run out. */
#define LEAP_ENTER_DRAW()                                                                   \
    const uint64_t seed = launch.seed, chain = launch.chain, iteration = launch.iteration;  \
    const int64_t shard = launch.shard, n_shards = launch.n_shards, n_rows = launch.n_rows; \
    leap_word *const record =                                                               \
        launch.records + (int64_t)blockIdx.x * (LEAP_RECORD_TOTALS + launch.n_totals);      \
    leap_stack stack = {launch.scratch + leap_thread() * launch.n_scratch,                  \
                        1,                                                                  \
                        0,                                                                  \
                        launch.n_scratch,                                                   \
                        nullptr,                                                            \
                        nullptr};                                                           \
    leap_stack *const context = &stack;                                                     \
    leap_row_failure failure

template <typename... Values>
LEAP_INLINE void leap_fail_row(leap_row_failure &failure, int64_t row, int site, Values... values)
{
    failure.row = row;
    failure.site = site;
    double *next = failure.values;
    const int in_order[] = {0, (*next++ = values, 0)...};
    (void)in_order;
}

/* Combines two words. For the kinds of ints, the doubles carry their bits. */
LEAP_INLINE double leap_combine(leap_total_kind kind, double a, double b)
{
    const int64_t i = LEAP_FROM_WORD_int64_t(a), j = LEAP_FROM_WORD_int64_t(b);
    switch (kind) {
    case LEAP_REAL_SUM:
        return a + b;
    case LEAP_REAL_MIN:
        return fmin(a, b);
    case LEAP_REAL_MAX:
        return fmax(a, b);
    case LEAP_INT_SUM:
        return leap_to_word((int64_t)((uint64_t)i + (uint64_t)j));
    case LEAP_INT_MIN:
        return i < j ? a : b;
    default:
        return i < j ? b : a;
    }
}

LEAP_INLINE double leap_block_combine(leap_total_kind kind, double word)
{
    return leap_block_reduce(word, [kind](double a, double b) { return leap_combine(kind, a, b); });
}

LEAP_INLINE void leap_record_total(leap_word *record, int total, leap_total_kind kind, double word)
{
    word = leap_block_combine(kind, word);
    if (threadIdx.x == 0)
        record[LEAP_RECORD_TOTALS + total].real = word;
}

/* True on the one thread with the block's first failure or, if there is none, on its first. */
LEAP_INLINE bool leap_fails_first(int64_t row)
{
    const int64_t first =
        LEAP_FROM_WORD_int64_t(leap_block_combine(LEAP_INT_MIN, leap_to_word(row)));
    return first == INT64_MAX ? threadIdx.x == 0 : row == first;
}

LEAP_INLINE void leap_record_failure(leap_word *record, const leap_row_failure &failure)
{
    if (!leap_fails_first(failure.row))
        return;
    record[LEAP_RECORD_ROW].integer = failure.row;
    record[LEAP_RECORD_SITE].integer = failure.site;
    for (int i = 0; i < LEAP_MAX_MESSAGE_VALUES; i++)
        record[LEAP_RECORD_VALUES + i].real = failure.values[i];
}

LEAP_DRAW_KERNEL(leap_gather)
{
    leap_word *const records = launch.records;
    const int64_t length = LEAP_RECORD_TOTALS + launch.n_totals;
    const leap_word *first = records;
    int64_t row = INT64_MAX;
    for (LEAP_STRIDED(block, launch.n_rows)) {
        if (records[block * length + LEAP_RECORD_ROW].integer < row) {
            first = records + block * length;
            row = first[LEAP_RECORD_ROW].integer;
        }
    }
    if (leap_fails_first(row))
        for (int i = 0; i < LEAP_RECORD_TOTALS; i++)
            records[i] = first[i];
    for (int total = 0; total < launch.n_totals; total++) {
        const leap_total_kind kind = (leap_total_kind)launch.words[total].integer;
        const leap_word *parts = records + LEAP_RECORD_TOTALS + total;
        double word = kind == LEAP_REAL_SUM || kind == LEAP_INT_SUM ? 0.0 : parts[0].real;
        for (LEAP_STRIDED(block, launch.n_rows))
            word = leap_combine(kind, word, parts[block * length].real);
        leap_record_total(records, total, kind, word);
    }
}

LEAP_DRAW_KERNEL(leap_fill)
{
    for (LEAP_ACROSS_GRID(i, launch.n_rows))
        ((int64_t *)launch.words[0].array)[i] = launch.words[1].integer;
}

/* A wide sum is an exact sum whose digits reach every double, since a draw's terms, unlike a
 * gradient's, may all be tiny. Its last word marks the terms that are not finite. */
enum { LEAP_HAS_PLUS_INFINITY = 1, LEAP_HAS_MINUS_INFINITY = 2, LEAP_LEAST_BIT = -1074 };

LEAP_INLINE void leap_add_to_element(leap_word *sums, int64_t element, double x)
{
    unsigned long long *words = (unsigned long long *)sums + element * LEAP_WIDE_WORDS;
    const uint64_t bits = (uint64_t)__double_as_longlong(x), hidden = UINT64_C(1) << 52;
    const int exponent = (int)(bits >> 52 & 0x7ff);
    if (exponent == 0x7ff) /* NaN is marked as both infinities */
        atomicOr(&words[LEAP_WIDE_WORDS - 1],
                 (unsigned long long)((x < 0.0 ? 0 : LEAP_HAS_PLUS_INFINITY) |
                                      (x > 0.0 ? 0 : LEAP_HAS_MINUS_INFINITY)));
    else if (x != 0.0)
        leap_add_digits(words, (bits & (hidden - 1)) | (exponent ? hidden : 0),
                        exponent ? exponent - 1 : 0, x < 0.0);
}

LEAP_INLINE void leap_add_to_element(int64_t *array, int64_t element, int64_t n)
{
    leap_send_addition((unsigned long long *)array + element, (unsigned long long)n);
}

LEAP_DRAW_KERNEL(leap_add_wide_sums)
{
    for (LEAP_ACROSS_GRID(i, launch.n_rows)) {
        int64_t *const words = (int64_t *)launch.words[1].array + i * LEAP_WIDE_WORDS;
        const int64_t marks = words[LEAP_WIDE_WORDS - 1];
        double total = (marks & LEAP_HAS_PLUS_INFINITY ? HUGE_VAL : 0.0) -
                       (marks & LEAP_HAS_MINUS_INFINITY ? HUGE_VAL : 0.0);
        for (int digit = 0; digit < LEAP_WIDE_WORDS - 1; digit++) {
            total += ldexp((double)words[digit], LEAP_LEAST_BIT + digit * LEAP_DIGIT_BITS);
            words[digit] = 0;
        }
        words[LEAP_WIDE_WORDS - 1] = 0;
        ((double *)launch.words[0].array)[i] += total;
    }
}

#endif
#endif
