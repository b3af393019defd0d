/* Rough costs of code, for the passes that choose between ways to run it. Instructions are those of
 * one chain, so these need leap_find_uniformity. */
#ifndef LEAP_COMPILER_ANALYSIS_COST_H
#define LEAP_COMPILER_ANALYSIS_COST_H

#include "compiler/ir/ir.h"

/* How often the node runs, for each time that the region's body does. */
double leap_count_runs(const leap_node *node, const leap_node *region);
/* The instructions that one run of the region's body executes. Both sides of a branch count. */
double leap_count_instructions(leap_node *region);
/* The instructions that the region's code takes up, however often each runs. */
int leap_measure_code(leap_node *region);
/* Whether a row spends its time in functions such as exp. On a GPU it then gains little from more
 * warps, for which ptxas would otherwise spill registers. */
bool leap_is_bound_by_functions(leap_node *loop);
/* What the solvers in the density's divided loops cost in a pass, as so many numbers of the data
 * that take as long. The loops must be confined to the shards; values are leap_evaluate_setup's. */
double leap_count_solver_work(const leap_ir *ir, const double *values);

#endif
