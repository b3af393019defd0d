#include "io/digests.h"

#include <string.h>

leap_likeness leap_digests_compare(const leap_data_digest *a, const leap_data_digest *b)
{
    if (a->has_ints && b->has_ints)
        return a->as_ints == b->as_ints ? LEAP_DIGESTS_AGREE : LEAP_DIGESTS_DIFFER;
    if (a->has_reals && b->has_reals)
        return a->as_reals == b->as_reals ? LEAP_DIGESTS_AGREE : LEAP_DIGESTS_DIFFER;
    return LEAP_DIGESTS_UNKNOWN;
}

const leap_data_digest *leap_digests_find(leap_digests digests, const char *name)
{
    for (int i = 0; i < digests.count; i++)
        if (strcmp(digests.items[i].name, name) == 0)
            return &digests.items[i];
    return NULL;
}

const leap_data_digest *leap_digests_find_alike(leap_digests digests,
                                                const leap_data_digest *digest)
{
    const leap_data_digest *best = NULL;
    leap_likeness most = LEAP_DIGESTS_DIFFER;
    for (int i = 0; i < digests.count; i++) {
        const leap_likeness likeness = leap_digests_compare(&digests.items[i], digest);
        best = likeness > most ? &digests.items[i] : best;
        most = likeness > most ? likeness : most;
    }
    return best;
}
