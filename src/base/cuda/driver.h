/* The CUDA driver, opened at run time, and one GPU opened through it. Everything is local, and
 * belongs to the thread that opened the GPU. */
#ifndef LEAP_BASE_CUDA_DRIVER_H
#define LEAP_BASE_CUDA_DRIVER_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/dynload.h"
#include "base/status.h"

enum { LEAP_OLDEST_CAPABILITY = 80 };

/* Each is in every driver from CUDA 12.0 on. */
#define LEAP_CUDA_FUNCTIONS(X)                     \
    X(cuInit)                                      \
    X(cuGetErrorName)                              \
    X(cuGetErrorString)                            \
    X(cuDeviceGetCount)                            \
    X(cuDeviceGet)                                 \
    X(cuDeviceGetName)                             \
    X(cuDeviceGetUuid_v2)                          \
    X(cuDeviceGetAttribute)                        \
    X(cuDeviceTotalMem)                            \
    X(cuDevicePrimaryCtxRetain)                    \
    X(cuDevicePrimaryCtxRelease)                   \
    X(cuCtxGetCurrent)                             \
    X(cuCtxGetDevice)                              \
    X(cuCtxSetCurrent)                             \
    X(cuCtxSynchronize)                            \
    X(cuMemGetInfo)                                \
    X(cuMemAlloc)                                  \
    X(cuMemFree)                                   \
    X(cuMemHostAlloc)                              \
    X(cuMemFreeHost)                               \
    X(cuMemcpyHtoDAsync)                           \
    X(cuMemcpyDtoHAsync)                           \
    X(cuMemsetD8Async)                             \
    X(cuMemsetD32Async)                            \
    X(cuStreamCreate)                              \
    X(cuStreamDestroy)                             \
    X(cuEventCreate)                               \
    X(cuEventDestroy)                              \
    X(cuEventRecord)                               \
    X(cuEventQuery)                                \
    X(cuEventSynchronize)                          \
    X(cuModuleLoadData)                            \
    X(cuModuleUnload)                              \
    X(cuModuleGetFunction)                         \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuLaunchKernel)                              \
    X(cuStreamBeginCapture)                        \
    X(cuStreamEndCapture)                          \
    X(cuGraphInstantiateWithFlags)                 \
    X(cuGraphLaunch)                               \
    X(cuGraphExecDestroy)                          \
    X(cuGraphDestroy)

typedef struct {
    int version; /* the newest CUDA that it supports: 12040 for 12.4 */
    int n_gpus;  /* visible to this process: at least 1 */
    LEAP_CUDA_FUNCTIONS(LEAP_DYNLOAD_MEMBER)
    /* Bound to its first symbol, since drivers before 12.8 lack the one that cuda.h now names. */
    LEAP_DYNLOAD_MEMBER(cuEventElapsedTime)
} leap_cuda_driver;

typedef struct leap_gpu {
    leap_cuda_driver driver;
    int ordinal;
    CUdevice device;
    char name[128];
    CUuuid uuid;
    int capability; /* 90 for sm_90 */
    int n_multiprocessors;
    size_t total_bytes;
    /* These are set by leap_gpu_open. */
    CUcontext callers; /* that was current before, and will be again */
    CUcontext context; /* the primary context, which is current */
    size_t free_bytes; /* the most that this process may take, as others may share the GPU */
    /* What jit/cuda/nvrtc.h has fetched for it, each under a digest of its source. */
    struct {
        uint64_t digest;
        char *bytes;
    } cubins[2];
} leap_gpu;

/* Fails with LEAP_BAD_INPUT and the reason: no driver, a driver too old, or no device. */
leap_status leap_cuda_driver_open(leap_cuda_driver *driver, leap_error *err);

/* Whether this is the GPU of the context that the library's caller has made current. */
bool leap_gpu_is_callers(const leap_gpu *gpu);
/* Describes one of the driver's GPUs, and takes nothing from it. */
leap_status leap_gpu_find(const leap_cuda_driver *driver, int ordinal, leap_gpu *gpu,
                          leap_error *err);
/* Fails with LEAP_BAD_INPUT for a GPU that is too old or taken. */
leap_status leap_gpu_open(leap_gpu *gpu, leap_error *err);
/* After all that was made on the GPU is destroyed. Accepts one that is zeroed or was not opened. */
void leap_gpu_close(leap_gpu *gpu);

/* LEAP_OK for CUDA_SUCCESS. Otherwise LEAP_FAILED, with the call's name and the driver's words. */
leap_status leap_cuda_check(const leap_cuda_driver *driver, CUresult result, const char *call,
                            leap_error *err);

/* Calls the driver and checks the result: LEAP_CUDA(gpu, err, cuMemAlloc, &memory, n_bytes). */
#define LEAP_CUDA(gpu, err, function, ...) \
    leap_cuda_check(&(gpu)->driver, (gpu)->driver.function(__VA_ARGS__), #function, (err))

#endif
