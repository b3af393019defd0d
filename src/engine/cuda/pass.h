/* One shard of a model on a GPU, and the launches that make a pass over it: the engine's side of
 * kernels/model/pass.h. Local, except where it says otherwise. */
#ifndef LEAP_ENGINE_CUDA_PASS_H
#define LEAP_ENGINE_CUDA_PASS_H

#include "engine/cuda/draws.h"
#include "engine/cuda/memory.h"
#include "kernels/model/pass.h"
#include "model/model.h"
#include "mpi/comm.h"

typedef struct {
    leap_queue *queue;
    const leap_model *model;
    int n_chains;
    /* n_chains here is padded, and the status slots follow the results. The caller sets is_asking
     * and the positions. */
    leap_pass arguments;
    CUfunction prologue, epilogue, *rows;
    leap_cuda_draws *draws; /* which shares the module and the data; or NULL */

    /* Pinned copies, as leap_cuda_pass_fetch left them. */
    leap_device_failure *reports;
    leap_pass_counts *counts;
} leap_cuda_pass;

/* Compiles the kernels and chooses their grids. The caller frees the pass even after a failure. */
leap_status leap_cuda_pass_init(leap_cuda_pass *pass, leap_queue *queue, const leap_model *model,
                                int n_chains, leap_error *err);
void leap_cuda_pass_free(leap_cuda_pass *pass);

/* The device memory of leap_cuda_pass_upload, and of pools with their present capacities. */
leap_memory_need leap_cuda_pass_need(const leap_cuda_pass *pass);
leap_status leap_cuda_pass_upload(leap_cuda_pass *pass, leap_error *err);

/* The doubles that the shards sum. */
size_t leap_cuda_pass_count_results(const leap_cuda_pass *pass);
size_t leap_cuda_pass_count_message(const leap_cuda_pass *pass);

/* Whether a graph may stand in for leap_cuda_pass_launch. */
bool leap_cuda_pass_can_be_captured(const leap_cuda_pass *pass);

/* These enqueue. */
void leap_cuda_pass_launch(leap_cuda_pass *pass);
void leap_cuda_pass_fetch(leap_cuda_pass *pass);

/* True if the chain's fetched report has a failed check, which why then describes. */
bool leap_cuda_pass_failure(const leap_cuda_pass *pass, int chain, leap_error *why);
/* Whether that check is on data alone. */
bool leap_cuda_pass_blames_data(const leap_cuda_pass *pass, int chain);

/* Collective, and agreed. After a pass that ran out on any shard was fetched, raises the pools'
 * capacities. Call leap_cuda_pass_allocate_pools before the next launch. */
leap_status leap_cuda_pass_raise_capacities(leap_cuda_pass *pass, leap_comm *group,
                                            leap_error *err);
void leap_cuda_pass_allocate_pools(leap_cuda_pass *pass);

#endif
