/* Counter-based random numbers: each is a pure function of its five coordinates. */
#ifndef LEAP_KERNELS_MATH_RANDOM_H
#define LEAP_KERNELS_MATH_RANDOM_H

#include <stdint.h>

#include "kernels/portable.h"

#ifdef __CUDACC__
#include "kernels/math/philox.h"
typedef leap_philox_block leap_random_block;
#else
/* Random123 would otherwise include the x86 intrinsics, which take long to compile. */
#ifndef R123_USE_SSE
#define R123_USE_SSE 0
#endif
#include <Random123/philox.h>
typedef philox4x64_ctr_t leap_random_block;
#endif

/* The values are part of what a seed means. */
typedef enum {
    LEAP_RANDOM_TRANSFORMED_DATA = 0,
    LEAP_RANDOM_GENERATED = 1,
    LEAP_RANDOM_INITIAL = 2,
    LEAP_RANDOM_MOMENTUM = 3,
    LEAP_RANDOM_DIRECTION = 4,
    LEAP_RANDOM_PROPOSAL = 5,
    LEAP_RANDOM_STEP_SIZE = 6,
    LEAP_RANDOM_RESAMPLING = 16,
    LEAP_RANDOM_MODE_SEARCH = 17,
    LEAP_RANDOM_PROBE = 18,
} leap_random_purpose;

/* 256 random bits, from Philox 4x64-10 (Salmon et al. 2011). */
LEAP_HD leap_random_block leap_random_bits(uint64_t seed, uint64_t chain, uint64_t iteration,
                                           leap_random_purpose purpose, uint64_t index)
{
    const leap_random_block counter = {{index, iteration, (uint64_t)purpose, 0}};
#ifdef __CUDACC__
    return leap_philox(counter, seed, chain);
#else
    const philox4x64_key_t key = {{seed, chain}};
    return philox4x64_R(10, counter, key);
#endif
}

/* The middle of one of 2^52 equal parts of the unit interval, so never 0 or 1. */
LEAP_HD double leap_random_to_unit(uint64_t bits)
{
    return ((double)(int64_t)(bits >> 12) + 0.5) / 4503599627370496.0;
}

/* Uniform, strictly inside (0, 1). */
LEAP_HD double leap_random_uniform(uint64_t seed, uint64_t chain, uint64_t iteration,
                                   leap_random_purpose purpose, uint64_t index)
{
    return leap_random_to_unit(leap_random_bits(seed, chain, iteration, purpose, index).v[0]);
}

#endif
