#include "record/warm_start.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "adapt/dynamics.h"
#include "base/console.h"
#include "base/minmax.h"
#include "io/trace/reader.h"
#include "job/copies.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/quarter_turn.h"
#include "kernels/sampler/reparam.h"
#include "record/record.h"
#include "reparam/convert.h"
#include "reparam/words.h"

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
    return (leap_stored_transform){leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM, 0),
                                   leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM_VECTORS, 0),
                                   {tuned->transform_length, tuned->n_transform_vectors}};
}

static leap_status read_tuned(const leap_job *job, const char *path, int64_t n_alike,
                              leap_tuned *stored, leap_tuned *tuned, leap_error *err)
{
    const leap_tuned_request request = {job->grid.chains, n_alike, &job->info->parameters,
                                        job->info->n_parameters};
    const leap_status st = leap_tuned_read(path, &request, stored, tuned, err);
    if (st != LEAP_OK)
        return LEAP_FAIL(err, st, "--warm-start: %s", err->message);
    if (stored->n_parameters != request.layout->n_all)
        return LEAP_FAIL(
            err, LEAP_BAD_INPUT,
            "--warm-start: %s is for %" PRId64 " unconstrained parameter%s, and this run "
            "has %" PRId64,
            path, stored->n_parameters, leap_plural(stored->n_parameters), request.layout->n_all);
    if (!are_above(tuned, LEAP_TUNED_STEP_SIZE, 0.0) || !are_above(tuned, LEAP_TUNED_SCALE, 0.0) ||
        !are_above(tuned, LEAP_TUNED_STRETCHES, -1.0) ||
        !are_above(tuned, LEAP_TUNED_DIRECTIONS, -2.0))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--warm-start: the step size or metric in %s is not positive and finite",
                         path);
    if (tuned->transform_length > 0 &&
        !leap_words_are_valid(find_transform(tuned), request.layout, request.n_parameters))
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

/* The chains of a superchain share the start that has its number. */
static leap_status find_starts(leap_job *job, const char *path, leap_error *err)
{
    const int64_t n_points = job->request->start.n_points;
    const int64_t count = job->grid.chains.count * job->info->n_parameters;
    job->warm_positions = leap_tuned_at(&job->warm_start, LEAP_TUNED_POSITION, 0);
    if (n_points == 0 || n_points == job->n_chains)
        return LEAP_OK;
    leap_tuned stored, tuned = {0};
    job->warm_positions = LEAP_ZEROS(&job->memory, double, count);
    leap_status st = leap_allocations_status(&job->memory, err);
    if (st == LEAP_OK)
        st = read_tuned(job, path, job->n_chains / n_points, &stored, &tuned, err);
    if (st == LEAP_OK)
        leap_team_copy(job->warm_positions, leap_tuned_at(&tuned, LEAP_TUNED_POSITION, 0), count);
    free(tuned.values);
    return st;
}

/* Collective, and agreed. If the ranks have one file, they share the reading of it. */
static leap_status compare_copies(leap_job *job, const char *path, leap_error *err)
{
    leap_comm *world = job->grid.world;
    const bool is_one_file = leap_copies_are_one_file(world, path);
    leap_status st = leap_tuned_digest(path, is_one_file ? world : NULL, &job->warm_digest, err);
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK || is_one_file)
        return st;
    return leap_copies_compare(world, job->warm_digest, err, "copies of --warm-start %s", path);
}

leap_status leap_warm_start_read(leap_job *job, const char *path, bool has_warmup, bool *has_metric,
                                 leap_error *err)
{
    leap_tuned stored, *tuned = &job->warm_start;
    leap_status st = read_tuned(job, path, 0, &stored, tuned, err);
    if (st == LEAP_OK)
        st = find_starts(job, path, err);
    if (st == LEAP_OK && !has_warmup)
        st = check_numbering(job, path, err);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK)
        st = compare_copies(job, path, err);
    if (st != LEAP_OK)
        return st;
    job->n_warm_directions = stored.rank;
    *has_metric = tuned->transform_length == stored.transform_length;
    if (!*has_metric && !has_warmup)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--warm-start: the metric in %s is for a reparameterised program in which "
                         "other parameters were local to shards; leave out --warmup 0",
                         path);
    if (!*has_metric || tuned->rank < stored.rank)
        leap_job_warn(job, "other parameters were local to shards in %s, so --warm-start %s", path,
                      *has_metric ? "takes only the diagonal of its metric"
                                  : "takes its positions, but not its transform and metric");
    return LEAP_OK;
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

static void seed_metric(const leap_job *job, int c, bool keeps_step_size, bool may_split,
                        const leap_chain *chain)
{
    const leap_tuned *tuned = &job->warm_start;
    const int64_t rank = leap_min(tuned->rank, chain->settings->max_rank);
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SCALE),
                   leap_tuned_at(tuned, LEAP_TUNED_SCALE, c), tuned->n_parameters);
    leap_team_copy(leap_chain_stretches(chain), leap_tuned_at(tuned, LEAP_TUNED_STRETCHES, c),
                   rank);
    leap_team_copy(leap_chain_directions(chain), leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, c),
                   rank * tuned->n_shared);
    chain->state->rank = (int)rank;
    chain->state->trajectory_length = *leap_tuned_at(tuned, LEAP_TUNED_TRAJECTORY_LENGTH, c);
    if (keeps_step_size)
        return;
    chain->state->step_size = *leap_tuned_at(tuned, LEAP_TUNED_STEP_SIZE, c);
    chain->state->adaptation.wants_search = rank < job->n_warm_directions;
    if (tuned->has_dynamics)
        seed_dynamics(*leap_tuned_at(tuned, LEAP_TUNED_DYNAMICS, c), may_split, chain);
}

leap_status leap_warm_start_seed(const leap_job *job, bool keeps_step_size, bool may_split,
                                 leap_error *err)
{
    const int n_chains = (int)job->grid.chains.count;
    leap_chain *chains = calloc((size_t)n_chains + 1, sizeof *chains);
    leap_status st = chains ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int c = 0; st == LEAP_OK && c < n_chains; c++) {
        st = leap_engine_lend(job->engine, c, &chains[c], err);
        if (st == LEAP_OK)
            seed_metric(job, c, keeps_step_size, may_split, &chains[c]);
    }
    st = leap_comm_agree(job->grid.group, st, err);
    if (st == LEAP_OK && job->warm_start.transform_length > 0)
        leap_convert_chains(chains, n_chains, job->grid.group, find_transform(&job->warm_start));
    for (int c = 0; st == LEAP_OK && c < n_chains; c++)
        st = leap_engine_return(job->engine, c, err);
    free(chains);
    return leap_comm_agree(job->grid.world, st, err);
}
