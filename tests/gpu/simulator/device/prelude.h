/* The part of CUDA C++ that NVRTC offers without any header. It precedes a source that is already
 * preprocessed, so the source's own conditionals see none of these macros. */
#ifndef LEAP_SIMULATOR_PRELUDE_H
#define LEAP_SIMULATOR_PRELUDE_H

#include "machine.h"

#define SIM_INLINE static inline __attribute__((always_inline))
#define SIM_QUOTE(x) #x
#define SIM_TEXT(x) SIM_QUOTE(x)
#define SIM_SITE __FILE__ ":" SIM_TEXT(__LINE__)

#include "prelude_math.h"

#define __host__
#define __device__
#define __global__ __attribute__((visibility("default")))
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_assume(x) ((void)0)
/* Blocks run one at a time. Thread-local storage gathers a module's shared variables in one place,
 * which the device poisons before each block. */
#define __shared__ thread_local __attribute__((used))
#define threadIdx (static_cast<const sim_index &>(sim_current->index))

typedef sim_index uint3;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
constexpr int warpSize = 32;

struct alignas(16) double2 {
    double x, y;
};

SIM_INLINE double2 make_double2(double x, double y)
{
    return {x, y};
}

extern "C" {
void *memcpy(void *, const void *, size_t) noexcept;
void *memset(void *, int, size_t) noexcept;
int printf(const char *, ...);
}

template <class T> SIM_INLINE T __ldg(const T *address)
{
    return *address;
}

/* Barriers */

SIM_INLINE void sim_barrier(const char *site, int vote)
{
    sim_thread *self = sim_current;
    sim_switch(self, sim_wait_for_block(site, vote));
}

#define __syncthreads() sim_barrier(SIM_SITE, 0)
#define __syncthreads_count(vote) (sim_barrier(SIM_SITE, vote), +sim_barrier_votes)
#define __syncthreads_or(vote) int(__syncthreads_count(vote) != 0)
#define __syncthreads_and(vote) \
    int((sim_barrier(SIM_SITE, vote), sim_barrier_votes == sim_barrier_voters))

static __attribute__((noinline, unused)) void sim_yield()
{
    sim_thread *self = sim_current;
    sim_thread *next = sim_maybe_yield();
    if (next != self)
        sim_switch(self, next);
}

#define __threadfence() sim_yield()
#define __threadfence_block() sim_yield()
#define __threadfence_system() sim_yield()
#define __nanosleep(ns) ((void)(ns), sim_yield())
#define __trap() sim_trap(SIM_SITE)

/* Warps */

SIM_INLINE unsigned long sim_warp(const char *site, sim_operation operation, unsigned mask,
                                  unsigned long value = 0, unsigned source_lane = 0)
{
    sim_thread *self = sim_current;
    sim_switch(self, sim_wait_for_lanes(site, operation, mask, value, source_lane));
    return sim_current->result;
}

SIM_INLINE unsigned sim_mask(unsigned mask = ~0U)
{
    return mask;
}

SIM_INLINE unsigned sim_active_mask(const char *site)
{
    sim_thread *self = sim_current;
    sim_switch(self, sim_wait_for_convergence(site));
    return sim_current->result;
}

