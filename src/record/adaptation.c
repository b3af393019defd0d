#include "record/adaptation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "adapt/chain_stats.h"
#include "adapt/dynamics.h"
#include "base/console.h"
#include "base/minmax.h"
#include "io/trace/reader.h"
#include "job/copies.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/quarter_turn.h"
#include "kernels/sampler/reparam.h"
#include "linalg/moments.h"
#include "record/record.h"
#include "reparam/convert.h"
#include "reparam/words.h"

static void collect_chain(const leap_tuned *tuned, const leap_chain *chain, int64_t c)
{
    const int64_t n = tuned->n_parameters;
    const leap_chain_state *state = chain->state;
    *leap_tuned_at(tuned, LEAP_TUNED_ITERATIONS, c) = (double)state->adaptation.n_warmup;
    *leap_tuned_at(tuned, LEAP_TUNED_RESTARTS, c) = state->adaptation.n_restarts;
    *leap_tuned_at(tuned, LEAP_TUNED_STEP_SIZE, c) = state->step_size;
    *leap_tuned_at(tuned, LEAP_TUNED_TRAJECTORY_LENGTH, c) = state->trajectory_length;
    if (leap_integrator_is_split(state))
        *leap_tuned_at(tuned, LEAP_TUNED_DYNAMICS, c) =
            state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN ? LEAP_DYNAMICS_QUARTER_TURN
                                                                   : LEAP_DYNAMICS_SPLIT;
    leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_SCALE, c),
                   leap_chain_vector(chain, LEAP_VECTOR_SCALE), n);
    leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_STRETCHES, c), leap_chain_stretches(chain),
                   state->rank);
    leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, c), leap_chain_directions(chain),
                   state->rank * n);
}

/* Converts the typical point, and measures the history, in the program's coordinates. spare has
 * room for two positions. */
static void collect_transformed(const leap_tuned *tuned, const leap_chain *chain, int64_t c,
                                const double *typical_point, double *spare)
{
    const int64_t n = tuned->n_parameters;
    const leap_transform transform = leap_reparam_transform(chain);
    leap_transform_map(&transform, LEAP_TO_PROGRAM, typical_point,
                       leap_tuned_at(tuned, LEAP_TUNED_POSITION, c));
    const leap_chain_stats stats = leap_chain_stats_find(chain);
    double *mean = spare + n;
    leap_team_fill(mean, 0.0, n);
    for (int64_t k = 0; k < stats.count; k++) {
        leap_transform_map(&transform, LEAP_TO_PROGRAM, leap_chain_stats_position(&stats, k),
                           spare);
        leap_moments_add(k, spare, n, mean, leap_tuned_at(tuned, LEAP_TUNED_VARIANCE, c));
    }
}

/* For a chain that had no warm-up. */
static void inherit(const leap_tuned *tuned, int64_t c, const leap_tuned *warm_start)
{
    const int64_t n = tuned->n_parameters, old = c % warm_start->n_chains;
    leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_POSITION, c),
                   leap_tuned_at(warm_start, LEAP_TUNED_POSITION, old), n);
    if (tuned->transform_length > 0)
        leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_VARIANCE, c),
                       leap_tuned_at(warm_start, LEAP_TUNED_VARIANCE, old), n);
}

leap_status leap_record_adaptation_collect(leap_tuned *tuned, const leap_chain *chains,
                                           int64_t n_chains,
                                           const double *(*find_point)(const leap_chain *chain),
                                           const leap_tuned *warm_start, leap_error *err)
{
    *tuned = (leap_tuned){.n_chains = n_chains, .n_parameters = chains[0].settings->n_parameters};
    for (int64_t c = 0; c < n_chains; c++) {
        tuned->rank = leap_max(tuned->rank, chains[c].state->rank);
        tuned->has_dynamics |= leap_integrator_is_split(chains[c].state);
    }
    const int64_t n = tuned->n_parameters;
    if (leap_reparam_is_possible(chains))
        tuned->transform_length = leap_words_used(leap_reparam_words(chains));
    const bool is_transformed = tuned->transform_length > 0;
    double *spare = calloc(is_transformed ? (size_t)(2 * n + 1) : 1, sizeof *spare);
    const leap_status st = spare ? leap_tuned_allocate(tuned, err) : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK && is_transformed)
        leap_team_copy(leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM, 0), leap_reparam_words(chains),
                       tuned->transform_length);
    for (int64_t c = 0; st == LEAP_OK && c < n_chains; c++) {
        const double *point = find_point(&chains[c]);
        double *position = leap_tuned_at(tuned, LEAP_TUNED_POSITION, c);
        collect_chain(tuned, &chains[c], c);
        if (point && is_transformed)
            collect_transformed(tuned, &chains[c], c, point, spare);
        else if (point)
            leap_team_copy(position, point, n);
        else if (warm_start->values)
            inherit(tuned, c, warm_start);
        else
            leap_team_fill(position, NAN, n);
    }
    free(spare);
    return st;
}

static bool are_above(const leap_tuned *tuned, leap_tuned_part part, double floor)
{
    const double *end = leap_tuned_at(tuned, part, tuned->n_chains);
    for (const double *value = leap_tuned_at(tuned, part, 0); value < end; value++) {
        if (!(*value > floor && isfinite(*value)))
            return false;
    }
    return true;
}

