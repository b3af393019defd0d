#include "job/device.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "job/inputs.h"

/* A step on a GPU costs tens of microseconds however little it does. In that time a core reads
 * about this many numbers. A chain's work outside the rows counts as CHAIN_NUMBERS. */
enum { MIN_GPU_NUMBERS = 250000, CHAIN_NUMBERS = 1000 };
/* Without rows, only the chains can fill a GPU. */
enum { MIN_GPU_CHAINS = 256 };

static bool is_gpu_required(const leap_job_request *request)
{
    return request->layout.device == LEAP_DEVICE_CUDA || request->layout.reduce == LEAP_REDUCE_NCCL;
}

static double chains_per_rank(const leap_device *device)
{
    return (double)device->request->layout.n_chains / leap_comm_size(device->world);
}

/* As leap_comm_agree, but a failure on only some of the ranks names its rank and host. */
static leap_status agree_naming_rank(leap_comm *world, leap_status st, leap_error *err)
{
    int64_t n_failed = st != LEAP_OK;
    leap_comm_sum_int64(world, &n_failed, 1);
    if (st != LEAP_OK && n_failed < leap_comm_size(world)) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        leap_error_set(err, "rank %d on %s: %s", leap_comm_rank(world), host, err->message);
    }
    return leap_comm_agree(world, st, err);
}

/* err says why the GPU cannot be used. */
static leap_status refuse(const leap_device *device, leap_error *err)
{
    if (!is_gpu_required(device->request))
        return LEAP_BAD_INPUT;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s cannot be met: %s",
                     device->request->layout.device == LEAP_DEVICE_CUDA ? "--device cuda"
                                                                        : "--reduce nccl",
                     err->message);
}

static leap_status open_gpus(leap_device *device, leap_error *err)
{
    leap_rank_gpu *gpu = &device->gpu;
    leap_status st = leap_rank_gpu_open(device->world, gpu, err);
    if (agree_naming_rank(device->world, st, err) != LEAP_OK)
        return refuse(device, err);
    device->is_gpu = true;
    device->max_sharing = gpu->assignment.n_sharing;
    device->gpu_bytes = gpu->total_bytes / gpu->assignment.n_sharing;
    leap_comm_max_int64(device->world, &device->max_sharing, 1);
    leap_comm_min_int64(device->world, &device->gpu_bytes, 1);
    return LEAP_OK;
}

leap_status leap_device_choose(leap_device *device, leap_comm *world,
                               const leap_job_request *request, int64_t n_data, leap_error *err)
{
    *device = (leap_device){.request = request, .world = world};
    if (request->layout.device == LEAP_DEVICE_CPU) {
        if (request->layout.reduce == LEAP_REDUCE_NCCL)
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "--reduce nccl needs GPUs, not --device cpu");
        leap_error_set(&device->reason, "%s",
                       request->callback ? "the density is on the host" : "--device cpu was given");
    } else if (is_gpu_required(request)) {
        leap_error_set(&device->reason, "%s was given",
                       request->layout.device == LEAP_DEVICE_CUDA ? "--device cuda"
                                                                  : "--reduce nccl");
        if (request->callback)
            leap_error_set(&device->reason, "the density is on a GPU");
        return open_gpus(device, err);
    } else if (chains_per_rank(device) * (double)(n_data + CHAIN_NUMBERS) < MIN_GPU_NUMBERS) {
        leap_error_set(&device->reason, "the model is too small to gain from a GPU");
    } else {
        leap_error_set(&device->reason, "the model is large enough to gain from a GPU");
        if (open_gpus(device, err) != LEAP_OK)
            leap_device_fall_back(device, err);
    }
    return LEAP_OK;
}

void leap_device_close(leap_device *device)
{
    leap_nccl_destroy(device->nccl);
    leap_rank_gpu_close(&device->gpu);
    *device = (leap_device){.request = device->request, .world = device->world};
}

bool leap_device_may_fall_back(const leap_device *device)
{
    return device->is_gpu && !is_gpu_required(device->request);
}

void leap_device_fall_back(leap_device *device, const leap_error *why)
{
    leap_device_close(device);
    device->reason = *why;
}

