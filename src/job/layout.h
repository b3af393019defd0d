/* Chooses how ranks and threads divide the chains and the rows. Local, and pure. */
#ifndef LEAP_JOB_LAYOUT_H
#define LEAP_JOB_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "job/sampler_memory.h"

typedef struct {
    int n_ranks, n_cores; /* the cores are this rank's */
    int n_chains;
    int n_shards, n_threads;  /* as the user asked, or LEAP_AUTO */
    int64_t n_data;           /* the data's numbers that one gradient reads */
    bool is_generate_only;    /* so that threads divide the draws */
    bool has_rows;            /* whether the program has row loops or parameters to divide */
    int64_t gpu_bytes;        /* of each rank's GPU memory, or 0 on the CPU */
    double host_bytes;        /* of each rank's own memory, or 0 for no limit */
    leap_footprint footprint; /* all 0 for a model that is too small to measure */
    leap_sampler_bytes sampler;
} leap_layout_request;

typedef struct {
    int n_shards;                       /* independent of n_cores and n_threads */
    int n_chain_threads, n_row_threads; /* one of them is 1 */
    int n_evaluator_chains;             /* the most that share one pass over the rows */
} leap_layout;

leap_layout leap_layout_choose(const leap_layout_request *request);

/* The cost model of docs/scaling.md: one step of a group's chains, in nanoseconds. */
typedef struct {
    double computing, reducing;
} leap_step_cost;

leap_step_cost leap_layout_cost(const leap_layout_request *request, int n_shards);

/* About what a rank needs of its own memory, and whether it has enough of that and of its GPU's. */
double leap_layout_host_bytes(const leap_layout_request *request, int n_shards);
bool leap_layout_fits(const leap_layout_request *request, int n_shards);

/* Refuses shards that would not fit, and says how many would. source names the limit on a
 * rank's own memory. */
leap_status leap_layout_check_fits(const leap_layout_request *request, int n_shards,
                                   const char *source, leap_error *err);

#endif
