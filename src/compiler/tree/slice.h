/* The part of a program that the kept variables of a draw need. */
#ifndef LEAP_COMPILER_TREE_SLICE_H
#define LEAP_COMPILER_TREE_SLICE_H

#include "compiler/tree/plan.h"

/* The tree, with an empty block for each statement of the transformed parameters and generated
 * quantities that serves only what the plan drops. */
const leap_ast *leap_slice_draw(leap_arena *arena, const leap_ast *ast, const leap_plan *plan);

/* The tree with only what the kept variables need of any block, when the parameters' values are
 * given: it has no model block, and its parameters have no constraints. */
leap_ast *leap_slice_program(leap_arena *arena, const leap_ast *ast, const char *const *kept,
                             int n_kept);

#endif
