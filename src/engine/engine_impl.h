/* What an engine supplies. Callers see only the handle of engine.h, which documents each call. */
#ifndef LEAP_ENGINE_ENGINE_IMPL_H
#define LEAP_ENGINE_ENGINE_IMPL_H

#include "base/allocations.h"
#include "engine/engine.h"
#include "model/draw_writer.h"

/* These return this rank's own status, having left every collective together with the other
 * shards. engine.c makes the shards agree on it. */
typedef struct {
    const char *name;
    int n_own_words; /* that it adds to each chain's message */
    /* probes is NULL for leap_engine_evaluate. An engine without solvers may ignore it. */
    leap_status (*evaluate)(leap_engine *engine, leap_probe *probes, const double *positions,
                            double *results, int64_t n_passes, leap_error *err);
    bool (*rejection)(leap_engine *engine, int chain, leap_order *order, leap_error *why);
    leap_status (*begin)(leap_engine *engine, const leap_sampler_settings *settings,
                         const double *positions, const double *results, leap_error *err);
    leap_status (*lend)(leap_engine *engine, int chain, leap_chain *out, leap_error *err);
    leap_status (*take_back)(leap_engine *engine, int chain, leap_error *err);
    leap_status (*advance)(leap_engine *engine, int64_t n_steps, double time_limit_s,
                           leap_chain_totals *status, leap_error *err);
    leap_status (*take_draw)(leap_engine *engine, leap_draw **draw, leap_error *err);
    int64_t (*rows_visited)(const leap_engine *engine);
    /* Adds amounts that are in proportion to the parts' times. May be NULL. */
    void (*weigh_parts)(const leap_engine *engine, double weights[LEAP_N_STEP_PARTS]);
    /* Releases what the state holds, but not the state itself. */
    void (*destroy)(leap_engine *engine);
} leap_engine_ops;

struct leap_engine {
    const leap_engine_ops *ops;
    leap_comm *group;
    leap_interrupter interrupter;
    double advance_s;
    leap_draw_writer *writer; /* one of the implementation's, if it has chains */
    void *state;              /* the implementation's own */
    leap_allocations memory;  /* holds the state; the implementation may add to it */
};

/* An engine whose state is that many zeroed bytes, for leap_engine_destroy. NULL if memory ran out.
 */
leap_engine *leap_engine_allocate(const leap_engine_ops *ops, leap_comm *group, size_t state_bytes);

/* These describe a failure and return LEAP_FAILED. Chains are numbered among those of the run. */
leap_status leap_engine_fail_chain(int64_t chain, leap_phase phase, leap_error *err);
leap_status leap_engine_fail_shards(int64_t first_chain, leap_error *err);

#endif
