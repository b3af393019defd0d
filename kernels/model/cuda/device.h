/* The fixed code that every generated CUDA file starts from: its memory, failures and kernels. */
#ifndef LEAP_KERNELS_MODEL_CUDA_DEVICE_H
#define LEAP_KERNELS_MODEL_CUDA_DEVICE_H

#include "kernels/portable.h"

#ifdef __CUDACC__

/* A program uses few of these functions, and names more values than it needs. */
#pragma nv_diag_suppress 177, 550

#include "kernels/math/special.h"
#include "kernels/math/special_incomplete.h"
#include "kernels/model/common.h"
#include "kernels/model/pass.h"

/* A thread is one lane of kernels/simd/simd.h. */
#define LEAP_INLINE static __device__ __forceinline__
#define LEAP_OUTLINE static __device__ inline
#define LEAP_W 1
#define V(name) leap_##name##_x1
#define REAL double
#define MASK bool
#include "kernels/simd/scalar.h"

#include "kernels/model/cuda/device_sums.h"

#define LEAP_ALIGNED
#define LEAP_KERNEL(name, ...) \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const leap_pass pass)

/* One owner's share of a pool. The words of a tape are interleaved with its neighbours'. */
struct leap_stack {
    double *words;
    int64_t stride, scratch_used, capacity;
    leap_device_failure *report;
    unsigned long long *needed;
};

/* In a row kernel a thread has only its own scratch and tape, not the chain's. */
struct leap_stacks {
    leap_stack own_scratch, own_tape, chain_scratch, chain_tape;
};

LEAP_INLINE leap_stack leap_stack_of(const leap_pass &pass, leap_pool_kind kind,
                                     bool is_interleaved, int64_t owner,
                                     leap_device_failure *report)
{
    const leap_pool pool = pass.pools[kind];
    const int64_t lane = is_interleaved ? owner % LEAP_WARP : 0;
    return {pool.words + (owner - lane) * pool.capacity + lane,
            is_interleaved ? LEAP_WARP : 1,
            0,
            pool.capacity,
            report,
            &pass.counts->needed[kind]};
}

LEAP_INLINE bool leap_lacks(leap_stack *stack, int64_t count)
{
    if (count <= stack->capacity - stack->scratch_used)
        return false;
    atomicMax(stack->needed, (unsigned long long)stack->scratch_used + (unsigned long long)count);
    atomicOr(&stack->report->ran_out, 1);
    return true;
}

LEAP_INLINE void *leap_scratch(leap_stack *context, int64_t count)
{
    if (leap_lacks(context, count))
        return nullptr;
    context->scratch_used += count;
    return context->words + (context->scratch_used - count);
}

LEAP_INLINE double leap_to_word(double x)
{
    return x;
}

LEAP_INLINE double leap_to_word(int64_t n)
{
    return __longlong_as_double(n);
}

LEAP_INLINE double leap_to_word(bool is_true)
{
    return is_true ? 1.0 : 0.0;
}

#define LEAP_FROM_WORD_double(word) (word)
#define LEAP_FROM_WORD_int64_t(word) ((int64_t)__double_as_longlong(word))
#define LEAP_FROM_WORD_bool(word) ((word) != 0.0)

#define LEAP_TAPE_LACKS(n_words) leap_lacks(tape, n_words)
#define LEAP_TAPE_PUSH(type, value) \
    (tape->words[tape->scratch_used++ * tape->stride] = leap_to_word((type)(value)))
#define LEAP_TAPE_POP(type) LEAP_FROM_WORD_##type(tape->words[--tape->scratch_used * tape->stride])

/* Keeps the failure that comes first in the program. Threads lock the report to write it. Most
 * skip the lock, since their outermost loop and its index already show that another's is earlier.
 */
template <typename... Values>
LEAP_INLINE void leap_fail(leap_device_failure *report, int site, bool must_stop,
                           const leap_order &order, Values... values)
{
    const int64_t max_row = ((int64_t)1 << 40) - 1;
    const int64_t row = order.steps[1] < max_row ? order.steps[1] : max_row;
    const unsigned long long lead = ~((unsigned long long)order.steps[0] << 40 | (uint64_t)row);
    if (atomicMax(&report->lead, lead) > lead)
        return;
    while (atomicCAS(&report->is_locked, 0, 1) != 0)
        continue;
    __threadfence();
    if (report->site == 0 || leap_precedes(&order, &report->order)) {
        report->site = site;
        report->must_stop = must_stop;
        report->order = order;
        double *next = report->values;
        const int in_order[] = {0, (*next++ = values, 0)...};
        (void)in_order;
    }
    __threadfence();
    atomicExch(&report->is_locked, 0);
}

