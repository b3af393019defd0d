/* A caller whose density is a CUDA kernel, on the last GPU: cuda_client WHERE FAIL_AT [ALGORITHM].
 * Rank 0 prints the status and message of a check and of a run, and then how often the density was
 * called.
 */
#include <cuda.h>
#include <leapshard.h>
#include <nvrtc.h>

#include "tests/support/check.h"

/* Element i is normal around i. Each shard gives it a precision of 1 + its own number. */
static const char source[] =
    "extern \"C\" __global__ void density(const double *positions, long long stride,\n"
    "                                     double *results, const double *precision) {\n"
    "    double *result = results + blockIdx.x * 3;\n"
    "    for (int i = 0; i < 2; i++) {\n"
    "        const double error = positions[blockIdx.x * stride + i] - i;\n"
    "        result[0] -= 0.5 * *precision * error * error;\n"
    "        result[1 + i] -= *precision * error;\n"
    "    }\n"
    "}\n";

typedef struct {
    CUfunction kernel;
    CUdeviceptr precision;
    long n_calls, fail_at;
} model;

static int density(void *context, const leap_density_batch *batch)
{
    model *m = context;
    CHECK(batch->stream != NULL); /* only the engine on the GPU may call it */
    leap_density_batch b = *batch;
    void *arguments[] = {&b.positions, &b.position_stride, &b.results, &m->precision};
    const CUresult result = cuLaunchKernel(m->kernel, (unsigned)b.n_points, 1, 1, 1, 1, 1, 0,
                                           b.stream, arguments, NULL);
    return ++m->n_calls == m->fail_at ? -3 : (int)result;
}

static CUcontext load(model *m, int rank, int n_ranks)
{
    int n_gpus = 0;
    CUcontext context = NULL;
    CHECK(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&n_gpus) == CUDA_SUCCESS &&
          n_gpus > n_ranks);
    CHECK(cuDevicePrimaryCtxRetain(&context, n_gpus - 1 - rank) == CUDA_SUCCESS);
    CHECK(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    nvrtcProgram program = NULL;
    size_t n_bytes = 0;
    CHECK(nvrtcCreateProgram(&program, source, "density.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
    CHECK(nvrtcCompileProgram(program, 1, (const char *[]){"--gpu-architecture=sm_90"}) ==
          NVRTC_SUCCESS);
    CHECK(nvrtcGetCUBINSize(program, &n_bytes) == NVRTC_SUCCESS);
    char *cubin = malloc(n_bytes);
    CUmodule module = NULL;
    CHECK(cubin && nvrtcGetCUBIN(program, cubin) == NVRTC_SUCCESS);
    CHECK(cuModuleLoadData(&module, cubin) == CUDA_SUCCESS);
    CHECK(cuModuleGetFunction(&m->kernel, module, "density") == CUDA_SUCCESS);
    CHECK(cuMemAlloc(&m->precision, sizeof(double)) == CUDA_SUCCESS);
    CHECK(cuMemcpyHtoD(m->precision, &(double){1 + rank}, sizeof(double)) == CUDA_SUCCESS);
    CHECK(cuCtxSynchronize() == CUDA_SUCCESS);
    free(cubin);
    nvrtcDestroyProgram(&program);
    return context;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    MPI_Init(NULL, NULL);
    int rank = 0, n_ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    model m = {.fail_at = rank == n_ranks - 1 ? strtol(argv[2], NULL, 10) : 0};
    CUcontext own = load(&m, rank, n_ranks), current = NULL;
    leap_task *task = leap_task_create("sample", NULL);
    leap_task_set_density(task, density, &m, (int)strtol(argv[1], NULL, 10));
    leap_task_add_parameter(task, "x", 1, (const int64_t[]){2});
    leap_task_set(task, "output", "trace.h5");
    leap_task_set(task, "chains", "2");
    leap_task_set(task, argc > 3 ? "algorithm" : "warmup", argc > 3 ? argv[3] : "60");
    leap_task_set(task, "draws", argc > 3 ? "20" : "200");
    leap_task_set(task, "seed", "1");
    for (int step = 0; step < 2; step++) {
        const int status =
            (step == 0 ? leap_task_check_gradient : leap_task_run)(task, MPI_COMM_WORLD);
        if (rank == 0)
            printf("%d %s\n", status, leap_task_message(task));
    }
    if (rank == 0)
        printf("%ld\n", m.n_calls);
    CHECK(cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == own);
    leap_task_destroy(task);
    MPI_Finalize();
    return 0;
}
