/* Whether this CPU can run the lanes.c that was built for the x86-64 level X86_LEVEL. */
#ifndef LEAP_TESTS_KERNELS_CPU_H
#define LEAP_TESTS_KERNELS_CPU_H

#include <stdbool.h>

static inline bool cpu_is_capable(void)
{
#if X86_LEVEL == 4
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
#elif X86_LEVEL == 3
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

#endif
