/* The ranks as a grid of chain groups by shards. A group's ranks are consecutive, which keeps its
 * all-reduce within a node where it fits. */
#ifndef LEAP_MPI_GRID_H
#define LEAP_MPI_GRID_H

#include <stdint.h>

#include "mpi/comm.h"

typedef struct {
    int64_t first, count;
} leap_share;

/* One of n_parts consecutive parts of n_items. They differ by at most one, and the larger come
 * first. */
leap_share leap_share_of(int64_t n_items, int64_t n_parts, int64_t part);

typedef struct {
    leap_comm *world; /* not owned */
    leap_comm *group; /* the ranks that share this rank's chains, in the order of their shards */
    leap_comm *peers; /* the ranks with this rank's shard, one from each group */
    int n_groups, n_shards;
    int group_index, shard;
    leap_share chains; /* this group's: none if there are more groups than chains */
} leap_grid;

/* Collective. n_shards divides the number of ranks. */
leap_grid leap_grid_create(leap_comm *world, int n_shards, int64_t n_chains);
/* Collective. Accepts a zeroed grid. */
void leap_grid_destroy(leap_grid *grid);

#endif
