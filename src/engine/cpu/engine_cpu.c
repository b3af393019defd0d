/* The CPU engine: one worker, whose evaluator may divide the rows among threads, or a worker for
 * each thread, which then wait for each other only at the end of a call. */
#include <assert.h>

#include "base/minmax.h"
#include "base/parallel.h"
#include "engine/cpu/worker.h"
#include "engine/engine_impl.h"
#include "mpi/grid.h"

typedef struct {
    int n_workers;
    leap_worker *workers[]; /* allocated apart, so that their threads share no cache line */
} cpu_engine;

/* The arguments of a call that every worker makes. */
typedef struct {
    const cpu_engine *cpu;
    leap_probe *probes; /* or NULL */
    const double *positions;
    double *results;
    int64_t n_steps;
    double time_limit_s;
} task;

static leap_status evaluate_worker(void *context, int thread, leap_error *err)
{
    const task *t = context;
    leap_worker *w = t->cpu->workers[thread];
    return leap_worker_evaluate(w, t->probes ? t->probes + w->first : NULL,
                                t->positions + w->first * w->n_parameters,
                                t->results + w->first * (w->n_parameters + 1), t->n_steps, err);
}

static leap_status evaluate(leap_engine *engine, leap_probe *probes, const double *positions,
                            double *results, int64_t n_passes, leap_error *err)
{
    task t = {engine->state, probes, positions, .n_steps = n_passes};
    t.results = results;
    return leap_parallel_run(t.cpu->n_workers, evaluate_worker, &t, err);
}

static leap_worker *find_worker(const leap_engine *engine, int chain)
{
    const cpu_engine *cpu = engine->state;
    leap_worker *const *w = cpu->workers;
    while (chain >= (*w)->first + (*w)->n_chains)
        w++;
    return *w;
}

static bool rejection(leap_engine *engine, int chain, leap_order *order, leap_error *why)
{
    const leap_worker *w = find_worker(engine, chain);
    return leap_evaluator_rejection(w->evaluator, chain - w->first, order, why);
}

static leap_status begin(leap_engine *engine, const leap_sampler_settings *settings,
                         const double *positions, const double *results, leap_error *err)
{
    const cpu_engine *cpu = engine->state;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < cpu->n_workers; i++) {
        leap_worker *w = cpu->workers[i];
        st = leap_worker_begin(w, settings, positions + w->first * w->n_parameters,
                               results + w->first * (w->n_parameters + 1), err);
    }
    return st;
}

static leap_status lend(leap_engine *engine, int chain, leap_chain *out, leap_error *err)
{
    (void)err;
    const leap_worker *w = find_worker(engine, chain);
    *out = leap_worker_chain(w, chain - w->first);
    return LEAP_OK;
}

static leap_status take_back(leap_engine *engine, int chain, leap_error *err)
{
    (void)err;
    leap_worker *w = find_worker(engine, chain);
    leap_worker_resume(w, chain - w->first);
    return LEAP_OK;
}

static leap_status advance_worker(void *context, int thread, leap_error *err)
{
    const task *t = context;
    return leap_worker_advance(t->cpu->workers[thread], t->n_steps, t->time_limit_s, err);
}

static leap_status advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                           leap_chain_totals *status, leap_error *err)
{
    const cpu_engine *cpu = engine->state;
    task t = {cpu, .n_steps = n_steps, .time_limit_s = time_limit_s};
    const leap_status st = leap_parallel_run(cpu->n_workers, advance_worker, &t, err);
    *status = (leap_chain_totals){0};
    for (int i = 0; i < cpu->n_workers; i++)
        leap_worker_count(cpu->workers[i], status);
    return st;
}

static leap_status take_draw(leap_engine *engine, leap_draw **draw, leap_error *err)
{
    const cpu_engine *cpu = engine->state;
    leap_status st = LEAP_OK;
    *draw = NULL;
    for (int i = 0; st == LEAP_OK && !*draw && i < cpu->n_workers; i++) {
        st = leap_draw_ring_take(&cpu->workers[i]->draws, draw, err);
        if (*draw)
            (*draw)->chain += cpu->workers[i]->first;
    }
    return st;
}

static int64_t rows_visited(const leap_engine *engine)
{
    const cpu_engine *cpu = engine->state;
    int64_t n_rows = 0;
    for (int i = 0; i < cpu->n_workers; i++)
        n_rows += leap_evaluator_rows_visited(cpu->workers[i]->evaluator);
    return n_rows;
}

static void weigh_parts(const leap_engine *engine, double weights[LEAP_N_STEP_PARTS])
{
    const cpu_engine *cpu = engine->state;
    for (int i = 0; i < cpu->n_workers; i++)
        for (int part = 0; part < LEAP_N_STEP_PARTS; part++)
            weights[part] += cpu->workers[i]->stopwatch.seconds[part];
}

static void destroy(leap_engine *engine)
{
    cpu_engine *cpu = engine->state;
    for (int i = 0; i < cpu->n_workers; i++)
        leap_worker_free(cpu->workers[i]);
}

static const leap_engine_ops cpu_ops = {
    .name = "cpu",
    .n_own_words = 1, /* the solvers' work */
    .evaluate = evaluate,
    .rejection = rejection,
    .begin = begin,
    .lend = lend,
    .take_back = take_back,
    .advance = advance,
    .take_draw = take_draw,
    .rows_visited = rows_visited,
    .weigh_parts = weigh_parts,
    .destroy = destroy,
};

leap_status leap_engine_create_cpu(const leap_engine_options *options, leap_engine **out,
                                   leap_error *err)
{
    assert(options->n_chain_threads == 1 || leap_comm_size(options->group) == 1);
    *out = NULL;
    const int n_workers = (int)leap_min(options->n_chain_threads, options->n_chains);
    leap_engine *engine = leap_engine_allocate(
        &cpu_ops, options->group, sizeof(cpu_engine) + (size_t)n_workers * sizeof(leap_worker *));
    if (!engine)
        return LEAP_OUT_OF_MEMORY(err);
    cpu_engine *cpu = engine->state;
    leap_status st = LEAP_OK;
    while (st == LEAP_OK && cpu->n_workers < n_workers) {
        leap_worker *w = LEAP_ZEROS(&engine->memory, leap_worker, 1);
        st = w ? leap_worker_init(w, options,
                                  leap_share_of(options->n_chains, n_workers, cpu->n_workers),
                                  &engine->interrupter, err)
               : LEAP_OUT_OF_MEMORY(err);
        if (w)
            cpu->workers[cpu->n_workers++] = w;
    }
    if (st == LEAP_OK && n_workers > 0)
        engine->writer = cpu->workers[0]->writer;
    if (st == LEAP_OK)
        *out = engine;
    else
        leap_engine_destroy(engine);
    return st;
}
