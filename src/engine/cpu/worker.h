/* The CPU engine's unit of work: some chains that share one evaluator, and so each pass over the
 * rows. The calls are those of engine/engine.h, for these chains alone. Several workers may run at
 * once if their group has a single shard. */
#ifndef LEAP_ENGINE_CPU_WORKER_H
#define LEAP_ENGINE_CPU_WORKER_H

#include "engine/engine.h"
#include "model/draw_writer.h"
#include "model/evaluator.h"

typedef struct leap_worker leap_worker;

/* Ignores options->n_chain_threads. There is at least one chain. The interrupter must outlive
 * the worker. */
leap_status leap_worker_create(const leap_engine_options *options,
                               const leap_interrupter *interrupter, leap_worker **out,
                               leap_error *err);
void leap_worker_destroy(leap_worker *worker);
leap_evaluator *leap_worker_evaluator(const leap_worker *worker);
leap_draw_writer *leap_worker_writer(const leap_worker *worker);
const leap_stopwatch *leap_worker_stopwatch(const leap_worker *worker);

/* probes is NULL for passes of all the chains, without limits. */
leap_status leap_worker_evaluate(leap_worker *worker, leap_probe *probes, const double *positions,
                                 double *results, int64_t n_passes, leap_error *err);
leap_status leap_worker_begin(leap_worker *worker, const leap_sampler_settings *settings,
                              const double *positions, const double *results, leap_error *err);
void leap_worker_save(const leap_worker *worker, int c, const leap_chain *to);
void leap_worker_load(leap_worker *worker, int c, const leap_chain *from);
leap_status leap_worker_advance(leap_worker *worker, int64_t n_steps, double time_limit_s,
                                leap_error *err);
/* Adds this worker's chains to the totals. */
void leap_worker_count(const leap_worker *worker, leap_chain_totals *status);
leap_status leap_worker_take_draw(leap_worker *worker, leap_draw **draw, leap_error *err);

#endif
