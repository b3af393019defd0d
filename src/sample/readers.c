#include "sample/readers.h"

#include "base/minmax.h"

/* With no more chain groups than this, the first reads all their chains. */
enum { UNDIVIDED_GROUPS = 8 };

leap_status leap_readers_run(const leap_job *job, int n_shards, leap_reading *read,
                             const void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const int n_busy = (int)leap_min(grid->n_groups, job->n_chains);
    leap_status st = LEAP_OK;
    if (grid->shard < n_shards && n_busy > UNDIVIDED_GROUPS) {
        const bool is_busy = grid->group_index < n_busy;
        leap_comm *part = leap_comm_select(grid->peers, is_busy ? 0 : n_busy, 1,
                                           is_busy ? n_busy : grid->n_groups - n_busy);
        st = is_busy ? read(job, part, context, err) : LEAP_OK;
        leap_comm_destroy(part);
    } else if (grid->shard < n_shards && grid->group_index == 0) {
        st = read(job, NULL, context, err);
    }
    return leap_comm_agree(grid->world, st, err);
}
