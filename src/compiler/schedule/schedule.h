/* How loops are mapped to vector lanes and to GPU threads. */
#ifndef LEAP_COMPILER_SCHEDULE_SCHEDULE_H
#define LEAP_COMPILER_SCHEDULE_SCHEDULE_H

#include "compiler/analysis/effects.h"

/* Sets the IR's batch_width and has_barriers. */
void leap_choose_batch_width(leap_ir *ir);

/* Decides what each row loop has in the lanes, and how many rows an iteration takes. */
void leap_choose_lanes(leap_ir *ir);

/* Roughly, for one chain. */
double leap_count_instructions(leap_node *region);

/* Whether an access of a row loop, at an index that varies by row, can move all the batch's chains
 * at once while the rows are in the lanes. */
bool leap_can_transpose(const leap_node *access, const leap_node *loop);

/* For a GPU, decides how a block's threads share each loop outside the rows. */
void leap_schedule(leap_ir *ir);

#endif
