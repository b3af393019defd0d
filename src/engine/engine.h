/* Runs one chain group's chains on this rank's device. All the arrays here are in host memory.
 * "Collective" means over the group, whose ranks then return the same status and message. */
#ifndef LEAP_ENGINE_ENGINE_H
#define LEAP_ENGINE_ENGINE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "engine/stopwatch.h"
#include "kernels/sampler/chain.h"
#include "model/draw_writer.h"
#include "model/model.h"
#include "mpi/comm.h"
#include "runtime/solver_budget.h"

typedef struct leap_engine leap_engine;

typedef struct {
    const leap_model *model; /* this rank's shard; it and the group must outlive the engine */
    leap_comm *group;
    int64_t first_chain; /* among the chains of the run; the calls below count from it */
    int n_chains;        /* may be 0 */
    int n_chain_threads; /* threads that divide the chains: 1 if the group has several shards */
    int n_row_threads;   /* threads that divide the rows: 1 if there are several of the above */
} leap_engine_options;

struct leap_gpu;
struct leap_nccl;

/* What these point to must outlive the engine. */
typedef struct {
    const struct leap_gpu *gpu; /* open */
    struct leap_nccl *nccl;     /* over the group; NULL with one shard, or to reduce through MPI */
    /* Its memory is counted beforehand. max_depth is 0 if the sampler will not run. */
    leap_sampler_settings sampler;
    int n_groups; /* of the run, to say how many ranks would have enough memory */
} leap_cuda_options;

typedef struct {
    int chain;
    int64_t iteration;
    leap_transition transition;
    const double *position;      /* [n_parameters] */
    const double *values;        /* [n_values] */
    const leap_error *rejection; /* NULL, or why some values are NaN: the first such reason */
} leap_draw;

/* Local. The caller owns *out, which is NULL on failure. */
leap_status leap_engine_create_cpu(const leap_engine_options *options, leap_engine **out,
                                   leap_error *err);
/* Local, and only in a build with CUDA. The model was built for a GPU, and the thread counts are
 * ignored. Fails with LEAP_BAD_INPUT if the GPU has too little memory. Once the engine exists, a
 * failure of CUDA in a group of several shards ends the job, since the others may be waiting. */
leap_status leap_engine_create_cuda(const leap_engine_options *options,
                                    const leap_cuda_options *cuda, leap_engine **out,
                                    leap_error *err);
void leap_engine_destroy(leap_engine *engine);
/* The kind of device, as the trace records it. */
const char *leap_engine_name(const leap_engine *engine);

/* Collective. The log density and gradient at positions[n_chains][n_parameters], into
 * results[n_chains][n_parameters + 1]. Makes n_passes identical passes, so that one can be timed.
 * Both are of the parameters that this shard holds, and the results are whole. */
leap_status leap_engine_evaluate(leap_engine *engine, const double *positions, double *results,
                                 int64_t n_passes, leap_error *err);

/* One chain's state in an optimiser's search, at points that may be extreme. */
typedef struct {
    bool is_asking; /* for a gradient. If not, its position must be one that has been evaluated */
    double solver_work; /* the usual work (runtime/solver_budget.h), which each pass updates */
} leap_probe;

/* Collective. As one pass of leap_engine_evaluate, but with limits on the solvers' work. The result
 * of a chain that is not asking may be left as it is. */
leap_status leap_engine_probe(leap_engine *engine, leap_probe *probes, const double *positions,
                              double *results, leap_error *err);

/* Local. The interrupter is asked after each probe, and inside the solvers of any pass. If it wants
 * to stop on any shard, the call returns LEAP_STOPPED, and no chain has advanced on that pass. */
void leap_engine_set_interrupter(leap_engine *engine, leap_interrupter interrupter);

/* Collective. True if the program rejected the chain in the last pass; why names the statement. */
bool leap_engine_rejection(leap_engine *engine, int chain, leap_error *why);

/* Local. Computes a draw's values on the engine's device. NULL if the engine has no chains. */
leap_draw_writer *leap_engine_writer(const leap_engine *engine);

/* Collective, once. Starts the chains from arrays as leap_engine_evaluate's, with finite results.
 */
leap_status leap_engine_begin(leap_engine *engine, const leap_sampler_settings *settings,
                              const double *positions, const double *results, leap_error *err);

/* Local. Gives one of the engine's chains in host memory, before the first advance or once the
 * engine is idle. On the CPU that is the chain itself. Any number may be lent at once, until the
 * next advance. A chain that has failed is not lent. */
leap_status leap_engine_lend(leap_engine *engine, int chain, leap_chain *out, leap_error *err);
/* Local. Takes back a chain that was lent, with any changes, and lets it go on if its sync point is
 * over. One that was only read need not be returned. */
leap_status leap_engine_return(leap_engine *engine, int chain, leap_error *err);

/* Collective. Takes up to n_steps leapfrog steps in every running chain; their state stays in the
 * engine's memory. The call ends sooner, at the same step on every shard, once it has lasted about
 * time_limit_s on any of them or the ring of draws is nearly full. Take all the draws between
 * calls. Where calls end never changes what is drawn. status is over the group's chains.
 *
 * A GPU goes on with some of the n_steps after a call has ended sooner, and its status may lag,
 * but n_running is 0 only once the last draw is in the ring. It is idle once a call for no
 * steps, without a time limit, has left no shard a draw to take. */
leap_status leap_engine_advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                                leap_chain_totals *status, leap_error *err);

/* Takes one draw from the ring, valid until the next call; *draw is NULL if there is none. If the
 * model writes together, this is collective and every shard gets the draws; otherwise only shard 0
 * does. A chain's draws come in order. Fails for a fatal error in the program. */
leap_status leap_engine_take_draw(leap_engine *engine, leap_draw **draw, leap_error *err);

/* Local. The seconds that this rank has spent inside leap_engine_advance, by part of a step. The
 * host does not see a GPU's steps, so all of its time counts as the kernel's. */
void leap_engine_times(const leap_engine *engine, double seconds[LEAP_N_STEP_PARTS]);

/* Local. What one chain adds to a step's all-reduce: 0 on one shard. */
int64_t leap_engine_count_message_bytes(const leap_engine *engine,
                                        const leap_sampler_settings *settings);

/* Local. Rows that this rank's kernels have counted so far, once per batch of chains. */
int64_t leap_engine_rows_visited(const leap_engine *engine);

#endif
