/* Sizes and places in arrays, for generated C and CUDA alike. */
#ifndef LEAP_KERNELS_MODEL_COMMON_H
#define LEAP_KERNELS_MODEL_COMMON_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/portable.h"

#define LEAP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A product of sizes, in which a negative one counts as 0. Overflow gives one too large to have. */
LEAP_HD int64_t leap_size(int64_t a, int64_t b)
{
    if (a <= 0 || b <= 0)
        return 0;
    return (double)a * (double)b < 0x1p62 ? a * b : INT64_MAX;
}

LEAP_HD int64_t leap_at_least_one(int64_t count)
{
    return count > 1 ? count : 1;
}

/* The 8-byte words that hold count elements of that many bytes. */
LEAP_HD int64_t leap_words_of(int64_t count, int bytes)
{
    return (count - 1) / (8 / bytes) + 1;
}

LEAP_HD bool leap_in_range(int64_t index, int64_t size)
{
    return index >= 0 && index < size;
}

/* Where a row's column lies in an array stored by column within tiles of `tile` rows. */
LEAP_HD int64_t leap_tiled(int64_t row, int64_t column, int64_t n_columns, int64_t tile)
{
    int64_t lane = row & (tile - 1);
    return (row - lane) * n_columns + column * tile + lane;
}

#endif
