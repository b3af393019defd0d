/* A typed tree to optimised, differentiated IR, and that to C. Call inside leap_arena_run: a
 * program that cannot be compiled abandons the arena with a located message. */
#ifndef LEAP_COMPILER_COMPILER_H
#define LEAP_COMPILER_COMPILER_H

#include <stdio.h>

#include "compiler/ir/ir.h"
#include "compiler/tree/plan.h"

leap_ir *leap_compile(leap_arena *arena, const leap_ast *ast, const leap_plan *plan);

/* Completes a plan with its survey, for which it lowers the program and may sample the data. */
void leap_plan_choose_collapses(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                                const leap_data_view *view);

/* Says, for a user, which loops over data are divided and what keeps the others whole, and what
 * each of that many shards holds. */
void leap_explain(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream);

/* Divides the rows among the shards, in the density, the root and the writing of a draw: see
 * compiler/shard/shard.h. It also collapses row loops: see compiler/collapse/collapse.h. */
void leap_partition(leap_ir *ir);

#endif
