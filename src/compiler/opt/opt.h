/* The optimisation passes. compiler/compiler.c lists the order in which they run. One that
 * returns a bool says whether it made a change that the table should follow up. */
#ifndef LEAP_COMPILER_OPT_OPT_H
#define LEAP_COMPILER_OPT_OPT_H

#include "compiler/analysis/effects.h"

/* Makes the random numbers of a loop's iterations independent of the order in which they run. */
void leap_key_random(leap_ir *ir);

/* Folds, shares equal values, forwards stores to loads, turns small branches into selects and
 * removes what has no effect, until nothing changes. */
void leap_simplify(leap_ir *ir);

/* The same, but keeps the branches in a loop that set a variable from outside it. As a select, such
 * a branch would read the old value, and leap_privatize would take that for a dependence. */
void leap_simplify_values(leap_ir *ir);

/* Dead code elimination: removes what has no effect. Returns whether there was any. */
bool leap_dce(leap_ir *ir);

/* Gives each iteration of a loop its own copy of the scratch variables that it sets. */
bool leap_privatize(leap_ir *ir);

/* Makes each term of a sum that ends in the target an addition of its own, where it arises. */
void leap_split_target(leap_ir *ir);

/* Moves the density's checks on data alone to the setup block, while they still have the program's
 * order. If the plan keeps them in the density, a failure there ends the run as bad data instead.
 */
void leap_stage_checks(leap_ir *ir);

/* Joins loops over one range, and shrinks the arrays between them to one iteration's part. */
bool leap_fuse(leap_ir *ir);

/* Where a loop carries data from one iteration to the next, such as the start of a ragged group,
 * computes them from its index or records them beforehand, so that its iterations are independent.
 */
void leap_solve_inductions(leap_ir *ir);

/* Computes an element of a row-long array where it is read, if fusion could not remove the array.
 */
bool leap_rematerialize(leap_ir *ir);

/* Makes a loop that fills most of the rows of an array, as from 2 to N, run over all of them. */
bool leap_align_loops(leap_ir *ir);

/* On a CPU, takes one running sum or linear recurrence of the density or a draw out of its loop, as
 * a SCAN.
 */
bool leap_make_scans(leap_ir *ir);

/* Where the density has scans or local parameters, removes the copies of its long vectors. */
void leap_merge_copies(leap_ir *ir);

/* Where parameters may be local, turns a loop over a flattened matrix into a nest. */
void leap_unflatten_loops(leap_ir *ir);

/* Loop-invariant code motion: moves out of loops what does not change in them. */
void leap_licm(leap_ir *ir);

/* Removes the marks of derivatives from what does not depend on a parameter. */
void leap_drop_derivatives_of_data(leap_ir *ir);

/* Moves the density's work on data alone into the setup block, which runs once. */
void leap_stage(leap_ir *ir);

/* If a draw is to have scans and borders, moves there its arithmetic on the data's ints. */
void leap_stage_draw_sizes(leap_ir *ir);

/* Copies what the block does on data alone to the builder, leaving out the target and, unless
 * with_checks, the checks. `copies` receives each node's copy; it may hold some beforehand. */
void leap_copy_data_work(leap_builder *b, leap_block *block, bool with_checks,
                         leap_node_map *copies);

/* Takes the density's loops over rows out of the branches and shorter loops around them. */
bool leap_interchange(leap_ir *ir);

/* Hands the large products of matrices outside the row loops to BLAS. */
void leap_use_gemm(leap_ir *ir);

/* Marks the logarithms that a row loop only adds to the density, so that their arguments are
 * multiplied instead. Nothing may simplify the IR afterwards. */
void leap_multiply_logs(leap_ir *ir);

#endif
