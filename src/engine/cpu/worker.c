#include "engine/cpu/worker.h"

#include <omp.h>
#include <string.h>

#include "base/allocations.h"
#include "engine/draw_ring.h"
#include "engine/engine_impl.h"
#include "kernels/sampler/message.h"
#include "kernels/sampler/sampler.h"
#include "kernels/sampler/step_status.h"

/* With shorter vectors, huge pages would hold many that a chain never uses. */
enum { LONG_VECTOR = 1 << 17 };

/* Whether a chain's message is other than its result. */
static bool packs_messages(const leap_worker *worker)
{
    return leap_has_local_parameters(worker->layout);
}

static int64_t count_sums(const leap_worker *worker)
{
    return worker->is_advancing ? leap_chain_count_sums(&worker->settings) : 0;
}

static double *message_of(const leap_worker *worker, int c)
{
    const int64_t length = leap_message_length(worker->layout->n_shared, count_sums(worker));
    return worker->status_words - (worker->n_chains - c) * length;
}

leap_chain leap_worker_chain(const leap_worker *worker, int c)
{
    return (leap_chain){
        .settings = &worker->settings,
        .state = &worker->states[c],
        .vectors = worker->vectors + c * leap_chain_length(&worker->settings),
    };
}

static double find_limit(const void *owner, int c)
{
    const leap_worker *worker = owner;
    if (worker->is_advancing && leap_sampler_is_exploring(&worker->settings, &worker->states[c]))
        return leap_solver_budget_limit(worker->states[c].solver_work);
    return worker->probes ? leap_solver_budget_limit(worker->probes[c].solver_work) : INFINITY;
}

/* Whether any chain's solver work may be above 0. With several shards it is their sum. */
static bool has_works(const leap_worker *worker)
{
    return worker->budget.has_solved || worker->n_shards > 1;
}

static leap_status run_pass(leap_worker *worker, leap_error *err)
{
    if (has_works(worker))
        memset(worker->budget.works, 0, (size_t)worker->n_chains * sizeof(double));
    return leap_evaluator_gradient(worker->evaluator, worker->positions, worker->results, err);
}

leap_status leap_worker_init(leap_worker *worker, const leap_engine_options *options,
                             leap_share chains, const leap_interrupter *interrupter,
                             leap_error *err)
{
    worker->options = *options;
    worker->options.first_chain += chains.first;
    worker->first = (int)chains.first;
    worker->n_chains = (int)chains.count;
    worker->n_shards = leap_comm_size(options->group);
    worker->n_parameters = leap_model_describe(options->model)->n_parameters;
    worker->positions = LEAP_ZEROS(&worker->memory, const double *, worker->n_chains);
    worker->results = LEAP_ZEROS(&worker->memory, double *, worker->n_chains);
    worker->layout = &leap_model_describe(options->model)->parameters;
    const int64_t n_chains = worker->n_chains, n_results = n_chains * (worker->n_parameters + 1);
    const int64_t n_packed =
        packs_messages(worker)
            ? n_chains * leap_message_length(worker->layout->n_shared, LEAP_MAX_SUMS)
            : 0;
    double *words =
        LEAP_ZEROS(&worker->memory, double, n_results + n_packed + LEAP_N_STATUS_WORDS + n_chains);
    if (worker->memory.has_failed)
        return LEAP_OUT_OF_MEMORY(err);
    leap_allocations_prefer_huge(words, (size_t)n_results * sizeof(double));
    for (int c = 0; c < worker->n_chains; c++)
        worker->results[c] = words + c * (worker->n_parameters + 1);
    worker->status_words = words + n_results + n_packed;
    worker->budget = (leap_solver_budget){interrupter, find_limit, worker,
                                          .works = worker->status_words + LEAP_N_STATUS_WORDS};
    const leap_status st =
        leap_evaluator_create(options->model, worker->n_chains, options->n_row_threads,
                              &worker->budget, &worker->evaluator, err);
    return st == LEAP_OK ? leap_draw_writer_create(options->model, &worker->writer, err) : st;
}

