/* The lesser and the greater of two counts, or of two sizes. */
#ifndef LEAP_BASE_MINMAX_H
#define LEAP_BASE_MINMAX_H

#include <stddef.h>
#include <stdint.h>

static inline int64_t leap_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t leap_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline size_t leap_min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t leap_max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

#endif
