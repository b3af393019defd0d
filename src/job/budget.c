#include "job/budget.h"

#include <math.h>
#include <unistd.h>

#include "job/cgroup.h"

enum { MAX_SHARDS = 1000000 };

double leap_budget_find(leap_comm *world, const char **source)
{
    leap_comm *node = leap_comm_split_node(world);
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double allowed = leap_memory_limit(LEAP_OWN_CONTROL_GROUPS);
    /* The lowest bit says which. */
    int64_t least = (int64_t)(fmin(installed, allowed) / leap_comm_size(node)) / 2 * 2;
    least += allowed < installed;
    leap_comm_destroy(node);
    leap_comm_min_int64(world, &least, 1);
    *source = least % 2 ? "its control group's limit" : "its node's memory";
    return (double)least;
}

leap_status leap_budget_check(const leap_layout_request *request, int n_shards, const char *source,
                              leap_error *err)
{
    if (leap_layout_fits(request, n_shards))
        return LEAP_OK;
    const bool is_host = leap_layout_host_bytes(request, n_shards) > request->host_bytes;
    leap_error_set(err,
                   "too little memory: with %d shard%s, each rank needs about %.0f bytes, and its "
                   "share of %s is %.0f bytes",
                   n_shards, n_shards == 1 ? "" : "s",
                   (is_host ? leap_layout_host_bytes : leap_layout_gpu_bytes)(request, n_shards),
                   is_host ? source : "its GPU's memory",
                   is_host ? request->host_bytes : (double)request->gpu_bytes);
    leap_layout_request larger = *request;
    for (larger.n_ranks = n_shards + 1; larger.n_ranks <= MAX_SHARDS; larger.n_ranks++)
        if (leap_layout_fits(&larger, larger.n_ranks))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s. %d ranks with that much each would do, with --shards %d",
                             err->message, larger.n_ranks, larger.n_ranks);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s. No number of such ranks would do, since too much is not sharded; see "
                     "leapshard explain",
                     err->message);
}
