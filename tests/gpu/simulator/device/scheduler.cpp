/* Runs one block's threads as fibers. A thread runs until it must wait, and a warp until none of
 * its lanes can run, so any missing barrier lets some threads get far ahead of others. Sets of
 * lanes and of warps are bit masks. */
#include <algorithm>
#include <sys/mman.h>

#include "device.h"

extern "C" {
sim_thread *sim_current;
unsigned sim_lane;
sim_index blockIdx, blockDim, gridDim;
int sim_barrier_votes, sim_barrier_voters;
}

#define EACH_BIT(i, set)                                                                  \
    for (unsigned rest_##i = (set), i; rest_##i && ((i) = __builtin_ctz(rest_##i), true); \
         rest_##i &= rest_##i - 1)

namespace sim
{
namespace
{
/* Members of a set take turns from some member on, upwards or downwards. */
struct Order {
    unsigned start = 0;
    bool is_downwards = false;

    void shuffle()
    {
        const uint32_t bits = random_bits();
        start = bits % 32;
        is_downwards = bits & 32;
    }
    unsigned first(unsigned set) const
    {
        const unsigned turned = set >> start | set << (-start % 32);
        return (start + (is_downwards ? 31 - __builtin_clz(turned) : __builtin_ctz(turned))) % 32;
    }
};

struct Warp {
    sim_thread *threads;
    unsigned alive;
    /* A lane that is alive is running, in one of these sets, or at the block's barrier. */
    unsigned ready, waiting, converging;
    Order order;
    /* What each waiting lane gave. A request is its mask, with its operation in the upper half. */
    uint64_t requests[32], values[32];
    unsigned sources[32];
};

sim_thread threads[max_block_threads], outside;
Warp warps[max_block_threads / 32];
Warp *warp;
unsigned n_stacks, n_warps, ready_warps;
sim_index indexed_shape;
struct Barrier {
    const char *site;
    int votes, voters;
} barrier;
void (*kernel_call)(void *const *);
void *const *kernel_arguments;
uint64_t random_state;

void release(unsigned lanes)
{
    warp->ready |= lanes;
    warp->order.shuffle();
}

/* Hardware promises no convergence, so now and then a group is split. */
void release_converged()
{
    const unsigned leader = warp->order.first(warp->converging);
    unsigned group = 0;
    EACH_BIT(i, warp->converging)
    group |= unsigned(warp->threads[i].site == warp->threads[leader].site) << i;
    if (random_bits() % 8 == 0)
        group &= random_bits() | 1U << leader;
    EACH_BIT(i, group)
    warp->threads[i].result = group;
    warp->converging &= ~group;
    release(group);
}

void check_nobody_waits(const Warp &w)
{
    if (!w.waiting)
        return;
    const unsigned lane = __builtin_ctz(w.waiting), mask = w.requests[lane];
    unsigned absent = mask & w.alive;
    EACH_BIT(i, w.waiting)
    absent &= ~(unsigned(w.requests[i] == w.requests[lane]) << i);
    const unsigned other = __builtin_ctz(absent);
    sim_current = &w.threads[lane];
    fault(CUDA_ERROR_LAUNCH_FAILED,
          "the warp operation at %s cannot complete: its mask %#x names lane %u, which waits at %s",
          sim_current->site, mask, other, w.threads[other].site);
}

/* No thread can run. Threads that have exited count as having arrived. */
void release_barrier()
{
    for (unsigned i = 0; i < n_warps; i++) {
        check_nobody_waits(warps[i]);
        warps[i].ready = warps[i].alive;
        ready_warps |= unsigned(warps[i].alive != 0) << i;
    }
    sim_barrier_votes = barrier.votes;
    sim_barrier_voters = barrier.voters;
    barrier = {};
}

void choose_warp()
{
    Order order;
    order.shuffle();
    warp = &warps[order.first(ready_warps)];
    warp->order.shuffle();
}

/* Makes `warp` one with a lane that is ready. False if the block has ended. */
__attribute__((noinline)) bool find_ready_warp()
{
    if (warp->converging) {
        release_converged();
        return true;
    }
    ready_warps &= ~(1U << (warp - warps));
    if (!ready_warps)
        release_barrier();
    if (ready_warps)
        choose_warp();
    return ready_warps;
}

inline __attribute__((always_inline)) sim_thread *next_thread()
{
    if (!warp->ready && !find_ready_warp())
        return sim_current = &outside;
    const unsigned lane = warp->order.first(warp->ready);
    warp->ready &= ~(1U << lane);
    sim_lane = lane;
    return sim_current = &warp->threads[lane];
}

int64_t combine(sim_operation operation, int64_t a, int64_t b)
{
    switch (operation) {
    case SIM_ADD:
        return a + b;
    case SIM_MIN:
        return std::min(a, b);
    case SIM_MAX:
        return std::max(a, b);
    case SIM_OR:
        return a | b;
    case SIM_XOR:
        return a ^ b;
    default:
        return a & b;
    }
}

unsigned lanes_holding(unsigned group, uint64_t value)
{
    unsigned lanes = 0;
    EACH_BIT(i, group)
    lanes |= unsigned(warp->values[i] == value) << i;
    return lanes;
}

/* For the operations that give every lane the same result. */
uint64_t common_result(sim_operation operation, unsigned group)
{
    auto result = int64_t(warp->values[__builtin_ctz(group)]);
    if (operation == SIM_BALLOT)
        return lanes_holding(group, 1);
    if (operation == SIM_MATCH_ALL)
        return lanes_holding(group, result) == group;
    EACH_BIT(i, group & (group - 1))
    result = combine(operation, result, int64_t(warp->values[i]));
    return result;
}

void shuffle(unsigned group)
{
    Warp &w = *warp;
    EACH_BIT(i, group)
    {
        if (!(group >> w.sources[i] & 1)) {
            sim_current = &w.threads[i];
            fault(CUDA_ERROR_LAUNCH_FAILED, "the shuffle at %s reads lane %u, which is absent",
                  sim_current->site, w.sources[i]);
        }
        w.threads[i].result = w.values[w.sources[i]];
    }
}

void match(unsigned group)
{
    while (group) {
        const unsigned same = lanes_holding(group, warp->values[__builtin_ctz(group)]);
        EACH_BIT(i, same)
        warp->threads[i].result = same;
        group &= ~same;
    }
}

/* An operation completes when each lane of its mask has exited, or waits with the same request. */
__attribute__((noinline)) void try_to_complete(uint64_t request)
{
    const unsigned group = request & warp->alive;
    if (group & ~warp->waiting)
        return;
    EACH_BIT(i, group)
    if (warp->requests[i] != request)
        return;
    const auto operation = sim_operation(request >> 32);
    if (operation == SIM_SHUFFLE) {
        shuffle(group);
    } else if (operation == SIM_MATCH_ANY) {
        match(group);
    } else if (operation != SIM_SYNC) {
        const uint64_t result = common_result(operation, group);
        EACH_BIT(i, group)
        warp->threads[i].result = result;
    }
    warp->waiting &= ~group;
    release(group);
}

/* A fiber serves the same thread of block after block. */
[[noreturn]] void thread_main()
{
    for (;;) {
        kernel_call(kernel_arguments);
        warp->alive &= ~(1U << sim_lane);
        EACH_BIT(i, warp->waiting)
        try_to_complete(warp->requests[i]);
        sim_thread *self = sim_current;
        sim_switch(self, next_thread());
    }
}

/* A thread has CUDA's 512 KB of local memory and some to spare, above unmapped pages. The tops are
 * staggered so that they do not compete for the same cache sets. */
void add_stack()
{
    constexpr size_t guard_bytes = 1 << 20, stack_bytes = 640 << 10;
    void *area =
        mmap(nullptr, guard_bytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = static_cast<char *>(area) + guard_bytes;
    if (area == MAP_FAILED || mprotect(stack, stack_bytes, PROT_READ | PROT_WRITE))
        fault(CUDA_ERROR_OUT_OF_MEMORY, "no memory for a thread's stack");
    threads[n_stacks].stack = stack + stack_bytes - size_t(n_stacks) * 320 % (64 << 10) - 8;
    threads[n_stacks].resume = reinterpret_cast<void *>(thread_main);
    n_stacks++;
}

void index_threads(unsigned n_threads)
{
    while (n_stacks < n_threads)
        add_stack();
    if (memcmp(&indexed_shape, &blockDim, sizeof blockDim) == 0)
        return;
    indexed_shape = blockDim;
    sim_thread *thread = threads;
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned x = 0; x < blockDim.x; x++)
                thread++->index = {x, y, z};
}
} // namespace

void seed_orders(uint64_t seed)
{
    random_state = seed * 0x9e3779b97f4a7c15;
}

/* The upper half of a linear congruential generator with Knuth's constants. */
uint32_t random_bits()
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return random_state >> 32;
}

void run_block(const sim_kernel &kernel, void *const *arguments)
{
    const unsigned n_threads = blockDim.x * blockDim.y * blockDim.z;
    index_threads(n_threads);
    kernel_call = kernel.call;
    kernel_arguments = arguments;
    n_warps = (n_threads + 31) / 32;
    for (size_t i = 0; i < n_warps; i++) {
        warps[i].threads = &threads[32 * i];
        warps[i].alive = (1ULL << std::min<size_t>(32, n_threads - 32 * i)) - 1;
    }
    release_barrier();
    choose_warp();
    sim_switch(&outside, next_thread());
    sim_current = nullptr;
}

extern "C" sim_thread *sim_wait_for_block(const char *site, int vote)
{
    if (barrier.site != site) {
        if (barrier.site)
            fault(CUDA_ERROR_LAUNCH_FAILED,
                  "the barrier at %s cannot complete: other threads wait at %s", site,
                  barrier.site);
        barrier.site = site;
    }
    barrier.votes += vote != 0;
    barrier.voters++;
    sim_current->site = site;
    return next_thread();
}

extern "C" sim_thread *sim_wait_for_lanes(const char *site, sim_operation operation, unsigned mask,
                                          unsigned long value, unsigned source_lane)
{
    const unsigned lane = sim_lane;
    const uint64_t request = uint64_t(operation) << 32 | mask;
    if (!(mask >> lane & 1))
        fault(CUDA_ERROR_LAUNCH_FAILED, "the mask %#x at %s leaves out the calling lane", mask,
              site);
    Warp &w = *warp;
    sim_current->site = site;
    w.requests[lane] = request;
    w.values[lane] = value;
    w.sources[lane] = source_lane;
    w.waiting |= 1U << lane;
    if (!(mask & w.alive & ~w.waiting))
        try_to_complete(request);
    return next_thread();
}

extern "C" sim_thread *sim_wait_for_convergence(const char *site)
{
    sim_current->site = site;
    warp->converging |= 1U << sim_lane;
    return next_thread();
}

/* Varies the order of atomics, and lets a thread that spins on one see the others' progress. */
extern "C" sim_thread *sim_maybe_yield()
{
    if (random_bits() % 32)
        return sim_current;
    warp->ready |= 1U << sim_lane;
    if (warp->converging)
        release_converged();
    choose_warp();
    return next_thread();
}

extern "C" void sim_trap(const char *site)
{
    fault(CUDA_ERROR_LAUNCH_FAILED, "a trap, or a shuffle of impossible width, at %s", site);
}
} // namespace sim
