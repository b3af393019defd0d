/* The emitter of C. */
#ifndef LEAP_COMPILER_EMIT_C_EMIT_C_H
#define LEAP_COMPILER_EMIT_C_EMIT_C_H

#include <stdio.h>

#include "compiler/ir/ir.h"

/* One C file that defines the leap_compiled of kernels/model/abi.h. */
void leap_emit_c(leap_ir *ir, FILE *stream);

#endif
