/* A chain's vectors as fields of a checkpoint's table. Only what is live is moved, and the rest is
 * not touched, since a chain takes memory only for the pages that it has used. Local. */
#ifndef LEAP_RECORD_CHECKPOINT_VECTORS_H
#define LEAP_RECORD_CHECKPOINT_VECTORS_H

#include "io/checkpoint/checkpoint.h"
#include "io/parts/row.h"
#include "kernels/sampler/chain.h"

enum { LEAP_N_VECTOR_FIELDS = LEAP_N_VECTORS + 12 };

/* Raises each of lengths[LEAP_N_VECTOR_FIELDS] to what the chain needs. */
void leap_vectors_measure(leap_row row, const leap_chain *chain, int64_t *lengths);
/* Returns how many fields it has filled in. */
int leap_vectors_describe(const int64_t *lengths, leap_checkpoint_field *fields);

/* The chain's state must already be that of the row. */
void leap_vectors_move(leap_row row, const leap_chain *chain);
/* The chain's draw alone, in the program's coordinates. */
void leap_vectors_move_draw(leap_row row, const leap_sampler_settings *settings, double *position);

/* Gives the settings the room that the chains of a checkpoint of version 1 have. */
void leap_vectors_find_room(leap_row row, leap_sampler_settings *settings);

#endif
