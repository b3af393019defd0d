/* Reverse-mode differentiation, from IR to IR. */
#ifndef LEAP_COMPILER_AUTODIFF_DIFFERENTIATE_H
#define LEAP_COMPILER_AUTODIFF_DIFFERENTIATE_H

#include "compiler/ir/ir.h"

/* In a program, makes the density write its value to ir->result, followed by its gradient if the
 * plan wants one. In a callee that needs a gradient, makes the forward sweep leave a tape, and adds
 * the entry point ir->reverse, which turns the adjoint of the output into that of the input. */
void leap_differentiate(leap_ir *ir);

#endif