void leap_worker_free(leap_worker *worker)
{
    leap_evaluator_destroy(worker->evaluator);
    leap_draw_writer_destroy(worker->writer);
    leap_allocations_free(&worker->memory);
}

static double *sums_of(const leap_worker *worker, int c)
{
    if (!worker->is_advancing)
        return NULL;
    const leap_chain chain = leap_worker_chain(worker, c);
    return leap_chain_sums(&chain);
}

static void sum_over_shards(const leap_worker *worker)
{
    const int n_packed = packs_messages(worker) ? worker->n_chains : 0;
    const int64_t n_shared = worker->layout->n_shared, n_sums = count_sums(worker);
    for (int c = 0; c < n_packed; c++)
        leap_message_pack(message_of(worker, c), worker->results[c], n_shared, sums_of(worker, c),
                          n_sums);
    double *first = message_of(worker, 0);
    const double *end = worker->budget.works + worker->n_chains;
    leap_comm_sum(worker->options.group, first, (size_t)(end - first));
    for (int c = 0; c < n_packed; c++)
        if (worker->positions[c])
            leap_message_unpack(message_of(worker, c), worker->results[c], n_shared,
                                sums_of(worker, c), n_sums);
}

/* The step's one all-reduce. False if any shard has failed, as *st then says. */
static bool reduce(leap_worker *worker, bool wants_stop, leap_status *st, leap_error *err)
{
    const bool has_failed = *st != LEAP_OK;
    if (worker->n_shards == 1) {
        worker->status_words[LEAP_STEP_STATUS_STOP] = wants_stop;
        return !has_failed;
    }
    uint64_t checksum = 0;
    for (int c = 0; worker->states && c < worker->n_chains; c++)
        checksum = leap_step_status_add_chain(checksum, &worker->states[c]);
    leap_step_status_fill(worker->status_words, has_failed, wants_stop, checksum);
    sum_over_shards(worker);
    if (worker->status_words[LEAP_STEP_STATUS_FATAL] > 0.0) {
        *st = leap_evaluator_agree(worker->evaluator, *st, err);
        worker->status_words[LEAP_STEP_STATUS_FATAL] = *st != LEAP_OK;
    }
    const leap_pass_outcome outcome =
        leap_step_status_outcome(worker->status_words, worker->n_shards);
    if (outcome == LEAP_PASS_DISAGREES)
        *st = leap_engine_fail_shards(worker->options.first_chain, err);
    return outcome == LEAP_PASS_HOLDS;
}

/* The part that is summed even if the chain does not ask. */
static void clear_result(const leap_worker *worker, int c)
{
    memset(worker->results[c], 0, (size_t)(worker->layout->n_shared + 1) * sizeof(double));
}

leap_status leap_worker_evaluate(leap_worker *worker, leap_probe *probes, const double *positions,
                                 double *results, int64_t n_passes, leap_error *err)
{
    const int64_t n = worker->n_parameters;
    const size_t result_bytes = (size_t)(n + 1) * sizeof *results;
    for (int c = 0; c < worker->n_chains; c++) {
        worker->positions[c] = !probes || probes[c].is_asking ? positions + c * n : NULL;
        clear_result(worker, c);
    }
    worker->is_advancing = false;
    worker->probes = probes;
    leap_status st = LEAP_OK;
    for (int64_t pass = 0; pass < n_passes; pass++) {
        st = run_pass(worker, err);
        if (!reduce(worker, false, &st, err))
            break;
    }
    worker->probes = NULL;
    for (int c = 0; c < worker->n_chains; c++) {
        if (worker->positions[c])
            memcpy(results + c * (n + 1), worker->results[c], result_bytes);
        if (probes && st == LEAP_OK)
            probes[c].solver_work = leap_solver_budget_learn(
                probes[c].solver_work, worker->budget.works[c], LEAP_SEARCH_PACE);
    }
    return st;
}

