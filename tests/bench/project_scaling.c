/* Prints the projection of docs/scaling.md, from the cost model that `--shards auto` uses. */
#include <stdio.h>

#include "job/layout.h"
#include "job/options.h"

typedef struct {
    const char *name;
    double n_rows, n_columns, n_parameters;
} problem;

static void print_cell(const problem *p, int n_gpus)
{
    const double n_data = p->n_rows * p->n_columns;
    const leap_layout_request request = {
        .n_ranks = n_gpus,
        .n_chains = 4,
        .n_shards = LEAP_AUTO,
        .n_data = (int64_t)n_data,
        .has_rows = true,
        .gpu_bytes = (int64_t)80e9,
        .footprint = {.kept.sharded = n_data * sizeof(double), .n_parameters = p->n_parameters},
    };
    const int n_shards = leap_layout_choose(&request).n_shards;
    const leap_step_cost cost = leap_layout_cost(&request, n_shards);
    const double step_ns = cost.computing + cost.reducing;
    if (leap_layout_fits(&request, n_shards))
        printf(" %.2g ms, %.0f%% (%d) |", step_ns / 1e6, 100 * cost.reducing / step_ns, n_shards);
    else
        printf(" too large |");
}

int main(void)
{
    static const problem problems[] = {
        {"10^7 x 50, 51", 1e7, 50, 51},    {"10^8 x 50, 51", 1e8, 50, 51},
        {"10^9 x 50, 51", 1e9, 50, 51},    {"10^10 x 50, 51", 1e10, 50, 51},
        {"10^9 x 10, 10^4", 1e9, 10, 1e4}, {"10^9 x 10, 10^6", 1e9, 10, 1e6},
    };
    static const int gpus[] = {8, 32, 128, 512, 1024};
    printf("| Rows x columns, parameters | 8 GPUs | 32 | 128 | 512 | 1,024 |\n");
    printf("|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < LEAP_COUNT(problems); i++) {
        printf("| %s |", problems[i].name);
        for (size_t j = 0; j < LEAP_COUNT(gpus); j++)
            print_cell(&problems[i], gpus[j]);
        printf("\n");
    }
    return 0;
}
