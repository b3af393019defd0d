/* This rank's GPU. In a build without CUDA, no rank has one. */
#ifndef LEAP_RESOURCES_GPU_H
#define LEAP_RESOURCES_GPU_H

#include <stdint.h>

#include "engine/engine.h"
#include "mpi/gpu_assign.h"

typedef struct {
    struct leap_gpu *handle;
    leap_assignment assignment;
    leap_uuid uuid;
    char name[128]; /* empty if the rank has no GPU */
    int capability; /* 90 for sm_90 */
    int64_t total_bytes;
} leap_rank_gpu;

/* Collective, but the status is this rank's own. Fails unless the rank has a GPU that it can use
 * and compile for. After a failure, gpu still describes whatever was found. The caller closes it in
 * either case. */
leap_status leap_rank_gpu_open(leap_comm *world, leap_rank_gpu *gpu, leap_error *err);
/* Local. Accepts a zeroed gpu, and leaves one. */
void leap_rank_gpu_close(leap_rank_gpu *gpu);

/* Collective, but the status is this rank's own. As leap_engine_create_cuda, within this rank's
 * part of the memory that is free. */
leap_status leap_rank_gpu_create_engine(leap_comm *world, const leap_rank_gpu *gpu,
                                        const leap_engine_options *options,
                                        const leap_cuda_options *cuda, leap_engine **out,
                                        leap_error *err);

#endif