template <class T> SIM_INLINE unsigned long sim_bits(T value)
{
    static_assert(sizeof(value + 0.0F) <= 8, "warp operations take numbers");
    unsigned long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

enum sim_direction { SIM_INDEXED, SIM_UP, SIM_DOWN, SIM_BUTTERFLY };

/* The lane arithmetic of PTX's shfl.sync. A lane whose source is out of range keeps its value. */
template <sim_direction direction, class T>
SIM_INLINE auto sim_shuffle(const char *site, unsigned mask, T given, int operand, int width = 32)
{
    if (width < 1 || width > 32 || (width & (width - 1)))
        sim_trap(site);
    const int lane = sim_lane, first = lane & -width, b = operand & 31;
    const int source = direction == SIM_INDEXED ? first + (b & (width - 1))
                       : direction == SIM_UP    ? lane - b
                       : direction == SIM_DOWN  ? lane + b
                                                : lane ^ b;
    const bool in_range = direction == SIM_UP ? source >= first : source < first + width;
    auto value = +given;
    const unsigned long bits =
        sim_warp(site, SIM_SHUFFLE, mask, sim_bits(value), in_range ? source : lane);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T>
SIM_INLINE unsigned sim_match_all(const char *site, unsigned mask, T value, int *is_same)
{
    *is_same = sim_warp(site, SIM_MATCH_ALL, mask, sim_bits(value));
    return *is_same ? mask : 0;
}

#define __activemask() sim_active_mask(SIM_SITE)
#define __syncwarp(...) ((void)sim_warp(SIM_SITE, SIM_SYNC, sim_mask(__VA_ARGS__)))
#define __shfl_sync(...) sim_shuffle<SIM_INDEXED>(SIM_SITE, __VA_ARGS__)
#define __shfl_up_sync(...) sim_shuffle<SIM_UP>(SIM_SITE, __VA_ARGS__)
#define __shfl_down_sync(...) sim_shuffle<SIM_DOWN>(SIM_SITE, __VA_ARGS__)
#define __shfl_xor_sync(...) sim_shuffle<SIM_BUTTERFLY>(SIM_SITE, __VA_ARGS__)
#define __ballot_sync(mask, vote) unsigned(sim_warp(SIM_SITE, SIM_BALLOT, mask, int(vote) != 0))
#define __any_sync(mask, vote) int(__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) int(sim_warp(SIM_SITE, SIM_ALL, mask, int(vote) != 0))
#define __match_any_sync(mask, x) unsigned(sim_warp(SIM_SITE, SIM_MATCH_ANY, mask, sim_bits(x)))
#define __match_all_sync(...) sim_match_all(SIM_SITE, __VA_ARGS__)

#if __CUDA_ARCH__ >= 800
SIM_INLINE int sim_reduce(const char *site, sim_operation operation, unsigned mask, int value)
{
    return sim_warp(site, operation, mask, value);
}

SIM_INLINE unsigned sim_reduce(const char *site, sim_operation operation, unsigned mask,
                               unsigned value)
{
    return sim_warp(site, operation, mask, value);
}

#define __reduce_add_sync(...) sim_reduce(SIM_SITE, SIM_ADD, __VA_ARGS__)
#define __reduce_min_sync(...) sim_reduce(SIM_SITE, SIM_MIN, __VA_ARGS__)
#define __reduce_max_sync(...) sim_reduce(SIM_SITE, SIM_MAX, __VA_ARGS__)
#define __reduce_and_sync(...) sim_reduce(SIM_SITE, SIM_AND, __VA_ARGS__)
#define __reduce_or_sync(...) sim_reduce(SIM_SITE, SIM_OR, __VA_ARGS__)
#define __reduce_xor_sync(...) sim_reduce(SIM_SITE, SIM_XOR, __VA_ARGS__)
#endif

/* Atomics, for the types that CUDA has them for. Other threads may run first. */

#define SIM_ATOMIC(name, T, updated)       \
    SIM_INLINE T name(T *address, T value) \
    {                                      \
        sim_yield();                       \
        const T old = *address;            \
        *address = updated;                \
        return old;                        \
    }

#define SIM_INTEGER_ATOMICS(T)                             \
    SIM_ATOMIC(atomicAdd, T, old + 0ULL + value)           \
    SIM_ATOMIC(atomicExch, T, value)                       \
    SIM_ATOMIC(atomicMin, T, min(old, value))              \
    SIM_ATOMIC(atomicMax, T, max(old, value))              \
    SIM_ATOMIC(atomicAnd, T, (old & value))                \
    SIM_ATOMIC(atomicOr, T, old | value)                   \
    SIM_ATOMIC(atomicXor, T, old ^ value)                  \
    SIM_INLINE T atomicCAS(T *address, T compare, T value) \
    {                                                      \
        sim_yield();                                       \
        const T old = *address;                            \
        *address = old == compare ? value : old;           \
        return old;                                        \
    }

SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC(atomicSub, int, old - 0ULL - value)
SIM_ATOMIC(atomicSub, unsigned, old - value)
SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicMin, long long, min(old, value))
SIM_ATOMIC(atomicMax, long long, max(old, value))
SIM_ATOMIC(atomicAdd, float, old + value)
SIM_ATOMIC(atomicAdd, double, old + value)

/* Kernels. The compiler appends one SIM_KERNEL for each. */

template <auto kernel, class... Parameters> struct sim_caller {
    sim_caller(const Parameters &...values)
    {
        kernel(values...);
    }
    static void call(void *const *arguments)
    {
        sim_caller{*static_cast<const Parameters *>(*arguments++)...}; /* braces keep the order */
    }
};

template <auto kernel, class... Parameters>
constexpr sim_kernel sim_describe(void (*)(Parameters...), int n_siblings, int max_threads, int = 0,
                                  int = 0)
{
    static_assert((sizeof(Parameters) + ... + 0) <= 32764, "formal parameter space overflowed");
    return {sim_caller<kernel, Parameters...>::call,
            max_threads,
            n_siblings,
            sizeof...(Parameters),
            {sizeof(Parameters)...}};
}

#define SIM_KERNEL(name, ...)                                  \
    extern "C" __global__ const sim_kernel sim_kernel_##name = \
        sim_describe<name>(name, __VA_ARGS__);

/* Makes the loader allocate the module's thread-local storage. */
extern "C" __global__ void *sim_touch_shared()
{
    __shared__ char anchor;
    return &anchor;
}

#endif
