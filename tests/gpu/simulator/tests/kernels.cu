/* Kernels that use the simulated device well, and kernels that break each of its rules. */
#define KERNEL extern "C" __global__ void

typedef long long word;
const unsigned ALL = 0xffffffff;

KERNEL add(word *out, word amount)
{
    out[threadIdx.x] += amount;
}

KERNEL store(word *out, word index)
{
    out[index] = 1;
}

KERNEL __launch_bounds__(2 * (16 + 16), 1) bounded()
{
}

__global__ void mangled()
{
}

struct mixed {
    char letter;
    double values[40];
};

KERNEL arguments(double *out, char small, mixed large, int last)
{
    out[0] = small + large.letter + large.values[39] + last;
}

KERNEL indices(word *out)
{
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const unsigned lane = __popc(__ballot_sync(ALL, 1) & ((1U << thread % 32) - 1));
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] += 1000 * block + lane;
}

template <class T> __device__ T block_sum(T value)
{
    __shared__ T partial[32];
    for (int step = 16; step; step /= 2)
        value += __shfl_xor_sync(ALL, value, step);
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = value;
    __syncthreads();
    T sum = 0;
    for (unsigned i = 0; i < blockDim.x / 32; i++)
        sum += partial[i];
    return sum;
}

KERNEL sums(double *out, word n_rounds)
{
    for (word i = 0; i < n_rounds; i++)
        out[blockIdx.x * blockDim.x + threadIdx.x] += block_sum(0.5 * threadIdx.x + blockIdx.x);
}

KERNEL warp_operations(word *out)
{
    const int lane = threadIdx.x;
    int is_same = 0;
    out += lane;
    out[0 * 32] = __shfl_sync(ALL, lane, 11, 8);
    out[1 * 32] = __shfl_up_sync(ALL, lane, 3, 16);
    out[2 * 32] = __shfl_down_sync(ALL, lane, 3, 16);
    out[3 * 32] = __shfl_xor_sync(ALL, lane, 8, 8);
    out[4 * 32] = __ballot_sync(ALL, lane % 3 == 0);
    out[5 * 32] = 2 * __any_sync(ALL, lane == 7) + __all_sync(ALL, lane != 7);
    const unsigned peers = __match_any_sync(ALL, (lane % 3ULL) << 40);
    out[6 * 32] = peers;
    out[7 * 32] = __reduce_add_sync(peers, -lane);
    out[8 * 32] = __reduce_min_sync(ALL, lane - 5);
    out[9 * 32] = __reduce_max_sync(ALL, lane - 5U);
    out[10 * 32] = __match_all_sync(peers, lane % 3, &is_same) * is_same;
    out[11 * 32] = __syncthreads_count(lane < 5);
    out[12 * 32] = 2 * __syncthreads_or(lane == 9) + __syncthreads_and(lane != 9);
}

KERNEL divergent(word *out)
{
    out += blockIdx.x * 32 + threadIdx.x;
    if (threadIdx.x % 2)
        *out = __activemask();
    else
        *out = -word(__activemask());
}

KERNEL early_exit(word *out)
{
    if (threadIdx.x >= 40)
        return;
    out[threadIdx.x] = __reduce_add_sync(ALL, 1) + 100 * __syncthreads_count(1);
}

KERNEL tickets(word *out, unsigned long long *counter)
{
    out[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(counter, 1);
}

KERNEL relay(word *out)
{
    int *turn = (int *)(out + blockDim.x);
    while (atomicCAS(turn, threadIdx.x, -1) != threadIdx.x) {
    }
    out[threadIdx.x] = threadIdx.x ? out[threadIdx.x - 1] + 1 : 0;
    __threadfence();
    atomicExch(turn, threadIdx.x + 1);
}

/* Each thread reads what another wrote, after a barrier that is too weak if `distance` is 32. */
KERNEL neighbours(double *out, word distance, word barrier)
{
    __shared__ double values[64];
    values[threadIdx.x] = 1;
    if (barrier == 1)
        __syncwarp();
    if (barrier == 2)
        __syncthreads();
    out[threadIdx.x] = values[threadIdx.x ^ distance];
}

KERNEL stale_shared(double *out)
{
    static __shared__ double fixed;
    extern __shared__ double dynamic[];
    out[2 * blockIdx.x] = fixed;
    out[2 * blockIdx.x + 1] = dynamic[0];
    fixed = dynamic[0] = 1;
}

KERNEL mathematics(double *out, double x)
{
    const double values[] = {sinpi(x),   cospi(x),   erfcx(x),      erfcx(400 * x), erfinv(x),
                             erfcinv(x), normcdf(x), normcdfinv(x), rsqrt(x)};
    memcpy(out, values, sizeof values);
}

KERNEL split_barrier(word *out)
{
    if (threadIdx.x < 16) {
        __syncthreads();
    } else {
        *out = 1;
        __syncthreads();
    }
}

KERNEL missing_lane(word *out)
{
    if (threadIdx.x != 5)
        *out = __shfl_sync(ALL, 1, 0);
    __syncthreads();
}

KERNEL unlike_masks(word *)
{
    __syncwarp(threadIdx.x == 0 ? 3 : ALL);
}

KERNEL exited_source(word *out)
{
    if (threadIdx.x != 5)
        *out = __shfl_xor_sync(ALL, 1, 1);
}

KERNEL unnamed_source(word *out)
{
    if (threadIdx.x < 4)
        *out = __shfl_sync(0xf, 1, 9);
}

KERNEL unnamed_self(word *)
{
    __syncwarp(0xffff);
}

KERNEL misaligned(word *out)
{
    *(word *)((char *)out + 4) = 1;
}

KERNEL past_dynamic_shared(word *)
{
    extern __shared__ word words[];
    words[0] = 1;
}

KERNEL past_static_shared(word *out)
{
    __shared__ word words[31];
    words[threadIdx.x] = 1;
    *out = words[0];
}

KERNEL long_shift(word *out)
{
    *out = (1U << blockDim.x) - 1;
}

KERNEL zero_divisor(word *out)
{
    *out = blockDim.x / threadIdx.x;
}

KERNEL much_local_memory(word *out)
{
    volatile word words[100000];
    words[threadIdx.x] = 1;
    *out = words[0];
}

KERNEL trap(word *)
{
    __trap();
}
