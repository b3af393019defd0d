#include "mpi/bands.h"

#include <string.h>

#include "base/minmax.h"
#include "mpi/doubling.h"
#include "mpi/exchange.h"
#include "mpi/sums.h"

leap_bands leap_bands_plan(leap_comm *comm, int64_t size, int64_t extent, int64_t n_own)
{
    leap_bands b = {comm, size, extent, .end = n_own};
    if (!comm)
        return b;
    b.first = n_own;
    leap_comm_sum_lower_ranks(comm, &b.first, 1);
    b.end = b.first + n_own;
    const int64_t rank = leap_comm_rank(comm);
    const bool starts_band = (b.first + extent - 1) / extent * extent < b.end;
    const bool ends_band = leap_min((b.first / extent + 1) * extent, size) <= b.end && n_own > 0;
    const int64_t starter = leap_max(leap_comm_max_before(comm, starts_band ? rank : 0), 0);
    const int64_t none = -leap_comm_size(comm);
    const int64_t ender = -leap_max(leap_comm_max_after(comm, ends_band ? -rank : none), none);
    b.lower = (leap_share){starter, (ends_band ? rank : ender) - starter + 1};
    b.upper = (leap_share){rank, ender - rank + 1};
    int64_t n_shared = starts_band && b.end % extent != 0 && b.end < size;
    leap_comm_sum_lower_ranks(comm, &n_shared, 1);
    b.takes_upper_first = n_shared % 2 == 0;
    return b;
}

leap_band_kind leap_bands_classify(const leap_bands *bands, int64_t start)
{
    const int64_t end = leap_min(start + bands->extent, bands->size);
    const bool starts_here = start >= bands->first && start < bands->end;
    if (starts_here && end <= bands->end)
        return LEAP_BAND_OWN;
    if (!starts_here && !(start < bands->first && bands->first < end))
        return LEAP_BAND_FOREIGN;
    return starts_here == bands->takes_upper_first ? LEAP_BAND_SHARED_FIRST
                                                   : LEAP_BAND_SHARED_SECOND;
}

/* Some indices of a band, counted from its start, and their place among its values. */
typedef struct {
    leap_band band;
    int64_t length; /* of the band */
    leap_share indices;
} part;

static size_t count_run_bytes(const part *p)
{
    return (size_t)(p->indices.count * p->band.inner) * sizeof(double);
}

static void unpack(const part *p, const double *packed, double *whole)
{
    for (int64_t i = 0; i < p->band.n_runs; i++)
        memcpy(whole + (i * p->length + p->indices.first) * p->band.inner,
               packed + i * p->indices.count * p->band.inner, count_run_bytes(p));
}

static void send_part(leap_comm *comm, const part *p, int to, double *scratch[2])
{
    for (int64_t i = 0; i < p->band.n_runs; i++)
        memcpy(scratch[1] + i * p->indices.count * p->band.inner,
               scratch[0] + (i * p->length + p->indices.first) * p->band.inner, count_run_bytes(p));
    leap_comm_exchange(comm, to, &p->indices, sizeof p->indices, to, NULL, 0);
    leap_comm_exchange(comm, to, scratch[1], (size_t)p->band.n_runs * count_run_bytes(p), to, NULL,
                       0);
}

/* Adds the indices that adjoin those of the part. */
static void receive_part(leap_comm *comm, part *p, int from, double *scratch[2])
{
    part next = *p;
    leap_comm_exchange(comm, from, NULL, 0, from, &next.indices, sizeof next.indices);
    leap_comm_exchange(comm, from, NULL, 0, from, scratch[1],
                       (size_t)p->band.n_runs * count_run_bytes(&next));
    unpack(&next, scratch[1], scratch[0]);
    p->indices.first = leap_min(p->indices.first, next.indices.first);
    p->indices.count += next.indices.count;
}

/* The rank that gathers a subtree, which has up to `width` of the band's n_ranks from `first`. It
 * has the root's low bits, as far as such a rank exists. */
static int64_t find_gatherer(int64_t first, int64_t width, int64_t n_ranks, int64_t root)
{
    for (width /= 2; width > 0; width /= 2)
        first += (root & width) && first + width < n_ranks ? width : 0;
    return first;
}

const double *leap_bands_gather(const leap_bands *bands, leap_band band, int64_t turn,
                                const double *own, double *scratch[2])
{
    if (leap_bands_classify(bands, band.start) == LEAP_BAND_OWN)
        return own;
    const leap_share ranks = band.start < bands->first ? bands->lower : bands->upper;
    part p = {band, .length = leap_min(bands->extent, bands->size - band.start)};
    p.indices.first = leap_max(bands->first - band.start, 0);
    p.indices.count = leap_min(bands->end - band.start, p.length) - p.indices.first;
    unpack(&p, own, scratch[0]);
    const int64_t self = leap_comm_rank(bands->comm) - ranks.first, root = turn % ranks.count;
    for (int64_t width = 1; width < ranks.count; width *= 2) {
        const int64_t sibling = (self & -width) ^ width;
        if (sibling >= ranks.count)
            continue;
        const int peer = (int)(ranks.first + find_gatherer(sibling, width, ranks.count, root));
        if (find_gatherer(self & -(2 * width), 2 * width, ranks.count, root) != self) {
            send_part(bands->comm, &p, peer, scratch);
            return NULL;
        }
        receive_part(bands->comm, &p, peer, scratch);
    }
    return scratch[0];
}
