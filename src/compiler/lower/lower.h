/* Lowering: from a typed tree to IR. lower_impl.h describes how it works. */
#ifndef LEAP_COMPILER_LOWER_LOWER_H
#define LEAP_COMPILER_LOWER_LOWER_H

#include "compiler/ir/ir.h"

/* Fills an empty IR from its tree and plan, and makes an IR for each callee. */
void leap_lower(leap_ir *ir);

/* Puts an empty print before each call whose callee can print, so that later passes keep the call
 * in order and run it for each chain, as they would a print. */
void leap_mark_printing_calls(leap_ir *ir);

#endif
