/* Runs the system's C compiler, `cc` or the one that LEAPSHARD_CC names, without a shell. Local. */
#ifndef LEAP_JIT_TOOLCHAIN_H
#define LEAP_JIT_TOOLCHAIN_H

#include "base/status.h"
#include "jit/isa.h"

#define LEAP_TOOLCHAIN_SOURCE "program.c"
#define LEAP_TOOLCHAIN_OUTPUT "program.so"

/* Builds the folder's source file into its output file. */
leap_status leap_toolchain_compile(const char *folder, const leap_isa *target, leap_error *err);

/* Text that differs whenever the options do. */
const char *leap_toolchain_identity(void);

#endif
