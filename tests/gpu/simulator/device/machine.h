/* What a compiled kernel and the device process know of each other. Kernels see this header, so it
 * includes none. A thread is a fiber: it tells the scheduler why it stops, and jumps to the thread
 * that the scheduler returns. A `site` is the "file:line" of an intrinsic. */
#ifndef LEAP_SIMULATOR_MACHINE_H
#define LEAP_SIMULATOR_MACHINE_H

struct sim_index {
    unsigned x, y, z;
};

struct alignas(64) sim_thread {
    void *stack, *frame, *resume; /* where sim_switch expects them */
    unsigned long result;         /* of its last warp operation */
    sim_index index;
    const char *site;
};

enum sim_operation {
    SIM_SYNC,
    SIM_SHUFFLE,
    SIM_BALLOT,
    SIM_ALL,
    SIM_MATCH_ANY,
    SIM_MATCH_ALL,
    SIM_ADD,
    SIM_MIN,
    SIM_MAX,
    SIM_AND,
    SIM_OR,
    SIM_XOR,
};

enum { SIM_MAX_PARAMETERS = 64 };

/* A module exports one for each kernel, as sim_kernel_NAME. */
struct sim_kernel {
    void (*call)(void *const *arguments);
    int max_threads;
    int n_siblings; /* kernels in the module, this one included */
    int n_parameters;
    unsigned parameter_bytes[SIM_MAX_PARAMETERS];
};

extern "C" {
extern sim_thread *sim_current;
extern unsigned sim_lane;
extern sim_index blockIdx, blockDim, gridDim;
extern char sim_dynamic_shared[];
extern int sim_barrier_votes, sim_barrier_voters; /* of the last barrier to complete */

sim_thread *sim_wait_for_block(const char *site, int vote);
sim_thread *sim_wait_for_lanes(const char *site, sim_operation operation, unsigned mask,
                               unsigned long value, unsigned source_lane);
sim_thread *sim_wait_for_convergence(const char *site);
sim_thread *sim_maybe_yield();
[[noreturn]] void sim_trap(const char *site);
}

/* Declaring every register clobbered makes the compiler save only those that are live. */
static inline __attribute__((always_inline)) void sim_switch(sim_thread *from, sim_thread *to)
{
    __asm__ volatile("leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rsp, 0(%0)\n\t"
                     "movq %%rbp, 8(%0)\n\t"
                     "movq %%rax, 16(%0)\n\t"
                     "movq 0(%1), %%rsp\n\t"
                     "movq 8(%1), %%rbp\n\t"
                     "jmp *16(%1)\n"
                     "1:"
                     : "+D"(from), "+S"(to)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                       "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc",
                       "memory");
}

#endif
