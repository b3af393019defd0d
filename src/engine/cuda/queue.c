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

static bool is_well(leap_queue *s)
{
    if (s->status != LEAP_OK && s->has_peers)
        leap_nccl_abort(s->nccl, s->err.message);
    return s->status == LEAP_OK;
}

bool leap_queue_check(leap_queue *s, CUresult result, const char *call)
{
    if (s->status == LEAP_OK)
        s->status = leap_cuda_check(&s->gpu->driver, result, call, &s->err);
    return is_well(s);
}

leap_status leap_queue_status(const leap_queue *s, leap_error *err)
{
    if (s->status != LEAP_OK)
        *err = s->err;
    return s->status;
}

static void destroy(leap_queue *s, resource_kind kind, void *handle)
{
    switch (kind) {
    case MEMORY:
        LEAP_QUEUE_END(s, cuMemFree, (CUdeviceptr)handle);
        break;
    case PINNED:
        LEAP_QUEUE_END(s, cuMemFreeHost, handle);
        break;
    case STREAM:
        LEAP_QUEUE_END(s, cuStreamDestroy, handle);
        break;
    case EVENT:
        LEAP_QUEUE_END(s, cuEventDestroy, handle);
        break;
    case MODULE:
        LEAP_QUEUE_END(s, cuModuleUnload, handle);
        break;
    case GRAPH:
        LEAP_QUEUE_END(s, cuGraphExecDestroy, handle);
        break;
    }
}

/* Takes over what the last call made, unless that failed. */
static void *own(leap_queue *s, resource_kind kind, void *handle, size_t device_bytes)
{
    if (!is_well(s))
        return NULL;
    leap_resource *resource = malloc(sizeof *resource);
    if (!resource) {
        s->status = LEAP_OUT_OF_MEMORY(&s->err);
        destroy(s, kind, handle);
        return NULL;
    }
    *resource = (leap_resource){s->resources, kind, handle, device_bytes};
    s->resources = resource;
    s->held_bytes += device_bytes;
    return handle;
}

static void release_at(leap_queue *s, leap_resource **link)
{
    leap_resource *resource = *link;
    *link = resource->older;
    s->held_bytes -= resource->device_bytes;
    destroy(s, resource->kind, resource->handle);
    free(resource);
}

void leap_queue_release(leap_queue *s, void *handle)
{
    leap_resource **link = &s->resources;
    while (*link && (*link)->handle != handle)
        link = &(*link)->older;
    if (*link)
        release_at(s, link);
}

void leap_queue_open(leap_queue *s, const leap_gpu *gpu, leap_nccl *nccl)
{
    *s = (leap_queue){.gpu = gpu, .nccl = nccl};
    s->stream = leap_queue_create_stream(s);
    s->marker = leap_queue_create_event(s);
}

void leap_queue_close(leap_queue *s)
{
    if (!s->resources)
        return;
    const bool was_well = s->status == LEAP_OK;
    /* Work from before a failure may still be running, and none of it is NCCL's. */
    if (!leap_queue_finish(s, s->stream))
        leap_queue_check(s, s->gpu->driver.cuCtxSynchronize(), "cuCtxSynchronize");
    s->has_peers = false;
    while (s->resources)
        release_at(s, &s->resources);
    if (was_well && s->status != LEAP_OK)
        fprintf(leap_messages(), "warning: after the GPU's work was done, %s\n", s->err.message);
}

/* CUDA refuses to allocate nothing. */
static size_t at_least_a_word(size_t n_bytes)
{
    return n_bytes > 0 ? n_bytes : sizeof(double);
}

void *leap_queue_allocate(leap_queue *s, size_t n_bytes)
{
    CUdeviceptr memory = 0;
    if (s->status != LEAP_OK)
        return NULL;
    const CUresult result = s->gpu->driver.cuMemAlloc(&memory, at_least_a_word(n_bytes));
    /* The memory was counted first, but the driver rounds up, and other processes may take some. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        s->status = LEAP_FAIL(&s->err, LEAP_BAD_INPUT,
                              "too little memory on GPU %d (%s): it gave %zu bytes and refused %zu "
                              "more. Is another process using it?",
                              s->gpu->ordinal, s->gpu->name, s->held_bytes, n_bytes);
    leap_queue_check(s, result, "cuMemAlloc");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): kernels take device addresses as pointers */
    return own(s, MEMORY, (void *)memory, n_bytes);
}

