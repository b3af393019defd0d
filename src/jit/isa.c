#include "jit/isa.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
/* Widest first; a CPU that has one has those after it. */
static const leap_isa targets[] = {
    {"avx512", 8, "-march=x86-64-v4"},
    {"avx2", 4, "-march=x86-64-v3"},
    {"sse2", 2, "-march=x86-64"},
};

static size_t widest_supported(void)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return 2;
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return has_avx512 ? 0 : 1;
}
#elif defined(__aarch64__)
static const leap_isa targets[] = {{"neon", 2, "-march=armv8-a"}};

static size_t widest_supported(void)
{
    return 0;
}
#else
#error "leapshard runs on x86-64 and AArch64"
#endif

const leap_isa *leap_isa_at(size_t index)
{
    return index < LEAP_COUNT(targets) ? &targets[index] : NULL;
}

leap_status leap_isa_choose(const leap_isa **out, leap_error *err)
{
    const char *wanted = getenv("LEAPSHARD_SIMD");
    for (size_t i = widest_supported(); i < LEAP_COUNT(targets); i++) {
        *out = &targets[i];
        if (!wanted || !*wanted || strcmp(wanted, targets[i].name) == 0)
            return LEAP_OK;
    }
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "LEAPSHARD_SIMD is \"%s\", which this CPU does not have; its widest is %s",
                     wanted, targets[widest_supported()].name);
}
