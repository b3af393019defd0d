#include "engine/cuda/queue.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/console.h"

/* Between queries of an event. */
enum { PAUSE_NS = 20000 };

typedef enum { MEMORY, PINNED, STREAM, EVENT, MODULE, GRAPH } resource_kind;

struct leap_resource {
    leap_resource *older;
    resource_kind kind;
    void *handle;
    size_t device_bytes;
};

static bool is_ok(leap_queue *queue)
{
    if (queue->status != LEAP_OK && queue->has_peers)
        leap_nccl_abort(queue->nccl, queue->err.message);
    return queue->status == LEAP_OK;
}

bool leap_queue_check(leap_queue *queue, CUresult result, const char *call)
{
    if (queue->status == LEAP_OK)
        queue->status = leap_cuda_check(&queue->gpu->driver, result, call, &queue->err);
    return is_ok(queue);
}

leap_status leap_queue_status(const leap_queue *queue, leap_error *err)
{
    if (queue->status != LEAP_OK)
        *err = queue->err;
    return queue->status;
}

static void destroy(leap_queue *queue, resource_kind kind, void *handle)
{
    switch (kind) {
    case MEMORY:
        LEAP_QUEUE_END(queue, cuMemFree, (CUdeviceptr)handle);
        break;
    case PINNED:
        LEAP_QUEUE_END(queue, cuMemFreeHost, handle);
        break;
    case STREAM:
        LEAP_QUEUE_END(queue, cuStreamDestroy, handle);
        break;
    case EVENT:
        LEAP_QUEUE_END(queue, cuEventDestroy, handle);
        break;
    case MODULE:
        LEAP_QUEUE_END(queue, cuModuleUnload, handle);
        break;
    case GRAPH:
        LEAP_QUEUE_END(queue, cuGraphExecDestroy, handle);
        break;
    }
}

/* Takes over what the last call made, unless that failed. */
static void *own(leap_queue *queue, resource_kind kind, void *handle, size_t device_bytes)
{
    if (!is_ok(queue))
        return NULL;
    leap_resource *resource = malloc(sizeof *resource);
    if (!resource) {
        queue->status = LEAP_OUT_OF_MEMORY(&queue->err);
        destroy(queue, kind, handle);
        return NULL;
    }
    *resource = (leap_resource){queue->resources, kind, handle, device_bytes};
    queue->resources = resource;
    queue->held_bytes += device_bytes;
    return handle;
}

static void release_at(leap_queue *queue, leap_resource **link)
{
    leap_resource *resource = *link;
    *link = resource->older;
    queue->held_bytes -= resource->device_bytes;
    destroy(queue, resource->kind, resource->handle);
    free(resource);
}

void leap_queue_release(leap_queue *queue, void *handle)
{
    leap_resource **link = &queue->resources;
    while (*link && (*link)->handle != handle)
        link = &(*link)->older;
    if (*link)
        release_at(queue, link);
}

void leap_queue_open(leap_queue *queue, const leap_gpu *gpu, leap_nccl *nccl)
{
    *queue = (leap_queue){.gpu = gpu, .nccl = nccl};
    queue->stream = leap_queue_create_stream(queue);
    queue->marker = leap_queue_create_event(queue);
}

void leap_queue_close(leap_queue *queue)
{
    leap_allocations_free(&queue->host_memory); /* no copy that is enqueued touches it */
    if (!queue->resources)
        return;
    const bool was_ok = queue->status == LEAP_OK;
    /* Work from before a failure may still be running, and none of it is NCCL's. */
    if (!leap_queue_finish(queue, queue->stream))
        leap_queue_check(queue, queue->gpu->driver.cuCtxSynchronize(), "cuCtxSynchronize");
    queue->has_peers = false;
    while (queue->resources)
        release_at(queue, &queue->resources);
    if (was_ok && queue->status != LEAP_OK)
        fprintf(leap_messages(), "warning: after the GPU's work was done, %s\n",
                queue->err.message);
}

/* CUDA refuses to allocate nothing. */
static size_t at_least_a_word(size_t n_bytes)
{
    return n_bytes > 0 ? n_bytes : sizeof(double);
}

void *leap_queue_allocate(leap_queue *queue, size_t n_bytes)
{
    CUdeviceptr memory = 0;
    if (queue->status != LEAP_OK)
        return NULL;
    const CUresult result = queue->gpu->driver.cuMemAlloc(&memory, at_least_a_word(n_bytes));
    /* The memory was counted first, but the driver rounds up, and other processes may take some. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        queue->status =
            LEAP_FAIL(&queue->err, LEAP_BAD_INPUT,
                      "too little memory on GPU %d (%s): it gave %zu bytes and refused %zu "
                      "more. Is another process using it?",
                      queue->gpu->ordinal, queue->gpu->name, queue->held_bytes, n_bytes);
    leap_queue_check(queue, result, "cuMemAlloc");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): kernels take device addresses as pointers */
    return own(queue, MEMORY, (void *)memory, n_bytes);
}

