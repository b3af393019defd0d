#include "resources/cores.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "resources/cgroup.h"

static cpu_set_t allowed_cores(void)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    /* Under OMP_PLACES or OMP_PROC_BIND, this thread is already bound to the first place alone. */
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cores[CPU_SETSIZE];
        const int n_cores = omp_get_place_num_procs(place);
        if (n_cores > CPU_SETSIZE)
            continue;
        omp_get_place_proc_ids(place, cores);
        for (int i = 0; i < n_cores; i++)
            CPU_SET(cores[i], &allowed);
    }
    return allowed;
}

leap_cores leap_cores_count(leap_comm *world)
{
    const cpu_set_t allowed = allowed_cores();
    int64_t n_users[CPU_SETSIZE];
    for (int core = 0; core < CPU_SETSIZE; core++)
        n_users[core] = CPU_ISSET(core, &allowed) != 0;
    leap_comm *node = leap_comm_split_node(world);
    leap_comm_sum_int64(node, n_users, CPU_SETSIZE);
    const int n_local_ranks = leap_comm_size(node);
    leap_comm_destroy(node);

    double share = 0.0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &allowed))
            share += 1.0 / (double)n_users[core];
    }
    share = fmin(share, leap_cgroup_limit_cores(LEAP_OWN_CGROUPS) / n_local_ranks);
    if (getenv("OMP_NUM_THREADS"))
        share = fmin(share, omp_get_max_threads());
    return (leap_cores){
        .n_allowed = CPU_COUNT(&allowed),
        .n_own = (int)fmax(1.0, share + 1e-6), /* three thirds may add up to just under 1 */
    };
}

int leap_cores_choose_alone(int64_t n_asked)
{
    if (n_asked > 0)
        return (int)n_asked;
    return (int)fmax(1.0, fmin(omp_get_max_threads(), leap_cgroup_limit_cores(LEAP_OWN_CGROUPS)));
}
