/* Uniformity: whether a value is the same for every chain, and for every row. */
#ifndef LEAP_COMPILER_ANALYSIS_UNIFORMITY_H
#define LEAP_COMPILER_ANALYSIS_UNIFORMITY_H

#include "compiler/ir/ir.h"

/* Sets every node's varies: what its value, or the memory, can differ by. */
void leap_find_uniformity(leap_ir *ir);

/* Whether a loop's control flow, an access's index or a memory's size varies by any of these. An
 * argument buffer counts as varying by row, and a call of the program's own code by anything. */
bool leap_control_depends_on(const leap_node *node, unsigned variance);

#endif