/* A task is code that may return early, and otherwise ends by setting is_done. Each runner tells
 * all the threads that must leave together whether they may go on. */
#define LEAP_TASK leap_stack *const context, leap_stack *const tape, bool &is_done

/* On the block's first thread. */
template <typename Task> LEAP_INLINE bool leap_run_serial(leap_stacks &stacks, Task task)
{
    bool is_done = threadIdx.x > 0;
    if (!is_done)
        task(&stacks.chain_scratch, &stacks.chain_tape, is_done);
    return !__syncthreads_or(!is_done);
}

/* On each thread of the block. */
template <typename Task> LEAP_INLINE bool leap_run_parallel(leap_stacks &stacks, Task task)
{
    bool is_done = false;
    task(&stacks.own_scratch, &stacks.own_tape, is_done);
    return !__syncthreads_or(!is_done);
}

/* On each thread of a warp, whose threads may take different branches. */
template <typename Task> LEAP_INLINE bool leap_run_divergent(leap_stacks &stacks, Task task)
{
    bool is_done = false;
    task(&stacks.own_scratch, &stacks.own_tape, is_done);
    return !leap_any_lane(!is_done);
}

template <typename Task> LEAP_INLINE bool leap_run_rows(leap_stacks &stacks, Task task)
{
    if (leap_run_parallel(stacks, task))
        return true;
    atomicOr(&stacks.own_tape.report->has_ended, 1);
    return false;
}

/* Heads of for loops. A thread takes the same indices in either direction. */
#define LEAP_STRIDED(i, n)   \
    int64_t i = threadIdx.x; \
    i < (n);                 \
    i += LEAP_TEAM_THREADS
#define LEAP_STRIDED_BACK(i, n)                                                     \
    int64_t i = (n)-1 - (((n)-1 - (int64_t)threadIdx.x) & (LEAP_TEAM_THREADS - 1)); \
    i >= 0;                                                                         \
    i -= LEAP_TEAM_THREADS
/* The same, with every thread going on while any has an index below n. */
#define LEAP_TILES(i, n)     \
    int64_t i = threadIdx.x; \
    i - threadIdx.x < (n);   \
    i += LEAP_TEAM_THREADS
#define LEAP_TILES_BACK(i, n)                                                   \
    int64_t i = (((int64_t)(n)-1) & -(int64_t)LEAP_TEAM_THREADS) + threadIdx.x; \
    i >= 0;                                                                     \
    i -= LEAP_TEAM_THREADS
/* All of a warp's threads go on while its first has a row. */
#define LEAP_EACH_ROW(row, n)                                           \
    int64_t row = (int64_t)blockIdx.x * LEAP_ROW_THREADS + threadIdx.x; \
    row - leap_lane() < (n);                                            \
    row += (int64_t)gridDim.x * LEAP_ROW_THREADS

/* Whether a prologue of the batch that holds this chain, or a row kernel, returned early. A row
 * kernel may set that at any time, so the block's threads agree on it. */
LEAP_INLINE bool leap_batch_has_ended(const leap_pass &pass, int chain, int width)
{
    leap_device_failure *report = &pass.reports[chain - chain % width];
    return __syncthreads_or((int)threadIdx.x < width &&
                            atomicOr(&report[threadIdx.x].has_ended, 0));
}

#define LEAP_ENTER_ROWS(width)                                                               \
    const int first_chain = (int)blockIdx.y * (width);                                       \
    if (leap_batch_has_ended(pass, first_chain, width))                                      \
        return;                                                                              \
    const struct data *const data = (const struct data *)pass.data;                          \
    const struct chain_context *const chain_context =                                        \
        (const struct chain_context *)pass.chain_contexts + first_chain;                     \
    leap_device_failure *const report = pass.reports + first_chain;                          \
    const int64_t thread =                                                                   \
        ((int64_t)blockIdx.y * gridDim.x + blockIdx.x) * LEAP_ROW_THREADS + threadIdx.x;     \
    leap_stacks stacks = {leap_stack_of(pass, LEAP_POOL_ROW_SCRATCH, false, thread, report), \
                          leap_stack_of(pass, LEAP_POOL_ROW_TAPE, true, thread, report),     \
                          {},                                                                \
                          {}}

