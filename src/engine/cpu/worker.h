/* The CPU engine's unit of work: some chains that share one evaluator, and so each pass over the
 * rows. The calls are those of engine/engine.h, for these chains alone. Several workers may run at
 * once if their group has a single shard. */
#ifndef LEAP_ENGINE_CPU_WORKER_H
#define LEAP_ENGINE_CPU_WORKER_H

#include "engine/draw_ring.h"
#include "engine/engine.h"
#include "model/draw_writer.h"
#include "model/evaluator.h"

typedef struct {
    leap_engine_options options;
    leap_evaluator *evaluator;
    leap_draw_writer *writer;
    int n_shards;
    int first, n_chains;  /* among the engine's chains */
    int64_t n_parameters; /* that this shard holds */
    const leap_parameter_layout *layout;

    const double **positions; /* [n_chains]: NULL for a chain that asks for nothing */
    double **results;         /* [n_chains] */
    /* The shards sum every chain's message (kernels/sampler/message.h), the status words that
     * follow those, and then each chain's solver work. */
    double *status_words;

    leap_solver_budget budget;
    bool is_advancing;  /* the present pass is the sampler's */
    leap_probe *probes; /* or else that of these probes, unless NULL */

    leap_sampler_settings settings;
    leap_chain_state *states; /* [n_chains] */
    double *vectors;          /* [n_chains][leap_chain_length] */

    leap_draw_ring draws; /* without room on a shard that keeps none */
    leap_stopwatch stopwatch;
    leap_allocations memory;
} leap_worker;

/* Gives a zeroed worker these chains of an engine: at least one. It must not move afterwards, and
 * the interrupter must outlive it. The caller frees it, after a failure too. */
leap_status leap_worker_init(leap_worker *worker, const leap_engine_options *options,
                             leap_share chains, const leap_interrupter *interrupter,
                             leap_error *err);
void leap_worker_free(leap_worker *worker);

/* probes is NULL for passes of all the chains, without limits. */
leap_status leap_worker_evaluate(leap_worker *worker, leap_probe *probes, const double *positions,
                                 double *results, int64_t n_passes, leap_error *err);
leap_status leap_worker_begin(leap_worker *worker, const leap_sampler_settings *settings,
                              const double *positions, const double *results, leap_error *err);
leap_chain leap_worker_chain(const leap_worker *worker, int c);
void leap_worker_resume(leap_worker *worker, int c);
leap_status leap_worker_advance(leap_worker *worker, int64_t n_steps, double time_limit_s,
                                leap_error *err);
/* Adds this worker's chains to the totals. */
void leap_worker_count(const leap_worker *worker, leap_chain_totals *status);

#endif
