#include "mpi/grid.h"

#include <assert.h>

leap_share leap_share_of(int64_t n_items, int64_t n_parts, int64_t part)
{
    const int64_t least = n_items / n_parts, n_larger = n_items % n_parts;
    return (leap_share){
        .first = part * least + (part < n_larger ? part : n_larger),
        .count = least + (part < n_larger),
    };
}

leap_grid leap_grid_create(leap_comm *world, int n_shards, int64_t n_chains)
{
    assert(leap_comm_size(world) % n_shards == 0);
    leap_grid grid = {
        .world = world,
        .n_groups = leap_comm_size(world) / n_shards,
        .n_shards = n_shards,
        .group_index = leap_comm_rank(world) / n_shards,
        .shard = leap_comm_rank(world) % n_shards,
    };
    grid.group = leap_comm_select(world, grid.group_index * n_shards, 1, n_shards);
    grid.peers = leap_comm_select(world, grid.shard, n_shards, grid.n_groups);
    grid.chains = leap_share_of(n_chains, grid.n_groups, grid.group_index);
    return grid;
}

void leap_grid_destroy(leap_grid *grid)
{
    leap_comm_destroy(grid->group);
    leap_comm_destroy(grid->peers);
    *grid = (leap_grid){0};
}