#define LEAP_ENTER_CHAIN()                                                                         \
    const struct data *const data = (const struct data *)pass.data;                                \
    struct chain_context *const chain_context =                                                    \
        (struct chain_context *)pass.chain_contexts + blockIdx.x;                                  \
    leap_device_failure *const report = pass.reports + blockIdx.x;                                 \
    const double *const position = pass.positions + blockIdx.x * pass.position_stride;             \
    const int64_t thread = (int64_t)blockIdx.x * LEAP_TEAM_THREADS + threadIdx.x;                  \
    leap_stacks stacks = {leap_stack_of(pass, LEAP_POOL_TEAM_SCRATCH, false, thread, report),      \
                          leap_stack_of(pass, LEAP_POOL_TEAM_TAPE, true, thread, report),          \
                          leap_stack_of(pass, LEAP_POOL_CHAIN_SCRATCH, false, blockIdx.x, report), \
                          leap_stack_of(pass, LEAP_POOL_CHAIN_TAPE, false, blockIdx.x, report)};   \
    leap_stack *const context = &stacks.chain_scratch, *const tape = &stacks.own_tape

/* Returns whether any chain of the batch is asking. The chain counts as having returned early
 * until its prologue reaches leap_pause_chain. */
LEAP_INLINE bool leap_start_chain(const leap_pass &pass, int width, double *result,
                                  int64_t n_results)
{
    if (threadIdx.x == 0) {
        leap_device_failure *report = &pass.reports[blockIdx.x];
        report->site = report->must_stop = report->ran_out = report->is_locked = 0;
        report->lead = 0;
        report->has_ended = 1;
    }
    for (LEAP_STRIDED(i, n_results))
        result[i] = 0.0;
    const int first = (int)blockIdx.x - (int)blockIdx.x % width;
    return __syncthreads_or((int)threadIdx.x < width && pass.is_asking[first + (int)threadIdx.x]);
}

LEAP_INLINE void leap_pause_chain(const leap_stacks &stacks, leap_pool_marks *marks)
{
    marks->own_tape[threadIdx.x] = stacks.own_tape.scratch_used;
    if (threadIdx.x > 0)
        return;
    marks->chain_scratch = stacks.chain_scratch.scratch_used;
    marks->chain_tape = stacks.chain_tape.scratch_used;
    stacks.own_tape.report->has_ended = 0;
}

/* A batch of several chains ends early only for want of memory, which leaves all without a result.
 */
LEAP_INLINE bool leap_resume_chain(const leap_pass &pass, int width, leap_stacks &stacks,
                                   const leap_pool_marks *marks)
{
    if (leap_batch_has_ended(pass, (int)blockIdx.x, width)) {
        if (threadIdx.x == 0 && width > 1 && pass.is_asking[blockIdx.x])
            pass.reports[blockIdx.x].ran_out = 1;
        return false;
    }
    stacks.own_tape.scratch_used = marks->own_tape[threadIdx.x];
    stacks.chain_scratch.scratch_used = marks->chain_scratch;
    stacks.chain_tape.scratch_used = marks->chain_tape;
    return true;
}

LEAP_INLINE void leap_finish_chain(const leap_pass &pass, double *result, int64_t n_results)
{
    __syncthreads();
    const leap_device_failure *report = &pass.reports[blockIdx.x];
    if (pass.is_asking[blockIdx.x] && !report->site && !report->ran_out)
        return;
    for (LEAP_STRIDED(i, n_results))
        result[i] = i == 0 ? -HUGE_VAL : 0.0;
}

LEAP_INLINE void leap_count_rows(const leap_pass &pass, int n_visited)
{
    n_visited = __reduce_add_sync(LEAP_WHOLE_WARP, n_visited);
    if (leap_lane() == 0)
        atomicAdd(&pass.counts->rows_visited, (unsigned long long)n_visited);
}

#endif
#endif
