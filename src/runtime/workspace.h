/* The state behind a leap_context (kernels/model/abi.h): the memory that generated code works in,
 * the table of services that it calls, and the record of what failed. Local; one thread uses a
 * workspace at a time. */
#ifndef LEAP_RUNTIME_WORKSPACE_H
#define LEAP_RUNTIME_WORKSPACE_H

#include <stdalign.h>

#include "base/status.h"
#include "io/data/data.h"
#include "kernels/math/random.h"
#include "kernels/model/abi.h"
#include "lang/ast.h"
#include "mpi/comm.h"
#include "runtime/failure.h"
#include "runtime/reached.h"

typedef struct leap_scratch_chunk leap_scratch_chunk;

typedef struct leap_workspace {
    alignas(LEAP_ALIGNMENT) leap_context context;
    leap_failure failures[LEAP_MAX_BATCH_WIDTH];
    /* The place of the density's latest call of a routine, which any failure within it takes. */
    leap_order call_order;
    int64_t row; /* the row of that place, if a single row is running; or INT64_MAX */
    int call_serial;
    bool has_agreed_on_failure; /* see runtime/shards.h */
    bool is_abandoned;          /* this and the next: see runtime/collectives.h */
    int64_t n_collectives; /* that the pass has called, or INT64_MAX if it is to call no more */
    leap_status status;    /* of the services; err has the cause */
    leap_error err;
    leap_comm *group;

    /* The caller sets these. */
    leap_data *data;
    uint64_t seed, chain, iteration;
    leap_random_purpose purpose;
    bool prints;
    int n_row_threads;                  /* that will read the arrays, if there are several */
    struct leap_setup *setup;           /* NULL, unless the setup block runs here */
    const leap_collective *collectives; /* the density's */
    const char *prepared; /* the data that the setup block left, which has their plans */

    leap_reached reached;
    leap_scratch_chunk *chunks;
    char *tape;
    struct leap_routines *routines;
    void **arrays;
    size_t n_arrays;
} leap_workspace;

/* The workspace then points to itself, and so must not be moved. */
void leap_workspace_init(leap_workspace *w, leap_comm *group, int shard, int n_shards);
/* Forgets the failures, and empties the scratch and the tape while keeping their memory. */
void leap_workspace_reset(leap_workspace *w);
/* Whether a failure of chain 0 in the present call would be its first. */
bool leap_workspace_call_fails_first(const leap_workspace *w);
void leap_workspace_free(leap_workspace *w);

/* How code that ran for one chain ended: with the failure of a service, or else with its first
 * failed check. A rejection gives LEAP_BAD_INPUT. */
leap_status leap_workspace_outcome(const leap_workspace *w, const leap_ast *ast, leap_error *err);

#endif