void *leap_queue_allocate_zeros(leap_queue *s, size_t n_bytes)
{
    void *memory = leap_queue_allocate(s, n_bytes);
    LEAP_QUEUE_CALL(s, cuMemsetD8Async, (CUdeviceptr)memory, 0, at_least_a_word(n_bytes),
                    s->stream);
    return memory;
}

void *leap_queue_allocate_pinned(leap_queue *s, size_t n_bytes)
{
    void *memory = NULL;
    LEAP_QUEUE_CALL(s, cuMemHostAlloc, &memory, at_least_a_word(n_bytes), 0);
    return own(s, PINNED, memory, 0);
}

CUstream leap_queue_create_stream(leap_queue *s)
{
    CUstream stream = NULL;
    LEAP_QUEUE_CALL(s, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return own(s, STREAM, stream, 0);
}

CUevent leap_queue_create_event(leap_queue *s)
{
    CUevent event = NULL;
    LEAP_QUEUE_CALL(s, cuEventCreate, &event, CU_EVENT_DEFAULT);
    return own(s, EVENT, event, 0);
}

CUmodule leap_queue_compile(leap_queue *s, const leap_cuda_source *source)
{
    CUmodule module = NULL;
    if (s->status == LEAP_OK)
        s->status = leap_cuda_compile(s->gpu, source, &module, NULL, &s->err);
    return own(s, MODULE, module, 0);
}

CUfunction leap_queue_find_kernel(leap_queue *s, CUmodule module, const char *name)
{
    CUfunction kernel = NULL;
    LEAP_QUEUE_CALL(s, cuModuleGetFunction, &kernel, module, name);
    return kernel;
}

CUgraphExec leap_queue_capture(leap_queue *s, void (*enqueue)(void *context, int n_times),
                               void *context, int n_times)
{
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    LEAP_QUEUE_CALL(s, cuStreamBeginCapture, s->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (s->status != LEAP_OK)
        return NULL;
    enqueue(context, n_times);
    LEAP_QUEUE_END(s, cuStreamEndCapture, s->stream, &graph);
    LEAP_QUEUE_CALL(s, cuGraphInstantiateWithFlags, &runnable, graph, 0);
    runnable = own(s, GRAPH, runnable, 0);
    if (graph)
        LEAP_QUEUE_END(s, cuGraphDestroy, graph);
    return runnable;
}

void leap_queue_upload(leap_queue *s, void *device, const void *host, size_t n_bytes)
{
    if (n_bytes > 0)
        LEAP_QUEUE_CALL(s, cuMemcpyHtoDAsync, (CUdeviceptr)device, host, n_bytes, s->stream);
}

void leap_queue_download(leap_queue *s, CUstream stream, void *host, const void *device,
                         size_t n_bytes)
{
    LEAP_QUEUE_CALL(s, cuMemcpyDtoHAsync, host, (CUdeviceptr)device, n_bytes, stream);
}

void leap_queue_launch(leap_queue *s, CUfunction kernel, int n_blocks_x, int n_blocks_y,
                       int n_threads, void *argument)
{
    LEAP_QUEUE_CALL(s, cuLaunchKernel, kernel, (unsigned)n_blocks_x, (unsigned)n_blocks_y, 1,
                    (unsigned)n_threads, 1, 1, 0, s->stream, &argument, NULL);
}

bool leap_queue_wait(leap_queue *s, CUevent event)
{
    if (!s->nccl || s->status != LEAP_OK) {
        LEAP_QUEUE_CALL(s, cuEventSynchronize, event);
        return s->status == LEAP_OK;
    }
    const double begin_s = omp_get_wtime();
    for (;;) {
        const CUresult result = s->gpu->driver.cuEventQuery(event);
        if (result != CUDA_ERROR_NOT_READY && !leap_queue_check(s, result, "cuEventQuery"))
            return false;
        /* After the end too: a sum that failed may have ended, and left anything. */
        leap_nccl_watch(s->nccl, result == CUDA_SUCCESS ? 0.0 : omp_get_wtime() - begin_s);
        if (result == CUDA_SUCCESS)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

bool leap_queue_finish(leap_queue *s, CUstream stream)
{
    LEAP_QUEUE_CALL(s, cuEventRecord, s->marker, stream);
    return leap_queue_wait(s, s->marker);
}
