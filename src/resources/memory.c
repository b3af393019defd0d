#include "resources/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "resources/cgroup.h"

enum { NODE, CGROUP, ADDRESS_SPACE, DATA, N_LIMITS };

static const char *const limit_names[N_LIMITS] = {
    [NODE] = "its node's memory",
    [CGROUP] = "its control group's limit",
    [ADDRESS_SPACE] = "the address space that ulimit -v leaves",
    [DATA] = "the memory that ulimit -d leaves",
};

/* The bytes on the line of this process's status that starts with the label, or 0. */
static double count_mapped(const char *label)
{
    FILE *stream = fopen("/proc/self/status", "re");
    double n_bytes = 0;
    for (char line[256]; stream && fgets(line, sizeof line, stream);) {
        if (strncmp(line, label, strlen(label)) == 0)
            n_bytes = 1024 * strtod(line + strlen(label), NULL);
    }
    if (stream)
        fclose(stream);
    return n_bytes;
}

/* Libraries and MPI have mapped some hundreds of megabytes before any data are read. */
static double count_left(int resource, const char *label)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    return fmax((double)limit.rlim_cur - count_mapped(label), 0);
}

double leap_memory_find_share(leap_comm *world, const char **source)
{
    leap_comm *node = leap_comm_split_node(world);
    const int n_sharing = leap_comm_size(node);
    leap_comm_destroy(node);
    const double shares[N_LIMITS] = {
        [NODE] = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / n_sharing,
        [CGROUP] = leap_cgroup_limit_bytes(LEAP_OWN_CGROUPS) / n_sharing,
        [ADDRESS_SPACE] = count_left(RLIMIT_AS, "VmSize:"),
        [DATA] = count_left(RLIMIT_DATA, "VmData:"),
    };
    int tightest = NODE;
    for (int i = 0; i < N_LIMITS; i++)
        tightest = shares[i] < shares[tightest] ? i : tightest;
    /* The lowest bits record which limit applies, so that one reduction carries both. */
    int64_t least = (int64_t)shares[tightest] / N_LIMITS * N_LIMITS + tightest;
    leap_comm_min_int64(world, &least, 1);
    *source = limit_names[least % N_LIMITS];
    return (double)least;
}
