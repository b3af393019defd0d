/* The CPU engine: one worker, whose evaluator may divide the rows among threads, or a worker for
 * each thread, which then meet only at the end of a batch. */
#include <assert.h>
#include <stdlib.h>

#include "engine/cpu/worker.h"
#include "engine/engine_impl.h"
#include "mpi/grid.h"

/* A worker, and how its last call ended. */
typedef struct {
    leap_worker *worker;
    leap_share chains; /* among the engine's */
    leap_status status;
    leap_error err;
} seat;

typedef struct {
    leap_engine base;
    int64_t n_parameters;
    int n_seats;
    seat seats[];
} cpu_engine;

/* The arguments of a call that every seat makes. */
typedef struct {
    int64_t n_parameters;
    const double *positions;
    double *results;
    leap_probe *probes; /* or NULL */
    int64_t n_steps;
    double time_limit_s;
} task;

/* Runs work in every seat, and returns the first seat's failure. */
static leap_status run_seats(cpu_engine *cpu, leap_status (*work)(seat *, const task *),
                             const task *arguments, leap_error *err)
{
    /* One seat stays out of a parallel region, inside which its evaluator would get no threads. */
    if (cpu->n_seats == 1) {
        cpu->seats[0].status = work(&cpu->seats[0], arguments);
    } else if (cpu->n_seats > 1) {
#pragma omp parallel for num_threads(cpu->n_seats) schedule(static, 1)
        for (int i = 0; i < cpu->n_seats; i++)
            cpu->seats[i].status = work(&cpu->seats[i], arguments);
    }
    for (int i = 0; i < cpu->n_seats; i++) {
        if (cpu->seats[i].status != LEAP_OK) {
            *err = cpu->seats[i].err;
            return cpu->seats[i].status;
        }
    }
    return LEAP_OK;
}

static leap_status evaluate_seat(seat *s, const task *t)
{
    return leap_worker_evaluate(s->worker, t->probes ? t->probes + s->chains.first : NULL,
                                t->positions + s->chains.first * t->n_parameters,
                                t->results + s->chains.first * (t->n_parameters + 1), t->n_steps,
                                &s->err);
}

static leap_status run_passes(leap_engine *engine, leap_probe *probes, const double *positions,
                              double *results, int64_t n_passes, leap_error *err)
{
    cpu_engine *cpu = (cpu_engine *)engine;
    task arguments = {.n_parameters = cpu->n_parameters, .n_steps = n_passes};
    arguments.positions = positions;
    arguments.results = results;
    arguments.probes = probes;
    return run_seats(cpu, evaluate_seat, &arguments, err);
}

static leap_status evaluate(leap_engine *engine, const double *positions, double *results,
                            int64_t n_passes, leap_error *err)
{
    return run_passes(engine, NULL, positions, results, n_passes, err);
}

static leap_status probe(leap_engine *engine, leap_probe *probes, const double *positions,
                         double *results, leap_error *err)
{
    return run_passes(engine, probes, positions, results, 1, err);
}

static const seat *find_seat(const leap_engine *engine, int chain)
{
    const seat *s = ((const cpu_engine *)engine)->seats;
    while (chain >= s->chains.first + s->chains.count)
        s++;
    return s;
}

static bool rejection(leap_engine *engine, int chain, leap_order *order, leap_error *why)
{
    const seat *s = find_seat(engine, chain);
    return leap_evaluator_rejection(leap_worker_evaluator(s->worker), chain - (int)s->chains.first,
                                    order, why);
}

static leap_status write_values(leap_engine *engine, const double *position, int64_t chain,
                                int64_t iteration, double *values, bool *is_rejected,
                                leap_error *err)
{
    const cpu_engine *cpu = (cpu_engine *)engine;
    assert(cpu->n_seats > 0);
    return leap_evaluator_write(leap_worker_evaluator(cpu->seats[0].worker), position, chain,
                                iteration, values, is_rejected, err);
}

