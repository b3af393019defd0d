/* The fixed code that every generated C file starts from. */
#ifndef LEAP_KERNELS_MODEL_SUPPORT_H
#define LEAP_KERNELS_MODEL_SUPPORT_H

#include "kernels/model/abi.h"
#include "kernels/model/common.h"
#include "kernels/model/routine.h"
#include "kernels/model/scan.h"
#include "kernels/simd/simd.h"

/* A function names all that it might need, and the C compiler drops the rest. */
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

/* A tile of a matrix arrives in a burst and is then worked on from cache. Asking for later words at
 * every load keeps the memory busy meanwhile. */
#define LEAP_PREFETCH(word) __builtin_prefetch((const void *)((uintptr_t)(word) + 8192))

/* The lanes of a vector from narrow numbers that lie side by side. GCC makes one instruction of
 * this, and a dozen of __builtin_convertvector. */
#define LEAP_WIDEN_x2(first) (first)[0], (first)[1]
#define LEAP_WIDEN_x4(first) LEAP_WIDEN_x2(first), LEAP_WIDEN_x2((first) + 2)
#define LEAP_WIDEN_x8(first) LEAP_WIDEN_x4(first), LEAP_WIDEN_x4((first) + 4)

/* Whether an array of sums is short enough to have a copy with a lane for each row, which is of use
 * only while it stays in the first cache. */
#define LEAP_IS_SHORT(length, words_each) ((length) <= 4096 / (words_each))

#define LEAP_ALIGNED _Alignas(LEAP_ALIGNMENT)

/* count words of scratch, or NULL. Setting scratch_used back releases them. */
static inline void *leap_scratch(leap_context *context, int64_t count)
{
    const int64_t line = LEAP_ALIGNMENT / sizeof(double);
    int64_t start = context->scratch_used;
    if (LEAP_UNLIKELY(start < context->chunk_start || count >= context->chunk_end - start))
        return context->runtime->more_scratch(context, count);
    context->scratch_used = start + (count / line + 1) * line;
    return context->chunk + (start - context->chunk_start);
}

/* For functions with the locals context, tape_top and tape_end. */
#define LEAP_TAPE_LACKS(n_words)                                                             \
    (tape_end - tape_top < (ptrdiff_t)sizeof(double) * (n_words) &&                          \
     (tape_top = context->runtime->more_tape(context, tape_top, sizeof(double) * (n_words)), \
      tape_end = context->tape_end, !tape_top))
#define LEAP_TAPE_PUSH(type, value) \
    (((struct LEAP_ON_TAPE(type) *)tape_top)->item = (value), tape_top += LEAP_TAPE_BYTES(type))
#define LEAP_TAPE_POP(type) \
    (tape_top -= LEAP_TAPE_BYTES(type), ((struct LEAP_ON_TAPE(type) *)tape_top)->item)
#define LEAP_TAPE_BYTES(type) \
    ((sizeof(type) + sizeof(double) - 1) / sizeof(double) * sizeof(double))
#define LEAP_ON_TAPE(type)             \
    __attribute__((packed, may_alias)) \
    {                                  \
        type item;                     \
    }

/* Reports the lanes of `fails` to the site in scope, with the message's values for them. */
#define LEAP_REPORT(n_lanes, chain, fails, ...)                                                \
    context->runtime->fail(                                                                    \
        context, &site, chain, n_lanes,                                                        \
        (const double *)(const leap_real_x##n_lanes[]){                                        \
            leap_select_x##n_lanes(fails, leap_splat_x##n_lanes(1), leap_splat_x##n_lanes(0)), \
            __VA_ARGS__})

#endif
