/* The little-endian numbers of HDF5's structures. Private to io/. */
#ifndef LEAP_IO_HDF5_BYTES_H
#define LEAP_IO_HDF5_BYTES_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t leap_h5_decode(const uint8_t *bytes, size_t n_bytes)
{
    uint64_t value = 0;
    while (n_bytes-- > 0)
        value = value << 8 | bytes[n_bytes];
    return value;
}

static inline void leap_h5_encode(uint8_t *bytes, size_t n_bytes, uint64_t value)
{
    for (size_t i = 0; i < n_bytes; i++, value >>= 8)
        bytes[i] = (uint8_t)value;
}

#endif
