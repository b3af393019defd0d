#include "engine/cuda/memory.h"

#include <math.h>
#include <stdio.h>

/* Advice leaves the rest for NCCL, and for working memory that only a pass can measure. */
static const double usable_share = 0.875;
static const double max_ranks = 1e6;

typedef struct {
    double n_groups, n_shards;
} grid;

/* The smallest grid of such GPUs that would hold the run. Its n_shards is infinite if none would.
 */
static grid find_grid(const leap_cuda_memory_need *need, const leap_cuda_memory_layout *layout,
                      double free_bytes)
{
    grid best = {1.0, INFINITY};
    for (int n_parts = 1; n_parts <= layout->n_chains; n_parts++) {
        const double chain_share = ceil((double)layout->n_chains / n_parts) / layout->n_chains;
        const double room =
            usable_share * free_bytes - need->fixed_bytes - chain_share * need->chain_bytes;
        if (room <= 0.0 || (!layout->has_rows && room < need->data_bytes))
            continue;
        const grid candidate = {
            .n_groups = (double)layout->n_groups * n_parts,
            .n_shards =
                layout->has_rows ? fmax(1.0, ceil(layout->n_shards * need->data_bytes / room)) : 1,
        };
        if (candidate.n_groups * candidate.n_shards < best.n_groups * best.n_shards)
            best = candidate;
    }
    return best;
}

leap_status leap_cuda_memory_check(leap_queue *queue, const leap_cuda_memory_need *need,
                                   const leap_cuda_memory_layout *layout, leap_error *err)
{
    size_t unused_bytes = 0, total_bytes = 0;
    LEAP_QUEUE_CALL(queue, cuMemGetInfo, &unused_bytes, &total_bytes);
    const double free_bytes =
        fmin((double)(unused_bytes + queue->held_bytes), (double)queue->gpu->free_bytes);
    const double needed_bytes = need->data_bytes + need->chain_bytes + need->fixed_bytes;
    if (queue->status != LEAP_OK || needed_bytes <= free_bytes)
        return leap_queue_status(queue, err);
    const grid fit = find_grid(need, layout, free_bytes);
    char advice[128] = "No number of ranks would fit on such GPUs: use --device cpu";
    if (fit.n_groups * fit.n_shards <= max_ranks)
        snprintf(advice, sizeof advice,
                 "About %.0f ranks would fit, each with such a GPU, and --shards %.0f",
                 fit.n_groups * fit.n_shards, fit.n_shards);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "too little memory on GPU %d (%s): %.0f bytes needed, %.0f bytes free. %s",
                     queue->gpu->ordinal, queue->gpu->name, needed_bytes, free_bytes, advice);
}
