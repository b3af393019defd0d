/* An axis of which the ranks hold consecutive runs, and which is also cut into equal *bands*. The
 * ranks that meet in a band bring its values to any one of them down a binomial tree, so none has
 * more messages than twice the logarithm of their number. */
#ifndef LEAP_MPI_BANDS_H
#define LEAP_MPI_BANDS_H

#include "mpi/grid.h"

typedef struct {
    leap_comm *comm;
    int64_t size, extent; /* of the axis, and of a band but the last */
    int64_t first, end;   /* this rank's indices */
    /* The ranks of a band that a lower rank starts, and of one that a higher rank ends. */
    leap_share lower, upper;
    bool takes_upper_first;
} leap_bands;

/* Collective. comm may be NULL if this rank has the whole axis. */
leap_bands leap_bands_plan(leap_comm *comm, int64_t size, int64_t extent, int64_t n_own);

/* A rank that is to gather several bands takes them in this order, or else each would wait for all
 * those below it. */
typedef enum {
    LEAP_BAND_SHARED_FIRST,
    LEAP_BAND_SHARED_SECOND,
    LEAP_BAND_OWN,     /* no other rank has a part in it */
    LEAP_BAND_FOREIGN, /* this one has none */
} leap_band_kind;

/* Local. Of the band that starts at that index. */
leap_band_kind leap_bands_classify(const leap_bands *bands, int64_t start);

/* The values of a band: [n_runs][its indices][inner]. */
typedef struct {
    int64_t start, n_runs, inner;
} leap_band;

/* Collective over the ranks of a band, of which `turn` chooses one, counting round from the lowest.
 * Returns the band's values there, and NULL on the others. `own` has the same axes, for this rank's
 * indices. scratch has room for the band twice, and own may be its second half. */
const double *leap_bands_gather(const leap_bands *bands, leap_band band, int64_t turn,
                                const double *own, double *scratch[2]);

#endif