static leap_stored_transform find_transform(const leap_tuned *tuned)
{
    return (leap_stored_transform){.words = leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM, 0),
                                   .room = {tuned->transform_length, 0}};
}

static leap_status read_tuned(const char *path, const leap_model_info *info, leap_tuned *tuned,
                              leap_error *err)
{
    const int64_t n_parameters = info->n_parameters;
    const leap_status st = leap_tuned_read(path, tuned, err);
    if (st != LEAP_OK)
        return LEAP_FAIL(err, st, "--warm-start: %s", err->message);
    if (tuned->n_parameters != n_parameters)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--warm-start: %s is for %" PRId64
                         " unconstrained parameter%s, and this run "
                         "has %" PRId64,
                         path, tuned->n_parameters, leap_plural(tuned->n_parameters), n_parameters);
    if (!are_above(tuned, LEAP_TUNED_STEP_SIZE, 0.0) || !are_above(tuned, LEAP_TUNED_SCALE, 0.0) ||
        !are_above(tuned, LEAP_TUNED_STRETCHES, -1.0) ||
        !are_above(tuned, LEAP_TUNED_DIRECTIONS, -2.0))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--warm-start: the step size or metric in %s is not positive and finite",
                         path);
    if (tuned->transform_length > 0 &&
        !leap_words_are_valid(find_transform(tuned), &info->parameters, n_parameters))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--warm-start: the transform in %s is damaged", path);
    return LEAP_OK;
}

/* Without warm-up, the first draws of a parameter would be those of the label that had its place.
 */
static leap_status check_numbering(const leap_job *job, const char *path, leap_error *err)
{
    leap_trace_reader *reader = NULL;
    leap_status st = leap_trace_reader_open(path, &reader, err);
    if (st != LEAP_OK)
        return st;
    char *labels = leap_trace_reader_text(reader, LEAP_RECORD_LABELS),
         *columns = leap_trace_reader_text(reader, LEAP_RECORD_COLUMNS);
    st = leap_data_compare_records((leap_data_record){labels, .columns = columns},
                                   job->labels.record, err);
    free(labels);
    free(columns);
    leap_trace_reader_destroy(reader);
    if (st == LEAP_BAD_INPUT)
        leap_error_set(err,
                       "--warm-start: in %s %s; give its order to --levels or --bind, or leave out "
                       "--warmup 0",
                       path, err->message);
    return st;
}

leap_status leap_record_adaptation_read(leap_job *job, const char *path, bool has_warmup,
                                        leap_error *err)
{
    leap_status st = read_tuned(path, job->info, &job->warm_start, err);
    if (st == LEAP_OK && !has_warmup)
        st = check_numbering(job, path, err);
    st = leap_comm_agree(job->grid.world, st, err);
    return st == LEAP_OK ? leap_copies_compare(job->grid.world, leap_tuned_digest(&job->warm_start),
                                               err, "copies of --warm-start %s", path)
                         : st;
}

/* A step size suits only its own integrator. A warm-up tries quarter turns again. */
static void seed_dynamics(double dynamics, bool may_split, const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    state->adaptation.wants_search |= dynamics != LEAP_DYNAMICS_LEAPFROG && !may_split;
    if (dynamics == LEAP_DYNAMICS_LEAPFROG || state->adaptation.wants_search)
        return;
    const bool turns = dynamics == LEAP_DYNAMICS_QUARTER_TURN && chain->settings->n_warmup == 0;
    if (turns)
        state->trajectory_kind = LEAP_TRAJECTORY_QUARTER_TURN;
    state->split_limit = turns ? LEAP_QUARTER_TURN : LEAP_LARGEST_TREE_STEP;
    state->step_size = leap_integrator_limit_step(state, state->step_size);
}

void leap_record_adaptation_seed(const leap_tuned *tuned, bool keeps_step_size, bool may_split,
                                 const leap_chain *chains, int64_t n_chains, leap_comm *shards)
{
    const int64_t n = tuned->n_parameters;
    const int64_t rank = leap_min(tuned->rank, chains[0].settings->max_rank);
    for (int64_t c = 0; c < n_chains; c++) {
        const leap_chain *chain = &chains[c];
        const int64_t old = (int64_t)chain->state->id % tuned->n_chains;
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SCALE),
                       leap_tuned_at(tuned, LEAP_TUNED_SCALE, old), n);
        leap_team_copy(leap_chain_stretches(chain), leap_tuned_at(tuned, LEAP_TUNED_STRETCHES, old),
                       rank);
        leap_team_copy(leap_chain_directions(chain),
                       leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, old), rank * n);
        chain->state->rank = (int)rank;
        chain->state->trajectory_length = *leap_tuned_at(tuned, LEAP_TUNED_TRAJECTORY_LENGTH, old);
        if (keeps_step_size)
            continue;
        chain->state->step_size = *leap_tuned_at(tuned, LEAP_TUNED_STEP_SIZE, old);
        chain->state->adaptation.wants_search = rank < tuned->rank;
        if (tuned->has_dynamics)
            seed_dynamics(*leap_tuned_at(tuned, LEAP_TUNED_DYNAMICS, old), may_split, chain);
    }
    if (tuned->transform_length > 0)
        leap_convert_chains(chains, n_chains, shards, find_transform(tuned));
}
