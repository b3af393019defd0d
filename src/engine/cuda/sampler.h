/* A group's chains on this rank's GPU, and the steps that advance them: the engine's side of
 * kernels/sampler/launch.h. Calls that enqueue a pass are collective over the group. */
#ifndef LEAP_ENGINE_CUDA_SAMPLER_H
#define LEAP_ENGINE_CUDA_SAMPLER_H

#include "engine/cuda/pass.h"
#include "engine/engine.h"
#include "kernels/sampler/launch.h"
#include "kernels/sampler/step_status.h"

enum {
    LEAP_N_SEGMENTS = 2,  /* of the ring: one fills while the host empties the other */
    LEAP_MAX_STEPS = 256, /* into one segment */
    LEAP_N_GRAPHS = 3,
};

typedef struct {
    leap_queue queue;
    leap_cuda_pass pass;
    leap_comm *group;
    leap_cuda_memory_layout layout;

    leap_sampler arguments;
    CUfunction begin, resume, open, pack, pack_status, advance;
    CUgraphExec graphs[LEAP_N_GRAPHS]; /* NULL until they are next needed */
    double *starts;
    int *is_given; /* is_asking, for a pass at the starts */
    char *segments[LEAP_N_SEGMENTS];
    size_t segment_bytes; /* 0 on a shard that keeps no draws */

    /* Pinned. */
    double *results, *positions;
    double *message; /* the same as results, unless the chains have local parameters */
    /* The chains that are lent. These are allocated on first use. */
    leap_chain_state *lent_states;
    double *lent_vectors;
} leap_cuda_sampler;

/* Local. There is at least one chain. The caller closes the sampler's queue, even after a failure.
 */
leap_status leap_cuda_sampler_init(leap_cuda_sampler *sampler, const leap_engine_options *options,
                                   const leap_cuda_options *cuda, leap_error *err);

/* As the calls of engine/engine.h, while nothing is enqueued. */
leap_status leap_cuda_sampler_evaluate(leap_cuda_sampler *sampler, const double *positions,
                                       double *results, int64_t n_passes, leap_error *err);
leap_status leap_cuda_sampler_begin(leap_cuda_sampler *sampler,
                                    const leap_sampler_settings *settings, const double *positions,
                                    const double *results, leap_error *err);
leap_status leap_cuda_sampler_lend(leap_cuda_sampler *sampler, int chain, leap_chain *out,
                                   leap_error *err);
leap_status leap_cuda_sampler_return(leap_cuda_sampler *sampler, int chain, leap_error *err);

/* Enqueues up to LEAP_MAX_STEPS steps, whose draws replace those in the segment. With the MPI
 * reduction, it also waits for all but the last. */
void leap_cuda_sampler_step(leap_cuda_sampler *sampler, int segment, int n_steps);

/* Collective, while nothing is enqueued, after a pass whose outcome was not LEAP_PASS_HOLDS. Grows
 * the pools if it ran out; otherwise gives the failure, on the shards that saw it. */
leap_status leap_cuda_sampler_recover(leap_cuda_sampler *sampler, leap_pass_outcome outcome,
                                      leap_error *err);

#endif
