/* What warm-up has learnt, as the group `adaptation` of a trace (docs/formats.md). Local. */
#ifndef LEAP_IO_TRACE_ADAPTATION_H
#define LEAP_IO_TRACE_ADAPTATION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

typedef enum {
    LEAP_TUNED_ITERATIONS,
    LEAP_TUNED_RESTARTS,
    LEAP_TUNED_STEP_SIZE,
    LEAP_TUNED_TRAJECTORY_LENGTH,
    LEAP_TUNED_POSITION,   /* [n_parameters], or NaN */
    LEAP_TUNED_SCALE,      /* [n_parameters] */
    LEAP_TUNED_STRETCHES,  /* [rank] */
    LEAP_TUNED_DIRECTIONS, /* [rank][n_parameters] */
    LEAP_TUNED_DYNAMICS,   /* only if has_dynamics */
    /* The rest are there only if the run was reparameterised. */
    LEAP_TUNED_VARIANCE,  /* [n_parameters], in the program's coordinates */
    LEAP_TUNED_TRANSFORM, /* [transform_length], once for all the chains */
    LEAP_N_TUNED,
} leap_tuned_part;

/* Traces hold these numbers. */
enum { LEAP_DYNAMICS_LEAPFROG, LEAP_DYNAMICS_SPLIT, LEAP_DYNAMICS_QUARTER_TURN };

/* A zeroed one is empty. */
typedef struct {
    int64_t n_chains, n_parameters, rank, transform_length;
    bool has_dynamics;
    double *values; /* part after part, each for chain after chain */
} leap_tuned;

/* Gives zeroed values to one whose sizes are set. The caller frees them. */
leap_status leap_tuned_allocate(leap_tuned *tuned, leap_error *err);
double *leap_tuned_at(const leap_tuned *tuned, leap_tuned_part part, int64_t chain);
/* Of one that is not empty. */
uint64_t leap_tuned_digest(const leap_tuned *tuned);

/* Of the inverse mass matrix, on the unconstrained scale. A reparameterised run has none there, and
 * gives the variance in warm-up. */
double leap_tuned_diagonal(const leap_tuned *tuned, int64_t chain, int64_t parameter);

/* Takes an open HDF5 file. Leaves a group that is already there. On failure, leap_h5_cause says
 * why. */
bool leap_tuned_write(const leap_tuned *tuned, int64_t file);
/* The caller frees the values, after a failure too. */
leap_status leap_tuned_read(const char *path, leap_tuned *tuned, leap_error *err);
/* The same for a file that is known to be a trace, but it leaves tuned empty if that has none. */
leap_status leap_tuned_read_any(const char *path, leap_tuned *tuned, leap_error *err);

#endif
