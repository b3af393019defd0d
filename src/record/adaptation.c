#include "record/adaptation.h"

#include <math.h>

#include "adapt/chain_stats.h"
#include "base/minmax.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/reparam.h"
#include "linalg/moments.h"
#include "reparam/words.h"

static int64_t find_dynamics(const leap_chain_state *state)
{
    if (!leap_integrator_is_split(state))
        return LEAP_DYNAMICS_LEAPFROG;
    return state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN ? LEAP_DYNAMICS_QUARTER_TURN
                                                                  : LEAP_DYNAMICS_SPLIT;
}

static void write_shared(leap_row *row, leap_tuned_part part, void *values, int64_t count)
{
    leap_tuned_begin(row, part);
    leap_row_move_shared(row, values, count);
}

static void write_vector(leap_row *row, leap_tuned_part part, double *vector)
{
    leap_tuned_begin(row, part);
    leap_row_move_parameters(row, vector);
}

static void write_metric(leap_row *row, const leap_tuned *sizes, const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    write_shared(row, LEAP_TUNED_ITERATIONS, &state->adaptation.n_warmup, 1);
    write_shared(row, LEAP_TUNED_RESTARTS, &(int64_t){state->adaptation.n_restarts}, 1);
    write_shared(row, LEAP_TUNED_STEP_SIZE, &state->step_size, 1);
    write_shared(row, LEAP_TUNED_TRAJECTORY_LENGTH, &state->trajectory_length, 1);
    write_shared(row, LEAP_TUNED_DYNAMICS, &(int64_t){find_dynamics(state)}, sizes->has_dynamics);
    write_vector(row, LEAP_TUNED_SCALE, leap_chain_vector(chain, LEAP_VECTOR_SCALE));
    /* The file's room may hold what a killed job left, so the padding is written too. */
    double *zeros = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    leap_team_fill(zeros, 0.0, sizes->n_shared);
    write_shared(row, LEAP_TUNED_STRETCHES, leap_chain_stretches(chain), state->rank);
    for (int64_t k = state->rank; k < sizes->rank; k++)
        leap_row_move_shared(row, zeros, 1);
    write_shared(row, LEAP_TUNED_DIRECTIONS, leap_chain_directions(chain),
                 state->rank * sizes->n_shared);
    for (int64_t k = state->rank; k < sizes->rank; k++)
        leap_row_move_shared(row, zeros, sizes->n_shared);
}

/* Measures the history in the program's coordinates. */
static void find_variance(const leap_chain *chain, double *variance)
{
    const int64_t n = chain->settings->n_parameters;
    const leap_transform transform = leap_reparam_transform(chain);
    const leap_chain_stats stats = leap_chain_stats_find(chain);
    double *position = leap_chain_vector(chain, LEAP_VECTOR_CANDIDATE);
    double *mean = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    leap_team_fill(mean, 0.0, n);
    for (int64_t k = 0; k < stats.count; k++) {
        leap_transform_map(&transform, LEAP_TO_PROGRAM, leap_chain_stats_position(&stats, k),
                           position);
        leap_moments_add(k, position, n, mean, variance);
    }
}

static void write_position(leap_row *row, const leap_adaptation_record *record,
                           const leap_chain *chain, int c)
{
    const int64_t n = chain->settings->n_parameters;
    const leap_tuned *warm_start = &record->job->warm_start;
    const bool is_transformed = record->source.sizes.has_variance;
    const double *point = record->find_point(chain);
    double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    double *variance = leap_chain_vector(chain, LEAP_VECTOR_FAR_MOMENTUM);
    leap_team_fill(variance, 0.0, n);
    if (point && is_transformed) {
        const leap_transform transform = leap_reparam_transform(chain);
        leap_transform_map(&transform, LEAP_TO_PROGRAM, point, position);
        find_variance(chain, variance);
    } else if (point) {
        leap_team_copy(position, point, n);
    } else if (warm_start->values) {
        position = leap_tuned_at(warm_start, LEAP_TUNED_POSITION, c);
        variance = leap_tuned_at(warm_start, LEAP_TUNED_VARIANCE, c);
    } else {
        leap_team_fill(position, NAN, n);
    }
    write_vector(row, LEAP_TUNED_POSITION, position);
    if (is_transformed)
        write_vector(row, LEAP_TUNED_VARIANCE, variance);
}

