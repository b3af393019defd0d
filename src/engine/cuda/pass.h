/* One shard of a model on a GPU, and the launches that make a pass over it: the engine's side of
 * kernels/model/pass.h. Local, except where it says otherwise. */
#ifndef LEAP_ENGINE_CUDA_PASS_H
#define LEAP_ENGINE_CUDA_PASS_H

#include "engine/cuda/draws.h"
#include "engine/cuda/memory.h"
#include "kernels/model/pass.h"
#include "model/model.h"
#include "mpi/comm.h"

typedef struct leap_cuda_pass leap_cuda_pass;

/* What computes the density: a Stan program's kernels, or a callback of the library's caller. */
typedef struct {
    leap_status (*init)(leap_cuda_pass *pass, leap_error *err);
    /* These count and upload the density's own data. They are NULL if the engine holds none. */
    void (*add_need)(const leap_cuda_pass *pass, leap_cuda_memory_need *need);
    void (*upload)(leap_cuda_pass *pass);
    /* Enqueues one pass. */
    void (*launch)(leap_cuda_pass *pass);
    /* As leap_cuda_pass_failure, for a chain that has failed. */
    leap_status (*describe)(const leap_cuda_pass *pass, const leap_device_failure *failure,
                            leap_error *why);
} leap_cuda_pass_ops;

extern const leap_cuda_pass_ops leap_cuda_program_ops, leap_cuda_callback_ops;

struct leap_cuda_pass {
    const leap_cuda_pass_ops *ops;
    leap_queue *queue;
    const leap_model *model;
    int n_chains;
    /* n_chains here is padded, and the status words follow the results. The caller sets is_asking
     * and the positions. */
    leap_pass arguments;
    bool can_be_captured; /* a graph may stand in for ops->launch */

    /* Only for a Stan program. */
    int n_batches;
    CUfunction prologue, epilogue, *rows;
    leap_cuda_draws *draws; /* which shares the module and the data; or NULL */

    /* Pinned copies, as leap_cuda_pass_fetch left them. */
    leap_device_failure *reports;
    leap_pass_counts *counts;
};

/* Compiles the kernels and chooses their grids. The pass lasts as long as the queue. */
leap_status leap_cuda_pass_init(leap_cuda_pass *pass, leap_queue *queue, const leap_model *model,
                                int n_chains, leap_error *err);

/* The device memory of leap_cuda_pass_upload, and of pools with their present capacities. */
leap_cuda_memory_need leap_cuda_pass_need(const leap_cuda_pass *pass);
leap_status leap_cuda_pass_upload(leap_cuda_pass *pass, leap_error *err);

/* The doubles that the shards sum. */
size_t leap_cuda_pass_count_results(const leap_cuda_pass *pass);
size_t leap_cuda_pass_count_message(const leap_cuda_pass *pass);

/* Enqueues the download of the chains' failures and of the counts. */
void leap_cuda_pass_fetch(leap_cuda_pass *pass);

/* LEAP_OK if the chain had not failed when that was fetched. Otherwise why describes the failure,
 * and the status is LEAP_BAD_INPUT for a check on data alone, or else LEAP_FAILED. */
leap_status leap_cuda_pass_failure(const leap_cuda_pass *pass, int chain, leap_error *why);

/* Collective, and agreed. After a pass that ran out on any shard was fetched, raises the pools'
 * capacities. Call leap_cuda_pass_allocate_pools before the next launch. */
leap_status leap_cuda_pass_raise_capacities(leap_cuda_pass *pass, leap_comm *group,
                                            leap_error *err);
void leap_cuda_pass_allocate_pools(leap_cuda_pass *pass);

#endif
