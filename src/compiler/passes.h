/* The passes over the IR. compiler.c runs them, in the order that they appear here. */
#ifndef LEAP_COMPILER_PASSES_H
#define LEAP_COMPILER_PASSES_H

#include "compiler/analysis/effects.h"

/* Makes the random numbers of a loop's iterations independent of the order in which they run. */
void leap_key_random(leap_ir *ir);

/* Folds, shares equal values, forwards stores to loads, turns small branches into selects and
 * removes what has no effect, until nothing changes. */
void leap_simplify(leap_ir *ir);
/* Removes what has no effect. Returns whether there was any. */
bool leap_prune(leap_ir *ir);

/* Sets every node's varies: what its value, or the memory, can differ by. */
void leap_find_uniformity(leap_ir *ir);
/* Whether a loop's course, an access's index or a memory's size varies by any of these. A frame
 * counts as varying by row, and a call of the program's own code by anything. */
bool leap_control_depends_on(const leap_node *node, unsigned variance);

/* Makes each term of a sum that ends in the target an addition of its own, where it arises. */
void leap_split_target(leap_ir *ir);

/* Moves the density's checks on data alone to the root, while they still have the program's order.
 * If the plan keeps them, they only come to end the run as they would there. */
void leap_stage_checks(leap_ir *ir);

/* Joins loops over one range, and shrinks the arrays between them to one iteration's part. */
void leap_fuse(leap_ir *ir);

/* Where a loop carries data from one iteration to the next, such as the start of a ragged group,
 * computes them from its index or records them beforehand, so that its iterations are independent.
 */
void leap_record_carried_data(leap_ir *ir);

/* Computes an element of a row-long array where it is read, if fusion could not remove the array.
 */
void leap_recompute(leap_ir *ir);

/* Makes a loop that fills most of the rows of an array, as from 2 to N, run over all of them. */
void leap_align_loops(leap_ir *ir);

/* Moves out of loops what does not change in them. */
void leap_hoist(leap_ir *ir);

/* Removes the marks of derivatives from what does not depend on a parameter. */
void leap_drop_derivatives_of_data(leap_ir *ir);
/* Moves the density's work on data alone into the root, which runs once. */
void leap_stage(leap_ir *ir);
/* Copies what the block does on data alone to the builder, leaving out the target and, unless
 * with_checks, the checks. copies[id] receives each node's copy; it may hold some beforehand. */
void leap_copy_data_work(leap_builder *b, leap_block *block, bool with_checks, leap_node **copies);

/* Takes the density's loops over rows out of the branches and shorter loops around them. */
void leap_put_rows_outermost(leap_ir *ir);

/* Finds the row loops, puts them last, and chooses their lanes and the batch width. */
void leap_find_rows(leap_ir *ir);

/* Divides the rows among the shards, in the density, the root and the writing of a draw: see
 * compiler/shard/shard.h. It also collapses row loops: see compiler/collapse/collapse.h. */
void leap_partition(leap_ir *ir);

/* Whether an access of a row loop, at an index that varies by row, can move all the batch's chains
 * at once while the rows are in the lanes. */
bool leap_can_transpose(const leap_node *access, const leap_node *loop);

/* By id, for each array at the top of the root: the last node that names it, or else itself. */
leap_node **leap_find_last_users(leap_ir *ir);

/* Hands the large products of matrices outside the row loops to BLAS. */
void leap_find_products(leap_ir *ir);

/* Makes the density write its value to its output, and its gradient if the plan wants one. */
void leap_differentiate(leap_ir *ir);
/* Makes a callee leave a tape, and returns a new part that turns the adjoint of its output into
 * that of its input. */
leap_node *leap_differentiate_callee(leap_ir *ir, leap_node *input, leap_node *output);

/* Marks the logarithms that a row loop only adds to the density, so that their arguments are
 * multiplied instead. Nothing may simplify the IR afterwards. */
void leap_multiply_logs(leap_ir *ir);

/* For a GPU, decides how a block's threads share each loop outside the rows. */
void leap_schedule(leap_ir *ir);
/* Whether each element of the array that the loop touches belongs to one iteration. */
bool leap_is_owned(const leap_node *memory, leap_node *loop);
/* "fmax" or "fmin", if all that the loop does with the cell is keep that extreme; or NULL. */
const char *leap_find_extreme(const leap_node *slot, leap_node *loop);

#endif
