/* Chooses where a job runs and how its shards are summed, and keeps the reasons. Every rank makes
 * the same choice: the collective calls here are agreed. */
#ifndef LEAP_JOB_DEVICE_H
#define LEAP_JOB_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "job/request.h"
#include "mpi/grid.h"
#include "mpi/nccl.h"
#include "resources/gpu.h"

typedef struct {
    const leap_job_request *request;
    leap_comm *world;
    bool is_gpu;
    leap_error reason;
    const char *reduction; /* "nccl", "mpi" or, with one shard, "none" */

    /* These are zero on the CPU. */
    leap_rank_gpu gpu;
    int64_t gpu_bytes;   /* the least that any rank has, as its part of its GPU's memory */
    int64_t max_sharing; /* ranks on any one GPU */
    leap_nccl *nccl;
    leap_error why_not_nccl;
} leap_device;

/* Collective. Makes the first choice, from the request, the GPUs found, and n_data, the numbers
 * that one gradient reads, which is the same on all ranks. The caller closes the device, after a
 * failure too. */
leap_status leap_device_choose(leap_device *device, leap_comm *world,
                               const leap_job_request *request, int64_t n_data, leap_error *err);
/* Collective, once its engine is destroyed. Accepts a zeroed device. */
void leap_device_close(leap_device *device);

/* Local. Fails if the user did not ask for the GPU, and it would not speed up such a program. */
leap_status leap_device_check_gain(const leap_device *device, bool has_rows, leap_error *err);

/* Collective. Chooses the reduction too. The caller destroys *out, after a failure too. */
leap_status leap_device_create_engine(leap_device *device, const leap_grid *grid,
                                      const leap_engine_options *options,
                                      const leap_sampler_settings *sampler, leap_engine **out,
                                      leap_error *err);

/* Local. Whether the device is a GPU that the user did not ask for. */
bool leap_device_may_fall_back(const leap_device *device);
/* Collective, once its engine is destroyed. Makes the CPU the choice, for this reason. */
void leap_device_fall_back(leap_device *device, const leap_error *why);
/* Local. Opens the data for the CPU, when the GPU's model had already taken them. */
leap_status leap_device_read_again(const leap_device *device, const leap_program *program,
                                   leap_data **data, leap_error *err);

/* Local. Prints the choices and their reasons. */
void leap_device_announce(const leap_device *device);

#endif
