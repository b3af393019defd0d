/* Brings each tile of a draw whole to the one rank that writes it: the shard that has its first
 * element. Tiles with the same indices along the sharded axis make a *band*. The shards that meet
 * in a band send their parts down a binomial tree, so none has more messages for a tile than the
 * logarithm of their number. Private to io/. */
#ifndef LEAP_IO_TRACE_GATHER_H
#define LEAP_IO_TRACE_GATHER_H

#include "io/trace/layout.h"
#include "mpi/doubling.h"

/* A tile that this rank has a part in. */
typedef struct {
    int64_t tile;
    int64_t band_end; /* along the axis */
    bool is_own, is_shared;
} leap_gather_step;

typedef struct {
    leap_comm *group;
    const leap_store *store;
    /* The axis has `size` indices of `inner` elements each. This rank has those up to `end`. */
    int64_t size, inner, first, end;
    int64_t distance;              /* from the writer of the band in which those start */
    int64_t ahead[LEAP_DOUBLINGS]; /* the higher ranks' first indices */
    int64_t n_steps, n_own;
    leap_gather_step *steps; /* in the order in which they must be taken */
} leap_gather;

/* Collective over the group if the column is sharded, and otherwise gives this rank every tile. The
 * store must outlive the gather. False if memory is exhausted here. The caller frees steps. */
bool leap_gather_plan(leap_gather *gather, leap_comm *group, const leap_column *column,
                      const leap_store *store);

/* Collective over the ranks that have a part in the tile. Returns its values if it is this rank's
 * own. Those are among `own`, this rank's of the whole draw, or in scratch, which has room for two
 * chunks. */
const double *leap_gather_take(const leap_gather *gather, const leap_gather_step *step,
                               const double *own, double *scratch);

#endif
