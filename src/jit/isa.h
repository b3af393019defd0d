/* The instruction set that generated code is built for. */
#ifndef LEAP_JIT_ISA_H
#define LEAP_JIT_ISA_H

#include <stddef.h>

#include "base/status.h"

typedef struct {
    const char *name;
    int vector_width; /* doubles */
    const char *flag; /* for the C compiler */
} leap_isa;

/* Those of this CPU's family, whether or not it has them, from the widest; NULL past the last. */
const leap_isa *leap_isa_at(size_t index);

/* The widest that this CPU has, or the one that LEAPSHARD_SIMD names. */
leap_status leap_isa_choose(const leap_isa **out, leap_error *err);

#endif
