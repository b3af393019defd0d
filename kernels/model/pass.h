/* The interface between a program's CUDA kernels and the engine that launches them. This is C and
 * CUDA C++ alike, and every pointer in it is to device memory.
 *
 * One pass is these launches, in order, each with one leap_pass by value as its argument:
 *
 *   leap_prologue   grid (n_chains)                        LEAP_TEAM_THREADS threads
 *   leap_rows_K     grid (n_row_blocks, n_chains / width)  LEAP_ROW_THREADS, for each row loop K
 *   leap_epilogue   grid (n_chains)                        LEAP_TEAM_THREADS
 *
 * width is the program's batch width. None takes dynamic shared memory. The same n_row_blocks gives
 * the same bits. */
#ifndef LEAP_KERNELS_MODEL_PASS_H
#define LEAP_KERNELS_MODEL_PASS_H

#include <stdint.h>

#include "kernels/model/abi.h"

enum { LEAP_WARP = 32, LEAP_TEAM_THREADS = 128, LEAP_ROW_THREADS = 128 };

/* Working memory. A pool gives each of its owners `capacity` 8-byte words, which need no initial
 * contents. All may start empty: a pass that runs out says so, and is repeated with more. */
typedef enum {
    LEAP_POOL_CHAIN_SCRATCH, /* these two have an owner for each chain */
    LEAP_POOL_CHAIN_TAPE,
    LEAP_POOL_TEAM_SCRATCH, /* these for each thread of the prologue's grid */
    LEAP_POOL_TEAM_TAPE,
    LEAP_POOL_ROW_SCRATCH, /* and these for each thread of a row kernel's grid */
    LEAP_POOL_ROW_TAPE,
    LEAP_N_POOLS,
} leap_pool_kind;

typedef struct {
    double *words;
    int64_t capacity;
} leap_pool;

/* How the last pass went for one chain. The prologue resets it. */
typedef struct {
    int site;      /* of the first check that failed, from 1 in leap_device_code.sites; or 0 */
    int must_stop; /* that failure ends the run */
    int ran_out;   /* a pool was too small, so neither the failure nor the result is valid */
    int has_ended; /* private to the kernels: the code returned early */
    double values[LEAP_MAX_MESSAGE_VALUES]; /* of the site's message */
    leap_order order;
    /* Private to the kernels: see leap_fail. */
    unsigned long long lead;
    int is_locked;
} leap_device_failure;

/* How full a chain's pools were when its prologue ended: part of its chain context. */
typedef struct {
    int64_t chain_scratch, chain_tape, own_tape[LEAP_TEAM_THREADS];
} leap_pool_marks;

/* Zeroed once by the engine, and only ever raised by the kernels. */
typedef struct {
    /* For a pool that ran out: a capacity that it needs at least. Later code may need more. */
    unsigned long long needed[LEAP_N_POOLS];
    unsigned long long rows_visited; /* once for each batch */
} leap_pass_counts;

typedef struct {
    /* The host's struct data, in which each array that visit_arrays names is replaced by a copy. */
    const void *data;
    void *chain_contexts; /* chain_context_bytes for each chain, with any contents */
    /* A multiple of the batch width. A batch in which no chain is asking is skipped. In any other,
     * every chain is evaluated, so each needs a position, but only those asking get a result. */
    int n_chains;
    int n_row_blocks;
    const int *is_asking;    /* [n_chains] */
    const double *positions; /* chain c's starts at c * position_stride */
    int64_t position_stride;
    /* [n_chains][n_parameters + 1], as leap_evaluator_gradient gives them: this shard's part, and
     * minus infinity and zeros for a chain that failed, ran out or is not asking. */
    double *results;
    leap_device_failure *reports; /* [n_chains] */
    leap_pass_counts *counts;
    leap_pool pools[LEAP_N_POOLS];
} leap_pass;

#endif
