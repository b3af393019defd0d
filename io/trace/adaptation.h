/* What warm-up has learnt, as the group `adaptation` of a trace (docs/formats.md). Local, unless a
 * call says otherwise. */
#ifndef LEAP_IO_TRACE_ADAPTATION_H
#define LEAP_IO_TRACE_ADAPTATION_H

#include <stdbool.h>
#include <stdint.h>

#include "io/output/claim.h"
#include "io/parts/row.h"
#include "mpi/grid.h"

typedef enum {
    LEAP_TUNED_ITERATIONS,
    LEAP_TUNED_RESTARTS,
    LEAP_TUNED_STEP_SIZE,
    LEAP_TUNED_TRAJECTORY_LENGTH,
    LEAP_TUNED_POSITION,   /* [n_parameters], or NaN */
    LEAP_TUNED_SCALE,      /* [n_parameters] */
    LEAP_TUNED_STRETCHES,  /* [rank] */
    LEAP_TUNED_DIRECTIONS, /* [rank][n_shared] */
    LEAP_TUNED_DYNAMICS,   /* only if has_dynamics */
    LEAP_TUNED_VARIANCE,   /* [n_parameters] in the program's coordinates, only if has_variance */
    /* These are there once for all the chains. */
    LEAP_TUNED_TRANSFORM,         /* [transform_length] */
    LEAP_TUNED_TRANSFORM_VECTORS, /* [n_transform_vectors][n_parameters - n_shared] */
    LEAP_TUNED_LOCAL_VARIABLES,   /* [n_local_variables][3], and only in a file */
    LEAP_N_TUNED,
} leap_tuned_part;

/* Traces hold these numbers. */
enum { LEAP_DYNAMICS_LEAPFROG, LEAP_DYNAMICS_SPLIT, LEAP_DYNAMICS_QUARTER_TURN };

/* Some chains, and the parameters of one shard or of all. A zeroed one is empty. */
typedef struct {
    int64_t n_chains, n_parameters, n_shared, rank;
    int64_t transform_length, n_transform_vectors, n_local_variables;
    bool has_dynamics, has_variance;
    double *values; /* part after part, each for chain after chain */
} leap_tuned;

/* Gives zeroed values to one whose sizes are set. The caller frees them. */
leap_status leap_tuned_allocate(leap_tuned *tuned, leap_error *err);
double *leap_tuned_at(const leap_tuned *tuned, leap_tuned_part part, int64_t chain);

/* Of the inverse mass matrix, on the unconstrained scale, if all the parameters are shared. A
 * reparameterised run has none there, and gives the variance in warm-up. */
double leap_tuned_diagonal(const leap_tuned *tuned, int64_t chain, int64_t parameter);

/* Writing. */

/* A zeroed one has nothing to store. */
typedef struct {
    leap_tuned sizes; /* of the whole run, without values */
    const leap_parameter_layout *layout;
    /* Moves every value that is this rank's to write, beginning each part with leap_tuned_begin.
     * The ints are int64_t. */
    leap_status (*write)(void *context, leap_row *row, leap_error *err);
    void *context;
} leap_tuned_source;

void leap_tuned_begin(leap_row *row, leap_tuned_part part);

/* Collective, and agreed. Adds the group to the claim's trace as one step, unless it is there
 * already or rank 0 may not edit the file. No rank has that open. */
leap_status leap_tuned_add(leap_comm *comm, const leap_output_claim *claim, bool may_edit,
                           const leap_tuned_source *source, leap_error *err);

/* Reading. The caller frees the values, after a failure too. */

typedef struct {
    leap_share chains; /* chain c takes the file's chain c modulo their number */
    int64_t n_alike;   /* but c / n_alike, if this is not 0 */
    const leap_parameter_layout *layout;
    int64_t n_parameters; /* of this shard */
} leap_tuned_request;

/* *stored receives the sizes in the file. Nothing is read unless it has as many parameters as the
 * layout. If other parameters were local then, the transform is left out, and so are the directions
 * unless all are shared now. */
leap_status leap_tuned_read(const char *path, const leap_tuned_request *request, leap_tuned *stored,
                            leap_tuned *tuned, leap_error *err);
/* Verifies the checksums, and gives a digest of all the values in the file. It holds few of them at
 * once. Unless comm is NULL it is collective and not agreed, and the digest holds on rank 0. */
leap_status leap_tuned_digest(const char *path, leap_comm *comm, uint64_t *digest, leap_error *err);

/* These are for a file that is known to be a trace, and leave tuned empty if that has none. The
 * first reads all the chains, as if all the parameters were shared, and the second only the scalars
 * of those of the chains that the group has. They verify the arrays that they read whole. */
leap_status leap_tuned_read_any(const char *path, leap_tuned *tuned, leap_error *err);
leap_status leap_tuned_read_scalars(const char *path, leap_share chains, leap_tuned *tuned,
                                    leap_error *err);

#endif
