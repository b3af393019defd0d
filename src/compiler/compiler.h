/* A typed tree to optimised, differentiated IR, and that to C. Call inside leap_arena_run: a
 * program that cannot be compiled abandons the arena with a located message. */
#ifndef LEAP_COMPILER_COMPILER_H
#define LEAP_COMPILER_COMPILER_H

#include <stdio.h>

#include "compiler/analysis/footprint.h"
#include "compiler/ir/ir.h"
#include "compiler/tree/plan.h"

leap_ir *leap_compile(leap_arena *arena, const leap_ast *ast, const leap_plan *plan);

/* Completes a plan with its survey, for which it lowers the program and may sample the data. */
void leap_plan_choose_collapses(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                                const leap_data_view *view);

/* One C file that defines the leap_compiled of kernels/model/abi.h. */
void leap_emit_c(leap_ir *ir, FILE *stream);

/* For a plan for a GPU: the CUDA file, which that C file also holds as text. */
void leap_emit_cuda(leap_ir *ir, FILE *stream);

/* Says, for a user, which loops over data are divided and what keeps the others whole, and what
 * each of that many shards holds. */
void leap_explain(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream);

/* By id, each int of the root as one shard alone would have it; NaN if the sizes do not decide it.
 */
const double *leap_evaluate_root(const leap_ir *ir, const leap_data_view *view);
leap_footprint leap_find_footprint(leap_ir *ir, const leap_data_view *view);

/* For each array of the data and of a draw: whether it is sharded, and its bytes on a rank. */
void leap_explain_arrays(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream);

#endif
