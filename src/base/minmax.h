/* The lesser and the greater of two counts. */
#ifndef LEAP_BASE_MINMAX_H
#define LEAP_BASE_MINMAX_H

#include <stdint.h>

static inline int64_t leap_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t leap_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