void *leap_queue_allocate_zeros(leap_queue *queue, size_t n_bytes)
{
    void *memory = leap_queue_allocate(queue, n_bytes);
    LEAP_QUEUE_CALL(queue, cuMemsetD8Async, (CUdeviceptr)memory, 0, at_least_a_word(n_bytes),
                    queue->stream);
    return memory;
}

void *leap_queue_allocate_pinned(leap_queue *queue, size_t n_bytes)
{
    void *memory = NULL;
    LEAP_QUEUE_CALL(queue, cuMemHostAlloc, &memory, at_least_a_word(n_bytes), 0);
    return own(queue, PINNED, memory, 0);
}

CUstream leap_queue_create_stream(leap_queue *queue)
{
    CUstream stream = NULL;
    LEAP_QUEUE_CALL(queue, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return own(queue, STREAM, stream, 0);
}

CUevent leap_queue_create_event(leap_queue *queue)
{
    CUevent event = NULL;
    LEAP_QUEUE_CALL(queue, cuEventCreate, &event, CU_EVENT_DEFAULT);
    return own(queue, EVENT, event, 0);
}

CUmodule leap_queue_compile(leap_queue *queue, const leap_cuda_source *source)
{
    CUmodule module = NULL;
    if (queue->status == LEAP_OK)
        queue->status = leap_cuda_compile(queue->gpu, source, &module, NULL, &queue->err);
    return own(queue, MODULE, module, 0);
}

CUfunction leap_queue_find_kernel(leap_queue *queue, CUmodule module, const char *name)
{
    CUfunction kernel = NULL;
    LEAP_QUEUE_CALL(queue, cuModuleGetFunction, &kernel, module, name);
    return kernel;
}

CUgraphExec leap_queue_capture(leap_queue *queue, void (*enqueue)(void *context, int n_times),
                               void *context, int n_times)
{
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    LEAP_QUEUE_CALL(queue, cuStreamBeginCapture, queue->stream,
                    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (queue->status != LEAP_OK)
        return NULL;
    enqueue(context, n_times);
    LEAP_QUEUE_END(queue, cuStreamEndCapture, queue->stream, &graph);
    LEAP_QUEUE_CALL(queue, cuGraphInstantiateWithFlags, &runnable, graph, 0);
    runnable = own(queue, GRAPH, runnable, 0);
    if (graph)
        LEAP_QUEUE_END(queue, cuGraphDestroy, graph);
    return runnable;
}

void leap_queue_upload(leap_queue *queue, void *device, const void *host, size_t n_bytes)
{
    if (n_bytes > 0)
        LEAP_QUEUE_CALL(queue, cuMemcpyHtoDAsync, (CUdeviceptr)device, host, n_bytes,
                        queue->stream);
}

void leap_queue_download(leap_queue *queue, CUstream stream, void *host, const void *device,
                         size_t n_bytes)
{
    LEAP_QUEUE_CALL(queue, cuMemcpyDtoHAsync, host, (CUdeviceptr)device, n_bytes, stream);
}

void leap_queue_launch(leap_queue *queue, CUfunction kernel, int n_blocks_x, int n_blocks_y,
                       int n_threads, void *argument)
{
    LEAP_QUEUE_CALL(queue, cuLaunchKernel, kernel, (unsigned)n_blocks_x, (unsigned)n_blocks_y, 1,
                    (unsigned)n_threads, 1, 1, 0, queue->stream, &argument, NULL);
}

bool leap_queue_wait(leap_queue *queue, CUevent event)
{
    if (!queue->nccl || queue->status != LEAP_OK) {
        LEAP_QUEUE_CALL(queue, cuEventSynchronize, event);
        return queue->status == LEAP_OK;
    }
    const double begin_s = omp_get_wtime();
    for (;;) {
        const CUresult result = queue->gpu->driver.cuEventQuery(event);
        if (result != CUDA_ERROR_NOT_READY && !leap_queue_check(queue, result, "cuEventQuery"))
            return false;
        /* After the end too: a sum that failed may have ended, and left anything. */
        leap_nccl_watch(queue->nccl, result == CUDA_SUCCESS ? 0.0 : omp_get_wtime() - begin_s);
        if (result == CUDA_SUCCESS)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

bool leap_queue_finish(leap_queue *queue, CUstream stream)
{
    LEAP_QUEUE_CALL(queue, cuEventRecord, queue->marker, stream);
    return leap_queue_wait(queue, queue->marker);
}