/* Points the pass at the chain's position, or leaves the chain out of it. */
static void set_position(leap_worker *worker, int c)
{
    const leap_chain chain = leap_worker_chain(worker, c);
    worker->positions[c] = leap_sampler_is_asking(&chain) ? leap_reparam_asked(&chain) : NULL;
    clear_result(worker, c);
}

leap_status leap_worker_begin(leap_worker *worker, const leap_sampler_settings *settings,
                              const double *positions, const double *results, leap_error *err)
{
    worker->settings = *settings;
    worker->states = LEAP_ZEROS(&worker->memory, leap_chain_state, worker->n_chains);
    worker->vectors =
        LEAP_ZEROS(&worker->memory, double, worker->n_chains *leap_chain_length(settings));
    if (leap_draw_ring_is_needed(worker->options.model, worker->options.group))
        leap_draw_ring_init(&worker->draws, &worker->memory, &worker->options, worker->writer,
                            2 * (int64_t)worker->n_chains);
    if (worker->memory.has_failed)
        return LEAP_OUT_OF_MEMORY(err);
    const int64_t n = worker->n_parameters;
    if (n >= LONG_VECTOR)
        leap_allocations_prefer_huge(worker->vectors,
                                     (size_t)(worker->n_chains * leap_chain_length(settings)) *
                                         sizeof(double));
    for (int c = 0; c < worker->n_chains; c++) {
        const leap_chain chain = leap_worker_chain(worker, c);
        leap_sampler_begin(&chain, (uint64_t)(worker->options.first_chain + c), positions + c * n,
                           results + c * (n + 1));
        set_position(worker, c);
    }
    return LEAP_OK;
}

void leap_worker_resume(leap_worker *worker, int c)
{
    const leap_chain chain = leap_worker_chain(worker, c);
    leap_sampler_resume(&chain);
    set_position(worker, c);
}

static leap_status keep_draw(leap_worker *worker, int c, leap_error *err)
{
    const leap_chain chain = leap_worker_chain(worker, c);
    const leap_raw_draw draw = {chain.state->last, c, chain.state->iteration};
    return leap_draw_ring_add(&worker->draws, &draw, leap_reparam_draw(&chain), err);
}

/* A chain that has stopped is between trajectories. Warm-up's work at the sync point can then have
 * the memory that those take. */
static void discard_trajectory(const leap_chain *chain)
{
    static const leap_vector unused[] = {LEAP_VECTOR_POSITION,          LEAP_VECTOR_MOMENTUM,
                                         LEAP_VECTOR_FAR_POSITION,      LEAP_VECTOR_FAR_MOMENTUM,
                                         LEAP_VECTOR_FAR_FORCE,         LEAP_VECTOR_CANDIDATE,
                                         LEAP_VECTOR_CANDIDATE_GRADIENT};
    const leap_sampler_settings *settings = chain->settings;
    for (size_t i = 0; i < LEAP_COUNT(unused); i++)
        leap_allocations_discard(leap_chain_vector(chain, unused[i]),
                                 (size_t)settings->n_parameters * sizeof(double));
    const int64_t resting = leap_chain_resting_length(settings);
    leap_allocations_discard(chain->vectors + resting,
                             (size_t)(leap_chain_sums_offset(settings) - resting) * sizeof(double));
}

/* For a chain that has just stopped running. */
static leap_status retire(leap_worker *worker, int c, leap_error *err)
{
    set_position(worker, c);
    const leap_chain chain = leap_worker_chain(worker, c);
    if (!leap_sampler_has_failed(&chain))
        discard_trajectory(&chain);
    return leap_sampler_has_failed(&chain)
               ? leap_engine_fail_chain(worker->options.first_chain + c, chain.state->phase, err)
               : LEAP_OK;
}

