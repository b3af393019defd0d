/* Compiles a typed tree to optimised, differentiated IR. Call inside leap_arena_run: a
 * program that cannot be compiled abandons the arena with a located message. */
#ifndef LEAP_COMPILER_COMPILER_H
#define LEAP_COMPILER_COMPILER_H

#include <stdio.h>

#include "compiler/ir/ir.h"
#include "compiler/tree/plan.h"

leap_ir *leap_compile(leap_arena *arena, const leap_ast *ast, const leap_plan *plan);
/* Stops after the pass of that name, so that its result can be printed. If there is no such pass,
 * the message lists those that there are. */
leap_ir *leap_compile_through(leap_arena *arena, const leap_ast *ast, const leap_plan *plan,
                              const char *pass_name);

/* Runs the passes that come before "collapse" as a trial, and so completes a plan with the
 * comparisons of sizes that they ask for, whether parameters are local, and any long loop that they
 * leave whole. If may_collapse, it also finds the row loops that are worth collapsing, for which it
 * may sample the data. */
void leap_plan_complete(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                        const leap_data_view *view, bool may_collapse);

/* Says, for a user, which loops over data are divided and what keeps the others whole, and what
 * each of that many shards holds. */
void leap_explain(leap_ir *ir, const leap_data_view *view, int n_shards, FILE *stream);

#endif
