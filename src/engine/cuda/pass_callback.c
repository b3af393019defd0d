/* The pass of a caller's density, which enqueues its own kernels on the engine's stream. */
#include "engine/cuda/pass.h"
#include "model/callback.h"

static leap_status init(leap_cuda_pass *pass, leap_error *err)
{
    (void)err;
    pass->can_be_captured = leap_callback_of(pass->model)->where == LEAP_DENSITY_IN_CUDA_GRAPH;
    return LEAP_OK;
}

/* If the density fails, chain 0 gets a fatal failure whose must_stop is what the density returned.
 * Nothing clears that, so every later pass fails too. */
static void launch(leap_cuda_pass *pass)
{
    leap_queue *queue = pass->queue;
    const leap_pass *a = &pass->arguments;
    LEAP_QUEUE_CALL(queue, cuMemsetD8Async, (CUdeviceptr)a->results, 0,
                    leap_cuda_pass_count_results(pass) * sizeof(double), queue->stream);
    const leap_density_batch batch = {.n_points = a->n_chains,
                                      .positions = a->positions,
                                      .position_stride = a->position_stride,
                                      .results = a->results,
                                      .stream = queue->stream};
    const int returned = queue->status == LEAP_OK ? leap_callback_call(pass->model, batch) : 0;
    if (returned == 0)
        return;
    const CUdeviceptr report = (CUdeviceptr)a->reports;
    LEAP_QUEUE_CALL(queue, cuMemsetD32Async, report + offsetof(leap_device_failure, site), 1, 1,
                    queue->stream);
    LEAP_QUEUE_CALL(queue, cuMemsetD32Async, report + offsetof(leap_device_failure, must_stop),
                    (unsigned)returned, 1, queue->stream);
}

static leap_status describe(const leap_cuda_pass *pass, const leap_device_failure *failure,
                            leap_error *why)
{
    return leap_callback_fail(pass->model, failure->must_stop, why);
}

const leap_cuda_pass_ops leap_cuda_callback_ops = {
    .init = init, .launch = launch, .describe = describe};