/* This shard's part of the sums over the chain's local parameters. */
static void sum_locals(const leap_worker *worker, int c)
{
    const leap_chain chain = leap_worker_chain(worker, c);
    if (packs_messages(worker) && leap_sampler_is_asking(&chain))
        leap_sampler_sum(&chain, worker->results[c]);
}

/* Gives each running chain its result, and counts those that still run. It goes on after a failure,
 * which may be this shard's alone, so that the same chains ask on every shard. */
static leap_status advance_chains(leap_worker *worker, int64_t *n_running, leap_error *err)
{
    for (int c = 0; has_works(worker) && c < worker->n_chains; c++)
        worker->states[c].solver_work = leap_solver_budget_learn(
            worker->states[c].solver_work, worker->budget.works[c], LEAP_SAMPLER_PACE);
    *n_running = 0;
    leap_status st = LEAP_OK;
    for (int c = 0; c < worker->n_chains; c++) {
        const leap_chain chain = leap_worker_chain(worker, c);
        if (!leap_sampler_is_running(&chain))
            continue;
        if (worker->n_shards == 1) /* so that its vectors are still in cache when it advances */
            sum_locals(worker, c);
        if (leap_sampler_advance(&chain, worker->results[c]) && worker->draws.capacity > 0 &&
            st == LEAP_OK)
            st = keep_draw(worker, c, err);
        if (leap_sampler_is_running(&chain))
            ++*n_running;
        else if (st == LEAP_OK)
            st = retire(worker, c, err);
        else
            set_position(worker, c);
    }
    return st;
}

leap_status leap_worker_advance(leap_worker *worker, int64_t n_steps, double time_limit_s,
                                leap_error *err)
{
    const double deadline_s = omp_get_wtime() + time_limit_s;
    leap_chain_totals status = {0};
    leap_worker_count(worker, &status);
    leap_status st = LEAP_OK;
    int64_t next_clock_step = 0;
    worker->is_advancing = true;
    for (int64_t step = 0; step < n_steps; step++) {
        leap_stopwatch_start(&worker->stopwatch);
        if (st != LEAP_OK)
            leap_evaluator_leave(worker->evaluator, worker->positions);
        else if (status.n_running > 0 && worker->layout->n_all > 0)
            st = run_pass(worker, err);
        /* This step and the next may each complete a draw in every chain. */
        bool wants_stop = worker->draws.capacity > 0 &&
                          leap_draw_ring_room(&worker->draws) < 2 * (int64_t)worker->n_chains;
        if (step == next_clock_step) { /* the clock costs as much as a small model's step */
            wants_stop = wants_stop || omp_get_wtime() >= deadline_s;
            next_clock_step += 1 + step / 8;
        }
        leap_stopwatch_lap(&worker->stopwatch, LEAP_STEP_KERNEL);
        if (st == LEAP_OK && worker->n_shards > 1 && packs_messages(worker)) {
            for (int c = 0; c < worker->n_chains; c++)
                sum_locals(worker, c);
            leap_stopwatch_lap(&worker->stopwatch, LEAP_STEP_SAMPLER);
        }
        /* After the last chain has ended, one more all-reduce compares the final checksums. */
        if (!reduce(worker, wants_stop, &st, err) || status.n_running == 0)
            break;
        if (worker->n_shards > 1)
            leap_stopwatch_lap(&worker->stopwatch, LEAP_STEP_REDUCE);
        st = advance_chains(worker, &status.n_running, err);
        leap_stopwatch_lap(&worker->stopwatch, LEAP_STEP_SAMPLER);
        if (worker->status_words[LEAP_STEP_STATUS_STOP] > 0.0)
            break;
    }
    return st;
}

void leap_worker_count(const leap_worker *worker, leap_chain_totals *status)
{
    for (int c = 0; c < worker->n_chains; c++) {
        const leap_chain chain = leap_worker_chain(worker, c);
        leap_sampler_add_to_totals(&chain, status);
    }
}
