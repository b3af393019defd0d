/* Philox 4x64-10 (Salmon et al. 2011, section 3.3) for a GPU, where NVRTC cannot take Random123's
 * headers: they need the C++ library. A test holds the two equal. */
#ifndef LEAP_KERNELS_MATH_PHILOX_H
#define LEAP_KERNELS_MATH_PHILOX_H

#include <stdint.h>

#include "kernels/portable.h"

typedef struct {
    uint64_t v[4];
} leap_philox_block;

/* The upper 64 bits of a product. */
LEAP_HD uint64_t leap_philox_high(uint64_t a, uint64_t b)
{
    const uint64_t half = 0xffffffffu;
    const uint64_t first = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32);
    const uint64_t second = (a & half) * (b >> 32) + (first & half);
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

LEAP_HD leap_philox_block leap_philox(leap_philox_block x, uint64_t key0, uint64_t key1)
{
    const uint64_t factor0 = 0xd2e7470ee14c6c93u, factor2 = 0xca5a826395121157u;
    for (int round = 0; round < 10; round++) {
        const leap_philox_block next = {
            {leap_philox_high(factor2, x.v[2]) ^ x.v[1] ^ key0, factor2 * x.v[2],
             leap_philox_high(factor0, x.v[0]) ^ x.v[3] ^ key1, factor0 * x.v[0]}};
        x = next;
        key0 += 0x9e3779b97f4a7c15u;
        key1 += 0xbb67ae8584caa73bu;
    }
    return x;
}

#endif
