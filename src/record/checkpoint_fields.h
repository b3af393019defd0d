/* The sampler's state as the rows of a checkpoint's tables. A row is a struct's scalars, each under
 * a name of docs/formats.md, and then some vectors. Local. */
#ifndef LEAP_RECORD_CHECKPOINT_FIELDS_H
#define LEAP_RECORD_CHECKPOINT_FIELDS_H

#include "io/trace/checkpoint.h"
#include "kernels/sampler/chain.h"

#define LEAP_FIELDS_CHAINS "chains"
/* The field of that table with the chain's present draw. */
#define LEAP_FIELDS_SAMPLE "sample"
/* The same in the program's coordinates, if the chain has room for a transform. */
#define LEAP_FIELDS_PROGRAM_SAMPLE "reparam.sample"

/* A draw of a chain that is ahead of the others, and so not yet among the trace's committed draws.
 * The chain is the table's first field. */
typedef struct {
    int64_t chain; /* among those of the run */
    int64_t draw, iteration;
    leap_transition transition;
} leap_ahead_draw;

typedef struct leap_fields_member leap_fields_member;

/* It points into itself, so it must not be copied. */
typedef struct {
    leap_checkpoint_table table;
    leap_checkpoint_field fields[96];
    const leap_fields_member *members;
    int n_members;
    size_t row_bytes;
} leap_fields_layout;

/* Which scalars a checkpoint's chains have. Each value counts the last ones that they lack. */
typedef enum {
    LEAP_FIELDS_ALL = 0,
    LEAP_FIELDS_BEFORE_SPLIT = 3,
    LEAP_FIELDS_BEFORE_SOLVER_WORK = 4,
} leap_fields_vintage;

/* For leap_chain_state, and the chain's vectors. */
void leap_fields_describe_chains(leap_fields_layout *layout, const leap_sampler_settings *settings,
                                 leap_fields_vintage vintage);
/* For leap_ahead_draw, and the draw's position. */
void leap_fields_describe_draws(leap_fields_layout *layout, int64_t n_parameters);

void leap_fields_pack(const leap_fields_layout *layout, const void *scalars, void *row);
void leap_fields_unpack(const leap_fields_layout *layout, const void *row, void *scalars);
double *leap_fields_vectors(const leap_fields_layout *layout, void *row);

#endif
