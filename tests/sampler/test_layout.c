/* The choice of shards and threads, and the limits of control groups. */
#include <sys/stat.h>

#include "job/layout.h"
#include "job/options.h"
#include "resources/cgroup.h"
#include "tests/support/check.h"

enum { SMALL = 100, MEDIUM = 200000, LARGE = 50000000 };

static leap_layout choose(int n_ranks, int n_cores, int n_chains, int64_t n_data)
{
    return leap_layout_choose(&(leap_layout_request){n_ranks, n_cores, n_chains, LEAP_AUTO,
                                                     LEAP_AUTO, n_data, .has_rows = true});
}

static bool is_layout(leap_layout layout, int n_shards, int n_chain_threads, int n_row_threads,
                      int n_evaluator_chains)
{
    return layout.n_shards == n_shards && layout.n_chain_threads == n_chain_threads &&
           layout.n_row_threads == n_row_threads && layout.n_evaluator_chains == n_evaluator_chains;
}

static void test_layouts(void)
{
    CHECK(is_layout(choose(4, 1, 4, SMALL), 1, 1, 1, 1));
    CHECK(is_layout(choose(8, 1, 4, SMALL), 1, 1, 1, 1));
    CHECK(is_layout(choose(4, 1, 4, MEDIUM), 1, 1, 1, 1));
    CHECK(is_layout(choose(8, 1, 4, MEDIUM), 2, 1, 1, 1));
    CHECK(is_layout(choose(3, 1, 4, MEDIUM), 3, 1, 1, 4));
    CHECK(is_layout(choose(4, 8, 4, LARGE), 4, 1, 8, 4));
    CHECK(is_layout(choose(1, 2, 4, SMALL), 1, 2, 1, 2));
    CHECK(is_layout(choose(1, 3, 4, SMALL), 1, 2, 1, 2));
    CHECK(is_layout(choose(1, 64, 4, SMALL), 1, 4, 1, 1));
    CHECK(is_layout(choose(1, 64, 1, SMALL), 1, 1, 1, 1));
    CHECK(is_layout(choose(1, 2, 4, LARGE), 1, 1, 2, 4));

    leap_layout_request request = {4, 2, 8, LEAP_AUTO, LEAP_AUTO, LARGE, .has_rows = false};
    CHECK(is_layout(leap_layout_choose(&request), 1, 2, 1, 1));
    request = (leap_layout_request){4, 1, 4, 2, 3, SMALL, .has_rows = true};
    CHECK(is_layout(leap_layout_choose(&request), 2, 1, 3, 2));
}

static leap_layout choose_on_gpus(int n_ranks, int n_chains, int64_t n_data, int64_t gpu_bytes)
{
    return leap_layout_choose(&(leap_layout_request){
        n_ranks, 8, n_chains, LEAP_AUTO, 8, n_data, .has_rows = true, .gpu_bytes = gpu_bytes,
        .footprint.kept.sharded = 8.0 * (double)n_data});
}

static void test_gpu_layouts(void)
{
    const int64_t data_bytes = 8 * (int64_t)LARGE, plenty = 100 * data_bytes;
    CHECK(is_layout(choose_on_gpus(1, 4, LARGE, plenty), 1, 1, 1, 4));
    CHECK(is_layout(choose_on_gpus(3, 4, MEDIUM, plenty), 1, 1, 1, 2));
    CHECK(is_layout(choose_on_gpus(4, 4, LARGE, plenty), 4, 1, 1, 4));
    CHECK(is_layout(choose_on_gpus(4, 64, LARGE, plenty), 1, 1, 1, 16));
    CHECK(is_layout(choose_on_gpus(4, 64, LARGE, data_bytes), 2, 1, 1, 32));
    CHECK(is_layout(choose_on_gpus(4, 64, LARGE, 1), 4, 1, 1, 64));
}

static void test_memory_and_messages(void)
{
    leap_layout_request request = {8, 1, 64, LEAP_AUTO, LEAP_AUTO, 10000, .has_rows = true};
    request.footprint.loading.sharded = 8e9;
    CHECK(leap_layout_choose(&request).n_shards == 1);
    request.host_bytes = 2.5e9;
    CHECK(leap_layout_choose(&request).n_shards == 4);
    request.footprint.loading.whole = 3e9;
    CHECK(!leap_layout_fits(&request, 8));

    /* A long gradient costs more to send than sharding saves. */
    request = (leap_layout_request){4, 1, 4, LEAP_AUTO, LEAP_AUTO, LARGE, .has_rows = true};
    CHECK(leap_layout_choose(&request).n_shards == 4);
    request.footprint.n_parameters = 1e7;
    CHECK(leap_layout_choose(&request).n_shards == 1);
    /* Local parameters are not sent. */
    request.footprint.n_local_parameters = 1e7 - 10;
    CHECK(leap_layout_choose(&request).n_shards == 4);
}

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void test_control_groups(void)
{
    const char *folders[] = {"cgroup", "cgroup/job", "cgroup/job/step", "cgroup/cpu,cpuacct"};
    for (size_t i = 0; i < LEAP_COUNT(folders); i++)
        mkdir(folders[i], 0700);
    put("cgroup/job/cpu.max", "250000 100000\n");
    put("cgroup/job/step/cpu.max", "max 100000\n");
    put("cgroup/self", "0::/job/step\n");
    CHECK(leap_cgroup_limit_cores("cgroup/self", "cgroup") == 2.5);
    put("cgroup/job/memory.max", "4000000\n");
    put("cgroup/job/step/memory.max", "max\n");
    CHECK(leap_cgroup_limit_bytes("cgroup/self", "cgroup") == 4e6);
    put("cgroup/self", "0::/\n");
    CHECK(isinf(leap_cgroup_limit_cores("cgroup/self", "cgroup")));

    /* A container sees its own group at the mount point, under another name. */
    put("cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
    put("cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cgroup/self", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    CHECK(leap_cgroup_limit_cores("cgroup/self", "cgroup") == 3.0);
    put("cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK(isinf(leap_cgroup_limit_cores("cgroup/self", "cgroup")));
}

int main(void)
{
    test_layouts();
    test_gpu_layouts();
    test_memory_and_messages();
    test_control_groups();
    return 0;
}
