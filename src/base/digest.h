/* Hashes of numbers and texts, the same on every machine. */
#ifndef LEAP_BASE_DIGEST_H
#define LEAP_BASE_DIGEST_H

#include <stdint.h>
#include <string.h>

/* An element's hash. A sum of these does not depend on how the elements are divided. The mix is
 * SplitMix64's. */
static inline uint64_t leap_digest_of(int64_t position, int64_t bits)
{
    uint64_t z = (uint64_t)bits + ((uint64_t)position + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

static inline uint64_t leap_digest_of_real(int64_t position, double value)
{
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return leap_digest_of(position, bits);
}

/* Of values[count], the first of which has that position. */
static inline uint64_t leap_digest_of_reals(int64_t position, const double *values, int64_t count)
{
    uint64_t digest = 0;
    for (int64_t i = 0; i < count; i++)
        digest += leap_digest_of_real(position + i, values[i]);
    return digest;
}

/* The digest of a sequence, from that of its start and what follows. */
static inline uint64_t leap_digest_add(uint64_t digest, uint64_t next)
{
    return leap_digest_of((int64_t)digest, (int64_t)next);
}

/* text may be NULL. */
static inline uint64_t leap_digest_add_text(uint64_t digest, const char *text)
{
    for (; text && *text; text++)
        digest = leap_digest_add(digest, (unsigned char)*text);
    return leap_digest_add(digest, 0);
}

#endif
