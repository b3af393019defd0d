#include "engine/engine.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

#include "engine/engine_impl.h"
#include "kernels/sampler/sampler.h"

leap_status leap_engine_fail_chain(int64_t chain, leap_phase phase, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "chain %" PRId64 " %s", chain + 1,
                     phase == LEAP_PHASE_IMPROPER
                         ? "found no limit to its steps: the posterior is probably improper; "
                           "check that every parameter has a prior or is informed by the data"
                         : "found no step small enough to be accepted: the log density is "
                           "probably not continuous where the chain is");
}

leap_status leap_engine_fail_shards(int64_t first_chain, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED,
                     "the ranks that share chain %" PRId64 " no longer hold the same state; "
                     "check that every node runs the same build of leapshard",
                     first_chain + 1);
}

leap_engine *leap_engine_allocate(const leap_engine_ops *ops, leap_comm *group, size_t state_bytes)
{
    leap_engine *engine = calloc(1, sizeof *engine);
    void *state = engine ? leap_allocations_add(&engine->memory, 1, state_bytes) : NULL;
    if (!state) {
        free(engine);
        return NULL;
    }
    engine->ops = ops;
    engine->group = group;
    engine->state = state;
    return engine;
}

void leap_engine_destroy(leap_engine *engine)
{
    if (!engine)
        return;
    engine->ops->destroy(engine);
    leap_allocations_free(&engine->memory);
    free(engine);
}

const char *leap_engine_name(const leap_engine *engine)
{
    return engine->ops->name;
}

leap_status leap_engine_evaluate(leap_engine *engine, const double *positions, double *results,
                                 int64_t n_passes, leap_error *err)
{
    leap_status st = engine->ops->evaluate(engine, NULL, positions, results, n_passes, err);
    return leap_comm_agree(engine->group, st, err);
}

leap_status leap_engine_probe(leap_engine *engine, leap_probe *probes, const double *positions,
                              double *results, leap_error *err)
{
    leap_status st = engine->ops->evaluate(engine, probes, positions, results, 1, err);
    if (st == LEAP_OK && leap_interrupter_ask(&engine->interrupter))
        st = LEAP_FAIL(err, LEAP_STOPPED, "between two passes");
    return leap_comm_agree(engine->group, st, err);
}

void leap_engine_set_interrupter(leap_engine *engine, leap_interrupter interrupter)
{
    engine->interrupter = interrupter;
}

bool leap_engine_rejection(leap_engine *engine, int chain, leap_error *why)
{
    leap_order order = {0};
    leap_status st = engine->ops->rejection(engine, chain, &order, why) ? LEAP_BAD_INPUT : LEAP_OK;
    return leap_comm_agree_on_first(engine->group, st, order.steps, LEAP_COUNT(order.steps), why) !=
           LEAP_OK;
}

leap_draw_writer *leap_engine_writer(const leap_engine *engine)
{
    return engine->writer;
}

leap_status leap_engine_begin(leap_engine *engine, const leap_sampler_settings *settings,
                              const double *positions, const double *results, leap_error *err)
{
    leap_status st = engine->ops->begin(engine, settings, positions, results, err);
    return leap_comm_agree(engine->group, st, err);
}

leap_status leap_engine_lend(leap_engine *engine, int chain, leap_chain *out, leap_error *err)
{
    const leap_status st = engine->ops->lend(engine, chain, out, err);
    if (st == LEAP_OK && leap_sampler_has_failed(out))
        return leap_engine_fail_chain((int64_t)out->state->id, out->state->phase, err);
    return st;
}

leap_status leap_engine_return(leap_engine *engine, int chain, leap_error *err)
{
    return engine->ops->take_back(engine, chain, err);
}

leap_status leap_engine_advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                                leap_chain_totals *status, leap_error *err)
{
    const double begin_s = omp_get_wtime();
    leap_status st = engine->ops->advance(engine, n_steps, time_limit_s, status, err);
    engine->advance_s += omp_get_wtime() - begin_s;
    return leap_comm_agree(engine->group, st, err);
}

leap_status leap_engine_take_draw(leap_engine *engine, leap_draw **draw, leap_error *err)
{
    return engine->ops->take_draw(engine, draw, err);
}

void leap_engine_times(const leap_engine *engine, double seconds[LEAP_N_STEP_PARTS])
{
    double weights[LEAP_N_STEP_PARTS] = {0}, total = 0;
    if (engine->ops->weigh_parts)
        engine->ops->weigh_parts(engine, weights);
    for (int part = 0; part < LEAP_N_STEP_PARTS; part++)
        total += weights[part];
    for (int part = 0; part < LEAP_N_STEP_PARTS; part++)
        seconds[part] =
            engine->advance_s * (total > 0 ? weights[part] / total : part == LEAP_STEP_KERNEL);
}

int64_t leap_engine_count_message_bytes(const leap_engine *engine,
                                        const leap_sampler_settings *settings)
{
    const int64_t n_words =
        engine->ops->n_own_words +
        leap_message_length(leap_count_shared(settings), leap_chain_count_sums(settings));
    return leap_comm_size(engine->group) > 1 ? n_words * (int64_t)sizeof(double) : 0;
}

int64_t leap_engine_rows_visited(const leap_engine *engine)
{
    return engine->ops->rows_visited(engine);
}
