/* Brings each tile of a draw whole to the one rank that writes it. Tiles with the same indices
 * along the sharded axis make a band (mpi/bands.h). The shards of a band take turns with the tiles
 * of a long variable, each of which is a large write in itself. Those of another variable go to the
 * first of them, which holds them for several draws. Private to io/. */
#ifndef LEAP_IO_TRACE_GATHER_H
#define LEAP_IO_TRACE_GATHER_H

#include "io/trace/layout.h"
#include "mpi/bands.h"

/* A tile that this rank has a part in. */
typedef struct {
    int64_t tile;
    int64_t nth; /* among those that it always writes, or -1 */
} leap_gather_step;

typedef struct {
    const leap_store *store;
    leap_bands bands;
    int64_t inner; /* the elements at one index of the axis */
    bool takes_turns;
    int64_t n_steps, n_own;
    leap_gather_step *steps; /* in the order in which they must be taken */
} leap_gather;

/* Collective over the group if the column is sharded, and otherwise gives this rank every tile. The
 * store must outlive the gather. False if memory is exhausted here. The caller frees steps. */
bool leap_gather_plan(leap_gather *gather, leap_comm *group, const leap_column *column,
                      const leap_store *store);

/* Collective over the ranks that have a part in the tile. Returns its values if this rank is to
 * write them in this turn. Those are among `own`, this rank's of the whole draw, or in scratch,
 * which has room for a chunk twice. */
const double *leap_gather_take(const leap_gather *gather, int64_t tile, int64_t turn,
                               const double *own, double *scratch[2]);

#endif
