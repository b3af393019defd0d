#include "resources/memory.h"

#include <math.h>
#include <unistd.h>

#include "resources/cgroup.h"

double leap_memory_find_share(leap_comm *world, const char **source)
{
    leap_comm *node = leap_comm_split_node(world);
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double allowed = leap_cgroup_limit_bytes(LEAP_OWN_CGROUPS);
    /* The lowest bit records which limit applies, so that one reduction carries both. */
    int64_t least = (int64_t)(fmin(installed, allowed) / leap_comm_size(node)) / 2 * 2;
    least += allowed < installed;
    leap_comm_destroy(node);
    leap_comm_min_int64(world, &least, 1);
    *source = least % 2 ? "its control group's limit" : "its node's memory";
    return (double)least;
}