static leap_status begin(leap_engine *engine, const leap_sampler_settings *settings,
                         const double *positions, const double *results, leap_error *err)
{
    const cpu_engine *cpu = (cpu_engine *)engine;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < cpu->n_seats; i++) {
        const int64_t first = cpu->seats[i].chains.first;
        st =
            leap_worker_begin(cpu->seats[i].worker, settings, positions + first * cpu->n_parameters,
                              results + first * (cpu->n_parameters + 1), err);
    }
    return st;
}

static leap_status save(leap_engine *engine, int chain, const leap_chain *to, leap_error *err)
{
    (void)err;
    const seat *s = find_seat(engine, chain);
    leap_worker_save(s->worker, chain - (int)s->chains.first, to);
    return LEAP_OK;
}

static leap_status load(leap_engine *engine, int chain, const leap_chain *from, leap_error *err)
{
    (void)err;
    const seat *s = find_seat(engine, chain);
    leap_worker_load(s->worker, chain - (int)s->chains.first, from);
    return LEAP_OK;
}

static leap_status advance_seat(seat *s, const task *t)
{
    return leap_worker_advance(s->worker, t->n_steps, t->time_limit_s, &s->err);
}

static leap_status advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                           leap_batch_status *status, leap_error *err)
{
    cpu_engine *cpu = (cpu_engine *)engine;
    const task arguments = {.n_steps = n_steps, .time_limit_s = time_limit_s};
    leap_status st = run_seats(cpu, advance_seat, &arguments, err);
    *status = (leap_batch_status){0};
    for (int i = 0; i < cpu->n_seats; i++)
        leap_worker_count(cpu->seats[i].worker, status);
    return st;
}

static leap_status take_draw(leap_engine *engine, leap_draw **draw, leap_error *err)
{
    const cpu_engine *cpu = (cpu_engine *)engine;
    leap_status st = LEAP_OK;
    *draw = NULL;
    for (int i = 0; st == LEAP_OK && !*draw && i < cpu->n_seats; i++) {
        st = leap_worker_take_draw(cpu->seats[i].worker, draw, err);
        if (*draw)
            (*draw)->chain += (int)cpu->seats[i].chains.first;
    }
    return st;
}

static int64_t rows_visited(const leap_engine *engine)
{
    const cpu_engine *cpu = (const cpu_engine *)engine;
    int64_t n_rows = 0;
    for (int i = 0; i < cpu->n_seats; i++)
        n_rows += leap_evaluator_rows_visited(leap_worker_evaluator(cpu->seats[i].worker));
    return n_rows;
}

static void weigh_parts(const leap_engine *engine, double weights[LEAP_N_STEP_PARTS])
{
    const cpu_engine *cpu = (const cpu_engine *)engine;
    for (int i = 0; i < cpu->n_seats; i++)
        for (int part = 0; part < LEAP_N_STEP_PARTS; part++)
            weights[part] += leap_worker_stopwatch(cpu->seats[i].worker)->seconds[part];
}

static void destroy(leap_engine *engine)
{
    cpu_engine *cpu = (cpu_engine *)engine;
    for (int i = 0; i < cpu->n_seats; i++)
        leap_worker_destroy(cpu->seats[i].worker);
    free(cpu);
}

static const leap_engine_ops cpu_ops = {
    .name = "cpu",
    .evaluate = evaluate,
    .probe = probe,
    .rejection = rejection,
    .write = write_values,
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
    const int n_seats =
        options->n_chain_threads < options->n_chains ? options->n_chain_threads : options->n_chains;
    cpu_engine *cpu = calloc(1, sizeof *cpu + (size_t)n_seats * sizeof(seat));
    if (!cpu)
        return LEAP_OUT_OF_MEMORY(err);
    cpu->base = (leap_engine){.ops = &cpu_ops, .group = options->group};
    cpu->n_parameters = leap_model_describe(options->model)->n_parameters;
    cpu->n_seats = n_seats;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < n_seats; i++) {
        seat *s = &cpu->seats[i];
        s->chains = leap_share_of(options->n_chains, n_seats, i);
        leap_engine_options part = *options;
        part.first_chain += s->chains.first;
        part.n_chains = (int)s->chains.count;
        st = leap_worker_create(&part, &cpu->base.interrupter, &s->worker, err);
    }
    if (st == LEAP_OK)
        *out = &cpu->base;
    else
        destroy(&cpu->base);
    return st;
}