static void write_transform(leap_row *row, const leap_tuned *sizes, const leap_chain *chain)
{
    write_shared(row, LEAP_TUNED_TRANSFORM, leap_reparam_words(chain), sizes->transform_length);
    leap_tuned_begin(row, LEAP_TUNED_TRANSFORM_VECTORS);
    for (int64_t k = 0; k < sizes->n_transform_vectors; k++)
        leap_row_move_locals(row,
                             leap_reparam_vectors(chain) + k * leap_count_local(chain->settings),
                             sizeof(double));
}

static leap_status write_chains(void *context, leap_row *row, leap_error *err)
{
    const leap_adaptation_record *record = context;
    const leap_job *job = record->job;
    const leap_tuned *sizes = &record->source.sizes;
    row->moves_shared = job->grid.shard == 0;
    if (!row->moves_shared && !leap_has_local_parameters(row->layout))
        return LEAP_OK;
    for (int c = 0; c < job->grid.chains.count; c++) {
        leap_chain chain;
        const leap_status st = leap_engine_lend(job->engine, c, &chain, err);
        if (st != LEAP_OK)
            return st;
        row->index = job->grid.chains.first + c;
        write_metric(row, sizes, &chain);
        write_position(row, record, &chain, c);
        if (row->index == 0 && sizes->transform_length > 0)
            write_transform(row, sizes, &chain);
    }
    return LEAP_OK;
}

static leap_status keep_first(leap_adaptation_record *record, leap_error *err)
{
    leap_tuned *first = &record->first;
    const leap_tuned *sizes = &record->source.sizes;
    *first = (leap_tuned){.n_chains = 1,
                          .rank = sizes->rank,
                          .transform_length = sizes->transform_length,
                          .has_dynamics = true};
    leap_chain chain;
    leap_status st = leap_engine_lend(record->job->engine, 0, &chain, err);
    if (st == LEAP_OK)
        st = leap_tuned_allocate(first, err);
    if (st != LEAP_OK)
        return st;
    *leap_tuned_at(first, LEAP_TUNED_ITERATIONS, 0) = (double)chain.state->adaptation.n_warmup;
    *leap_tuned_at(first, LEAP_TUNED_STEP_SIZE, 0) = chain.state->step_size;
    *leap_tuned_at(first, LEAP_TUNED_DYNAMICS, 0) = (double)find_dynamics(chain.state);
    if (first->transform_length > 0)
        leap_team_copy(leap_tuned_at(first, LEAP_TUNED_TRANSFORM, 0), leap_reparam_words(&chain),
                       first->transform_length);
    return LEAP_OK;
}

leap_status leap_record_adaptation_collect(leap_adaptation_record *record, const leap_job *job,
                                           const double *(*find_point)(const leap_chain *chain),
                                           leap_error *err)
{
    enum { RANK, HAS_DYNAMICS, N_WORDS, N_VECTORS, N_SIZES };
    int64_t most[N_SIZES] = {0};
    leap_status st = LEAP_OK;
    for (int c = 0; c < job->grid.chains.count; c++) {
        leap_chain chain;
        if ((st = leap_engine_lend(job->engine, c, &chain, err)) != LEAP_OK)
            break;
        most[RANK] = leap_max(most[RANK], chain.state->rank);
        most[HAS_DYNAMICS] |= leap_integrator_is_split(chain.state);
        if (chain.state->id == 0 && leap_reparam_is_on(&chain)) {
            most[N_WORDS] = leap_words_used(leap_reparam_words(&chain));
            most[N_VECTORS] = leap_words_count_vectors(leap_reparam_words(&chain));
        }
    }
    leap_comm_max_int64(job->grid.world, most, N_SIZES);
    const leap_parameter_layout *layout = &job->info->parameters;
    const leap_tuned sizes = {
        .n_chains = job->n_chains,
        .n_parameters = layout->n_all,
        .n_shared = layout->n_shared,
        .rank = most[RANK],
        .transform_length = most[N_WORDS],
        .n_transform_vectors = most[N_VECTORS],
        .n_local_variables = layout->n_variables,
        .has_dynamics = most[HAS_DYNAMICS],
        .has_variance = most[N_WORDS] > 0,
    };
    *record = (leap_adaptation_record){
        .source = {sizes, layout, write_chains, record}, .job = job, .find_point = find_point};
    if (st == LEAP_OK && leap_job_is_root(job))
        st = keep_first(record, err);
    return leap_comm_agree(job->grid.world, st, err);
}
