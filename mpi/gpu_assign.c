#include "mpi/gpu_assign.h"

#include <stdlib.h>
#include <string.h>

/* Room for one item from each rank. */
static void *allocate(const leap_comm *comm, size_t size)
{
    void *items = calloc((size_t)leap_comm_size(comm), size);
    if (!items)
        leap_comm_abort("out of memory");
    return items;
}

static int count_uses(const leap_uuid *taken, int n_taken, const leap_uuid *uuid)
{
    int n_uses = 0;
    for (int i = 0; i < n_taken; i++)
        n_uses += memcmp(&taken[i], uuid, sizeof *uuid) == 0;
    return n_uses;
}

static int find_least_used(const leap_uuid *taken, int n_taken, const leap_visible_gpus *visible)
{
    int best = 0;
    for (int i = 1; i < visible->count; i++) {
        if (count_uses(taken, n_taken, &visible->uuids[i]) <
            count_uses(taken, n_taken, &visible->uuids[best]))
            best = i;
    }
    return best;
}

leap_assignment leap_assign_gpu(leap_comm *world, const leap_visible_gpus *visible)
{
    leap_comm *node = leap_comm_split_node(world);
    leap_visible_gpus *by_rank = allocate(node, sizeof *by_rank);
    leap_uuid *taken = allocate(node, sizeof *taken);
    leap_comm_gather_all(node, visible, sizeof *visible, by_rank);
    leap_assignment mine = {.ordinal = -1};
    int n_taken = 0;
    for (int count = 1; count <= LEAP_MAX_VISIBLE_GPUS; count++) {
        for (int rank = 0; rank < leap_comm_size(node); rank++) {
            if (by_rank[rank].count != count)
                continue;
            const int ordinal = find_least_used(taken, n_taken, &by_rank[rank]);
            taken[n_taken++] = by_rank[rank].uuids[ordinal];
            if (rank == leap_comm_rank(node))
                mine.ordinal = ordinal;
        }
    }
    if (mine.ordinal >= 0)
        mine.n_sharing = count_uses(taken, n_taken, &visible->uuids[mine.ordinal]);
    free(taken);
    free(by_rank);
    leap_comm_destroy(node);
    return mine;
}

bool leap_assign_is_shared(leap_comm *comm, const leap_uuid *uuid)
{
    leap_comm *node = leap_comm_split_node(comm);
    leap_uuid *by_rank = allocate(node, sizeof *by_rank);
    leap_comm_gather_all(node, uuid, sizeof *uuid, by_rank);
    const bool is_shared = count_uses(by_rank, leap_comm_size(node), uuid) > 1;
    free(by_rank);
    leap_comm_destroy(node);
    return is_shared;
}
