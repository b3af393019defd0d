/* The sampler's scalars as fields of a checkpoint's tables, each under a name of docs/formats.md.
 * Local. */
#ifndef LEAP_RECORD_CHECKPOINT_FIELDS_H
#define LEAP_RECORD_CHECKPOINT_FIELDS_H

#include "io/checkpoint/checkpoint.h"
#include "io/parts/row.h"
#include "kernels/sampler/chain.h"

enum { LEAP_FIELDS_MAX_SCALARS = 192 };

/* A draw of a chain that is ahead of the others, and so not yet among the trace's committed draws.
 */
typedef struct {
    int64_t chain; /* among those of the run */
    int64_t draw, iteration;
    leap_transition transition;
} leap_ahead_draw;

/* Each returns how many fields it has filled in. */
int leap_fields_describe_state(leap_checkpoint_field *fields);
int leap_fields_describe_draw(leap_checkpoint_field *fields);

/* A scalar that an earlier release did not store is left as it is. */
void leap_fields_move_state(const leap_row *row, leap_chain_state *state);
void leap_fields_move_draw(const leap_row *row, leap_ahead_draw *draw);

#endif
