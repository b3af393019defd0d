#include "engine/cuda/pass.h"

#include "base/minmax.h"
#include "kernels/sampler/step_status.h"
#include "model/callback.h"

leap_status leap_cuda_pass_init(leap_cuda_pass *pass, leap_queue *queue, const leap_model *model,
                                int n_chains, leap_error *err)
{
    *pass = (leap_cuda_pass){
        .ops = leap_callback_of(model) ? &leap_cuda_callback_ops : &leap_cuda_program_ops,
        .queue = queue,
        .model = model,
        .n_chains = n_chains,
        .arguments.n_chains = n_chains,
    };
    const leap_status st = pass->ops->init(pass, err);
    return st == LEAP_OK ? leap_queue_status(queue, err) : st;
}

size_t leap_cuda_pass_count_results(const leap_cuda_pass *pass)
{
    return (size_t)pass->arguments.n_chains *
           (size_t)(leap_model_describe(pass->model)->n_parameters + 1);
}

size_t leap_cuda_pass_count_message(const leap_cuda_pass *pass)
{
    return leap_cuda_pass_count_results(pass) + LEAP_N_STATUS_WORDS;
}

static double pool_bytes(const leap_cuda_pass *pass, leap_pool_kind kind)
{
    const leap_pass *a = &pass->arguments;
    double n_owners = a->n_chains;
    if (kind >= LEAP_POOL_ROW_SCRATCH)
        n_owners = (double)pass->n_batches * a->n_row_blocks * LEAP_ROW_THREADS;
    else if (kind >= LEAP_POOL_TEAM_SCRATCH)
        n_owners *= LEAP_TEAM_THREADS;
    return n_owners * (double)a->pools[kind].capacity * sizeof(double);
}

leap_cuda_memory_need leap_cuda_pass_need(const leap_cuda_pass *pass)
{
    leap_cuda_memory_need need = {
        .chain_bytes = (double)((size_t)pass->arguments.n_chains * sizeof(leap_device_failure) +
                                leap_cuda_pass_count_message(pass) * sizeof(double)),
        .fixed_bytes = sizeof(leap_pass_counts),
    };
    if (pass->ops->add_need)
        pass->ops->add_need(pass, &need);
    for (leap_pool_kind kind = 0; kind < LEAP_N_POOLS; kind++) {
        /* With fewer chains, a row kernel has as many blocks, unless they did not all fit. */
        if (kind >= LEAP_POOL_ROW_SCRATCH && pass->arguments.n_row_blocks > 1)
            need.fixed_bytes += pool_bytes(pass, kind);
        else
            need.chain_bytes += pool_bytes(pass, kind);
    }
    return need;
}

leap_status leap_cuda_pass_upload(leap_cuda_pass *pass, leap_error *err)
{
    leap_queue *queue = pass->queue;
    leap_pass *a = &pass->arguments;
    const size_t n_chains = (size_t)a->n_chains;
    a->results = leap_queue_allocate(queue, leap_cuda_pass_count_message(pass) * sizeof(double));
    a->reports = leap_queue_allocate_zeros(queue, n_chains * sizeof(leap_device_failure));
    a->counts = leap_queue_allocate_zeros(queue, sizeof(leap_pass_counts));
    pass->reports = leap_queue_allocate_pinned(queue, n_chains * sizeof(leap_device_failure));
    pass->counts = leap_queue_allocate_pinned(queue, sizeof(leap_pass_counts));
    if (pass->ops->upload)
        pass->ops->upload(pass);
    leap_cuda_pass_fetch(pass); /* so that the copies are never undefined */
    leap_queue_finish(queue, queue->stream);
    return leap_queue_status(queue, err);
}

void leap_cuda_pass_fetch(leap_cuda_pass *pass)
{
    leap_queue *queue = pass->queue;
    leap_queue_download(queue, queue->stream, pass->reports, pass->arguments.reports,
                        (size_t)pass->n_chains * sizeof(leap_device_failure));
    leap_queue_download(queue, queue->stream, pass->counts, pass->arguments.counts,
                        sizeof(leap_pass_counts));
}

leap_status leap_cuda_pass_failure(const leap_cuda_pass *pass, int chain, leap_error *why)
{
    const leap_device_failure *failure = &pass->reports[chain];
    return failure->site == 0 ? LEAP_OK : pass->ops->describe(pass, failure, why);
}

leap_status leap_cuda_pass_raise_capacities(leap_cuda_pass *pass, leap_comm *group, leap_error *err)
{
    int64_t needed[LEAP_N_POOLS];
    for (int kind = 0; kind < LEAP_N_POOLS; kind++)
        needed[kind] = (int64_t)leap_min_size(pass->counts->needed[kind], INT64_MAX / 2);
    leap_comm_max_int64(group, needed, LEAP_N_POOLS);
    bool has_grown = false;
    for (int kind = 0; kind < LEAP_N_POOLS; kind++) {
        leap_pool *pool = &pass->arguments.pools[kind];
        if (needed[kind] <= pool->capacity)
            continue;
        /* Later code may need more, so doubling keeps the repeats few. */
        pool->capacity = leap_max(needed[kind], 2 * pool->capacity);
        leap_queue_release(pass->queue, pool->words);
        pool->words = NULL;
        has_grown = true;
    }
    return has_grown ? LEAP_OK
                     : LEAP_FAIL(err, LEAP_FAILED,
                                 "internal error: a pass ran out of memory, but asked for no more");
}

void leap_cuda_pass_allocate_pools(leap_cuda_pass *pass)
{
    for (leap_pool_kind kind = 0; kind < LEAP_N_POOLS; kind++) {
        leap_pool *pool = &pass->arguments.pools[kind];
        if (!pool->words && pool->capacity > 0)
            pool->words = leap_queue_allocate(pass->queue, (size_t)pool_bytes(pass, kind));
    }
}
