/* The CPU engine: one worker, whose evaluator may divide the rows among threads, or a worker for
 * each thread, which then wait for each other only at the end of a call. */
#include <assert.h>

#include "base/minmax.h"
#include "engine/cpu/worker.h"
#include "engine/engine_impl.h"
#include "mpi/grid.h"

/* A worker, and how its last call ended. */
typedef struct {
    leap_worker *worker;
    leap_share chains; /* among the engine's */
    leap_status status;
    leap_error err;
} worker_slot;

typedef struct {
    int64_t n_parameters;
    int n_slots;
    worker_slot slots[];
} cpu_engine;

/* The arguments of a call that every worker makes. */
typedef struct {
    int64_t n_parameters;
    const double *positions;
    double *results;
    leap_probe *probes; /* or NULL */
    int64_t n_steps;
    double time_limit_s;
} task;

/* Runs work for every worker, and returns the first one's failure. */
static leap_status run_slots(cpu_engine *cpu, leap_status (*work)(worker_slot *, const task *),
                             const task *arguments, leap_error *err)
{
    /* A single worker stays out of a parallel region, inside which its evaluator would get no
     * threads. */
    if (cpu->n_slots == 1) {
        cpu->slots[0].status = work(&cpu->slots[0], arguments);
    } else if (cpu->n_slots > 1) {
#pragma omp parallel for num_threads(cpu->n_slots) schedule(static, 1)
        for (int i = 0; i < cpu->n_slots; i++)
            cpu->slots[i].status = work(&cpu->slots[i], arguments);
    }
    for (int i = 0; i < cpu->n_slots; i++) {
        if (cpu->slots[i].status != LEAP_OK) {
            *err = cpu->slots[i].err;
            return cpu->slots[i].status;
        }
    }
    return LEAP_OK;
}

static leap_status evaluate_slot(worker_slot *s, const task *t)
{
    return leap_worker_evaluate(s->worker, t->probes ? t->probes + s->chains.first : NULL,
                                t->positions + s->chains.first * t->n_parameters,
                                t->results + s->chains.first * (t->n_parameters + 1), t->n_steps,
                                &s->err);
}

static leap_status evaluate(leap_engine *engine, leap_probe *probes, const double *positions,
                            double *results, int64_t n_passes, leap_error *err)
{
    cpu_engine *cpu = engine->state;
    task arguments = {.n_parameters = cpu->n_parameters, .n_steps = n_passes};
    arguments.positions = positions;
    arguments.results = results;
    arguments.probes = probes;
    return run_slots(cpu, evaluate_slot, &arguments, err);
}

static const worker_slot *find_slot(const leap_engine *engine, int chain)
{
    const cpu_engine *cpu = engine->state;
    const worker_slot *s = cpu->slots;
    while (chain >= s->chains.first + s->chains.count)
        s++;
    return s;
}

static bool rejection(leap_engine *engine, int chain, leap_order *order, leap_error *why)
{
    const worker_slot *s = find_slot(engine, chain);
    return leap_evaluator_rejection(leap_worker_evaluator(s->worker), chain - (int)s->chains.first,
                                    order, why);
}

static leap_status begin(leap_engine *engine, const leap_sampler_settings *settings,
                         const double *positions, const double *results, leap_error *err)
{
    const cpu_engine *cpu = engine->state;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < cpu->n_slots; i++) {
        const int64_t first = cpu->slots[i].chains.first;
        st =
            leap_worker_begin(cpu->slots[i].worker, settings, positions + first * cpu->n_parameters,
                              results + first * (cpu->n_parameters + 1), err);
    }
    return st;
}

static leap_status save(leap_engine *engine, int chain, const leap_chain *to, leap_error *err)
{
    (void)err;
    const worker_slot *s = find_slot(engine, chain);
    leap_worker_save(s->worker, chain - (int)s->chains.first, to);
    return LEAP_OK;
}

static leap_status load(leap_engine *engine, int chain, const leap_chain *from, leap_error *err)
{
    (void)err;
    const worker_slot *s = find_slot(engine, chain);
    leap_worker_load(s->worker, chain - (int)s->chains.first, from);
    return LEAP_OK;
}

static leap_status advance_slot(worker_slot *s, const task *t)
{
    return leap_worker_advance(s->worker, t->n_steps, t->time_limit_s, &s->err);
}

static leap_status advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                           leap_chain_totals *status, leap_error *err)
{
    cpu_engine *cpu = engine->state;
    const task arguments = {.n_steps = n_steps, .time_limit_s = time_limit_s};
    leap_status st = run_slots(cpu, advance_slot, &arguments, err);
    *status = (leap_chain_totals){0};
    for (int i = 0; i < cpu->n_slots; i++)
        leap_worker_count(cpu->slots[i].worker, status);
    return st;
}

static leap_status take_draw(leap_engine *engine, leap_draw **draw, leap_error *err)
{
    const cpu_engine *cpu = engine->state;
    leap_status st = LEAP_OK;
    *draw = NULL;
    for (int i = 0; st == LEAP_OK && !*draw && i < cpu->n_slots; i++) {
        st = leap_worker_take_draw(cpu->slots[i].worker, draw, err);
        if (*draw)
            (*draw)->chain += (int)cpu->slots[i].chains.first;
    }
    return st;
}

static int64_t rows_visited(const leap_engine *engine)
{
    const cpu_engine *cpu = engine->state;
    int64_t n_rows = 0;
    for (int i = 0; i < cpu->n_slots; i++)
        n_rows += leap_evaluator_rows_visited(leap_worker_evaluator(cpu->slots[i].worker));
    return n_rows;
}

static void weigh_parts(const leap_engine *engine, double weights[LEAP_N_STEP_PARTS])
{
    const cpu_engine *cpu = engine->state;
    for (int i = 0; i < cpu->n_slots; i++)
        for (int part = 0; part < LEAP_N_STEP_PARTS; part++)
            weights[part] += leap_worker_stopwatch(cpu->slots[i].worker)->seconds[part];
}

static void destroy(leap_engine *engine)
{
    cpu_engine *cpu = engine->state;
    for (int i = 0; i < cpu->n_slots; i++)
        leap_worker_destroy(cpu->slots[i].worker);
}

static const leap_engine_ops cpu_ops = {
    .name = "cpu",
    .evaluate = evaluate,
    .rejection = rejection,
    .begin = begin,
    .save = save,
    .load = load,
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
    const int n_slots = (int)leap_min(options->n_chain_threads, options->n_chains);
    leap_engine *engine = leap_engine_allocate(
        &cpu_ops, options->group, sizeof(cpu_engine) + (size_t)n_slots * sizeof(worker_slot));
    if (!engine)
        return LEAP_OUT_OF_MEMORY(err);
    cpu_engine *cpu = engine->state;
    cpu->n_parameters = leap_model_describe(options->model)->n_parameters;
    cpu->n_slots = n_slots;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < n_slots; i++) {
        worker_slot *s = &cpu->slots[i];
        s->chains = leap_share_of(options->n_chains, n_slots, i);
        leap_engine_options part = *options;
        part.first_chain += s->chains.first;
        part.n_chains = (int)s->chains.count;
        st = leap_worker_create(&part, &engine->interrupter, &s->worker, err);
    }
    if (st == LEAP_OK && n_slots > 0)
        engine->writer = leap_worker_writer(cpu->slots[0].worker);
    if (st == LEAP_OK)
        *out = engine;
    else
        leap_engine_destroy(engine);
    return st;
}
