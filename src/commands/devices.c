/* Lists the GPU that each rank would use. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/commands.h"
#include "resources/gpu.h"

typedef struct {
    char host[HOST_NAME_MAX + 1];
    leap_rank_gpu gpu;
    leap_error problem; /* empty if there is none */
} row;

/* As nvidia-smi and CUDA_VISIBLE_DEVICES write it. */
static void print_uuid(const leap_uuid *uuid)
{
    fputs("GPU", leap_results());
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        fprintf(leap_results(), "%s%02x", i <= 10 && i % 2 == 0 && i != 2 ? "-" : "",
                uuid->bytes[i]);
}

static void print_gpu(const row *r)
{
    const leap_rank_gpu *gpu = &r->gpu;
    if (!gpu->name[0]) {
        fprintf(leap_results(), "none: %s\n", r->problem.message);
        return;
    }
    fprintf(leap_results(), "%d: %s, sm_%d, %.1f GiB, ", gpu->assignment.ordinal, gpu->name,
            gpu->capability, (double)gpu->total_bytes / (1 << 30));
    print_uuid(&gpu->uuid);
    if (gpu->assignment.n_sharing > 1)
        fprintf(leap_results(), ", shared by %d ranks", gpu->assignment.n_sharing);
    fprintf(leap_results(), "%s%s\n", r->problem.message[0] ? ", unusable: " : "",
            r->problem.message);
}

static void print_rows(const row *rows, int n_ranks)
{
    int width = (int)strlen("host");
    for (int rank = 0; rank < n_ranks; rank++) {
        if ((int)strlen(rows[rank].host) > width)
            width = (int)strlen(rows[rank].host);
    }
    fprintf(leap_results(), "rank  %-*s  GPU\n", width, "host");
    for (int rank = 0; rank < n_ranks; rank++) {
        fprintf(leap_results(), "%-4d  %-*s  ", rank, width, rows[rank].host);
        print_gpu(&rows[rank]);
    }
}

leap_status leap_run_devices(const leap_command_call *call, leap_error *err)
{
    leap_comm *world = call->world;
    row mine = {0};
    gethostname(mine.host, sizeof mine.host - 1);
    if (leap_rank_gpu_open(world, &mine.gpu, err) != LEAP_OK)
        mine.problem = *err;
    row *rows = calloc((size_t)leap_comm_size(world), sizeof *rows);
    leap_status st = leap_comm_agree(world, rows ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && rows) {
        leap_comm_gather_all(world, &mine, sizeof mine, rows);
        if (leap_comm_rank(world) == 0)
            print_rows(rows, leap_comm_size(world));
    }
    free(rows);
    leap_rank_gpu_close(&mine.gpu);
    return st;
}
