#include "resources/gpu.h"

#ifdef LEAP_WITH_CUDA

#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "jit/cuda/nvrtc.h"
#include "model/compiled.h"

/* A caller of the library that has chosen a GPU sees only that one, whose ordinal is *first. */
static leap_status list_visible(const leap_cuda_driver *driver, leap_visible_gpus *visible,
                                int *first, leap_error *err)
{
    const int count = (int)leap_min(driver->n_gpus, LEAP_MAX_VISIBLE_GPUS);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        leap_gpu gpu;
        leap_status st = leap_gpu_find(driver, ordinal, &gpu, err);
        if (st != LEAP_OK)
            return st;
        memcpy(&visible->uuids[ordinal], &gpu.uuid, sizeof(leap_uuid));
        if (leap_gpu_is_callers(&gpu)) {
            visible->uuids[0] = visible->uuids[ordinal];
            visible->count = 1;
            *first = ordinal;
            return LEAP_OK;
        }
    }
    visible->count = count;
    return LEAP_OK;
}

static leap_status open_assigned(leap_comm *world, leap_rank_gpu *gpu, leap_error *err)
{
    leap_cuda_driver driver;
    leap_visible_gpus visible = {0};
    int first = 0;
    leap_status st = leap_cuda_driver_open(&driver, err);
    if (st == LEAP_OK)
        st = list_visible(&driver, &visible, &first, err);
    *gpu = (leap_rank_gpu){.assignment = leap_assign_gpu(world, &visible)};
    if (st != LEAP_OK)
        return st;
    leap_gpu *handle = gpu->handle = calloc(1, sizeof *handle);
    st = handle ? leap_gpu_find(&driver, first + gpu->assignment.ordinal, handle, err)
                : LEAP_OUT_OF_MEMORY(err);
    if (st != LEAP_OK)
        return st;
    gpu->uuid = visible.uuids[gpu->assignment.ordinal];
    memcpy(gpu->name, handle->name, sizeof gpu->name);
    gpu->capability = handle->capability;
    gpu->total_bytes = (int64_t)handle->total_bytes;
    return leap_gpu_open(handle, err);
}

leap_status leap_rank_gpu_open(leap_comm *world, leap_rank_gpu *gpu, leap_error *err)
{
    const leap_status st = open_assigned(world, gpu, err);
    const leap_status found =
        leap_cuda_find_compiler(world, st == LEAP_OK ? gpu->handle : NULL, err);
    return st == LEAP_OK ? found : st;
}

void leap_rank_gpu_close(leap_rank_gpu *gpu)
{
    if (gpu->handle)
        leap_gpu_close(gpu->handle);
    free(gpu->handle);
    *gpu = (leap_rank_gpu){0};
}

leap_status leap_rank_gpu_create_engine(leap_comm *world, const leap_rank_gpu *gpu,
                                        const leap_engine_options *options,
                                        const leap_cuda_options *cuda, leap_engine **out,
                                        leap_error *err)
{
    leap_gpu *handle = gpu->handle;
    leap_status st = leap_cuda_fetch(world, options->n_chains > 0 ? handle : NULL,
                                     leap_compiled_model_of(options->model)->code, err);
    if (st == LEAP_OK)
        st = LEAP_CUDA(handle, err, cuMemGetInfo, &handle->free_bytes, &handle->total_bytes);
    handle->free_bytes /= (size_t)gpu->assignment.n_sharing;
    /* No rank allocates until those that share its GPU have measured it. */
    leap_comm_barrier(world);
    if (st == LEAP_OK)
        st = leap_engine_create_cuda(options, cuda, out, err);
    leap_cuda_forget(handle);
    return st;
}

#else

#define ABSENT "this leapshard was built without the CUDA toolkit"

leap_status leap_rank_gpu_open(leap_comm *world, leap_rank_gpu *gpu, leap_error *err)
{
    (void)world;
    *gpu = (leap_rank_gpu){0};
    return LEAP_FAIL(err, LEAP_BAD_INPUT, ABSENT);
}

void leap_rank_gpu_close(leap_rank_gpu *gpu)
{
    *gpu = (leap_rank_gpu){0};
}

leap_status leap_rank_gpu_create_engine(leap_comm *world, const leap_rank_gpu *gpu,
                                        const leap_engine_options *options,
                                        const leap_cuda_options *cuda, leap_engine **out,
                                        leap_error *err)
{
    (void)world;
    (void)gpu;
    (void)options;
    (void)cuda;
    *out = NULL;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, ABSENT);
}

#endif
