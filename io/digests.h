/* Digests of data variables, as docs/formats.md defines them, by which data are told from other
 * data without their values. */
#ifndef LEAP_IO_DIGESTS_H
#define LEAP_IO_DIGESTS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint64_t as_ints, as_reals;
    bool has_ints, has_reals; /* whether those are known */
} leap_data_digest;

typedef struct {
    leap_data_digest *items;
    int count;
} leap_digests;

typedef enum { LEAP_DIGESTS_DIFFER, LEAP_DIGESTS_UNKNOWN, LEAP_DIGESTS_AGREE } leap_likeness;

leap_likeness leap_digests_compare(const leap_data_digest *a, const leap_data_digest *b);
/* The first of that name, or NULL. */
const leap_data_digest *leap_digests_find(leap_digests digests, const char *name);
/* The one that is most like it, under any name, or NULL if all differ. */
const leap_data_digest *leap_digests_find_alike(leap_digests digests,
                                                const leap_data_digest *digest);

#endif