leap_status leap_device_read_again(const leap_device *device, const leap_program *program,
                                   leap_data **data, leap_error *err)
{
    const char *stream = leap_inputs_find_stream(device->request->data);
    if (stream)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s cannot be read again for the CPU, so pass --device cpu. The GPU "
                         "was given up: %s",
                         stream, device->reason.message);
    return leap_inputs_open_data(device->request, program, data, err);
}

leap_status leap_device_check_gain(const leap_device *device, bool has_rows, leap_error *err)
{
    if (leap_device_may_fall_back(device) && !has_rows && chains_per_rank(device) < MIN_GPU_CHAINS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the program has no rows for a GPU to divide; see leapshard explain");
    return LEAP_OK;
}

/* Either every group gets NCCL or none does. */
static leap_status start_nccl(leap_device *device, const leap_grid *grid, leap_error *err)
{
    int64_t is_shared = leap_assign_is_shared(grid->group, &device->gpu.uuid);
    leap_comm_max_int64(grid->world, &is_shared, 1);
    if (is_shared)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "shards of one group share a GPU, which NCCL does not allow");
    /* A GPU runs one process at a time, and NCCL's kernels spend their turn waiting for peers. */
    if (device->max_sharing > 1 && device->request->layout.reduce == LEAP_REDUCE_AUTO)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "ranks share a GPU, where NCCL would keep it waiting");
    leap_status st = leap_nccl_create(grid->group, &device->nccl, err);
    st = leap_comm_agree(grid->world, st, err);
    if (st != LEAP_OK) {
        leap_nccl_destroy(device->nccl);
        device->nccl = NULL;
    }
    return st;
}

static leap_status choose_reduction(leap_device *device, const leap_grid *grid, leap_error *err)
{
    device->reduction = grid->n_shards > 1 ? "mpi" : "none";
    if (!device->is_gpu)
        return LEAP_OK;
    if (grid->n_shards == 1)
        leap_error_set(&device->why_not_nccl, "there is one shard");
    else if (device->request->layout.reduce == LEAP_REDUCE_MPI)
        leap_error_set(&device->why_not_nccl, "--reduce mpi was given");
    else if (start_nccl(device, grid, &device->why_not_nccl) == LEAP_OK)
        device->reduction = "nccl";
    else if (device->request->layout.reduce == LEAP_REDUCE_NCCL)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--reduce nccl cannot be met: %s",
                         device->why_not_nccl.message);
    return LEAP_OK;
}

leap_status leap_device_create_engine(leap_device *device, const leap_grid *grid,
                                      const leap_engine_options *options,
                                      const leap_sampler_settings *sampler, leap_engine **out,
                                      leap_error *err)
{
    leap_status st = choose_reduction(device, grid, err);
    if (st != LEAP_OK)
        return st;
    if (!device->is_gpu)
        return leap_comm_agree(grid->world, leap_engine_create_cpu(options, out, err), err);
    const leap_cuda_options cuda = {
        .gpu = device->gpu.handle,
        .nccl = device->nccl,
        .sampler = *sampler,
        .n_groups = grid->n_groups,
    };
    st = leap_rank_gpu_create_engine(grid->world, &device->gpu, options, &cuda, out, err);
    return agree_naming_rank(grid->world, st, err) == LEAP_OK ? LEAP_OK : refuse(device, err);
}

void leap_device_announce(const leap_device *device)
{
    fprintf(leap_messages(), "device: %s; %s\n", device->is_gpu ? "cuda" : "cpu",
            device->reason.message);
    if (!device->is_gpu)
        return;
    if (device->nccl)
        fputs("reduce: nccl\n", leap_messages());
    else if (strcmp(device->reduction, "none") != 0 ||
             device->request->layout.reduce != LEAP_REDUCE_AUTO)
        fprintf(leap_messages(), "reduce: %s; %s\n", device->reduction,
                device->why_not_nccl.message);
    if (device->max_sharing > 1)
        fprintf(leap_messages(),
                "warning: %" PRId64 " ranks share a GPU and take turns on it; start one rank for "
                "each GPU (see leapshard devices)\n",
                device->max_sharing);
    if (device->request->layout.n_threads > 1)
        fputs("warning: --threads has no effect on a GPU\n", leap_messages());
}
