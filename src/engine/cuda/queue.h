/* An engine's use of its GPU: a stream, and the memory and handles that it has made. Local.
 *
 * The queue remembers its first failure, after which its calls do nothing and give NULL. So a run
 * of calls needs one check, of leap_queue_status, before the host reads what they should give. */
#ifndef LEAP_ENGINE_CUDA_QUEUE_H
#define LEAP_ENGINE_CUDA_QUEUE_H

#include <stdbool.h>

#include "base/allocations.h"
#include "base/cuda/driver.h"
#include "jit/cuda/nvrtc.h"
#include "mpi/nccl.h"

typedef struct leap_resource leap_resource;

typedef struct {
    const leap_gpu *gpu;
    leap_nccl *nccl; /* or NULL */
    /* Set once other shards may be waiting for this one's work: a failure then ends the job. */
    bool has_peers;
    CUstream stream;
    leap_status status;
    leap_error err;

    CUevent marker;
    leap_resource *resources;
    size_t held_bytes;            /* of device memory */
    leap_allocations host_memory; /* not pinned. Whoever adds to it checks its status */
} leap_queue;

void leap_queue_open(leap_queue *queue, const leap_gpu *gpu, leap_nccl *nccl);
/* Waits for the stream, and releases all that the calls below made. Accepts a zeroed queue. */
void leap_queue_close(leap_queue *queue);

leap_status leap_queue_status(const leap_queue *queue, leap_error *err);

/* Records the result of a call of the driver. True if the queue has not failed. */
bool leap_queue_check(leap_queue *queue, CUresult result, const char *call);
/* Calls the driver even after a failure, to end or release something. */
#define LEAP_QUEUE_END(queue, function, ...) \
    leap_queue_check((queue), (queue)->gpu->driver.function(__VA_ARGS__), #function)
#define LEAP_QUEUE_CALL(queue, function, ...) \
    (void)((queue)->status == LEAP_OK && LEAP_QUEUE_END((queue), function, __VA_ARGS__))

/* Device memory, with any contents or with zeros. */
void *leap_queue_allocate(leap_queue *queue, size_t n_bytes);
void *leap_queue_allocate_zeros(leap_queue *queue, size_t n_bytes);
/* Pinned host memory. */
void *leap_queue_allocate_pinned(leap_queue *queue, size_t n_bytes);
CUstream leap_queue_create_stream(leap_queue *queue);
CUevent leap_queue_create_event(leap_queue *queue);
CUmodule leap_queue_compile(leap_queue *queue, const leap_cuda_source *source);
CUfunction leap_queue_find_kernel(leap_queue *queue, CUmodule module, const char *name);
/* A graph of what enqueue gives the stream, none of which runs now. */
CUgraphExec leap_queue_capture(leap_queue *queue, void (*enqueue)(void *context, int n_times),
                               void *context, int n_times);
/* Releases one of the above before the queue closes. Accepts NULL. */
void leap_queue_release(leap_queue *queue, void *handle);

/* These enqueue. Host memory must stay as it is until a wait, and a download's must be pinned. */
void leap_queue_upload(leap_queue *queue, void *device, const void *host, size_t n_bytes);
void leap_queue_download(leap_queue *queue, CUstream stream, void *host, const void *device,
                         size_t n_bytes);
/* For a kernel with one argument. */
void leap_queue_launch(leap_queue *queue, CUfunction kernel, int n_blocks_x, int n_blocks_y,
                       int n_threads, void *argument);

/* These wait, while watching NCCL. True if the queue has not failed. */
bool leap_queue_wait(leap_queue *queue, CUevent event);
bool leap_queue_finish(leap_queue *queue, CUstream stream);

#endif
