/* Reverse-mode differentiation, from IR to IR. */
#ifndef LEAP_COMPILER_AUTODIFF_DIFFERENTIATE_H
#define LEAP_COMPILER_AUTODIFF_DIFFERENTIATE_H

#include "compiler/ir/ir.h"

/* Makes the density write its value to its output, and its gradient if the plan wants one. */
void leap_differentiate(leap_ir *ir);

/* Makes a callee leave a tape, and returns a new part that turns the adjoint of its output into
 * that of its input. */
leap_node *leap_differentiate_callee(leap_ir *ir, leap_node *input, leap_node *output);

#endif
