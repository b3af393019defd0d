/* A Markov chain as a state machine:
 *
 *     leap_sampler_begin(chain, id, position, result);
 *     while (leap_sampler_is_running(chain)) {
 *         if (leap_sampler_is_asking(chain))
 *             result = the log density and gradient at leap_reparam_asked(chain);
 *         if (leap_sampler_advance(chain, result))
 *             keep leap_reparam_draw(chain) and chain->state->last;
 *     }
 *
 * A result is n_parameters + 1 values, the log density first. At its start, and from time to time
 * in warm-up, a chain waits at a sync point, where the host changes the state of all the chains
 * (src/adapt/sync_point.h). leap_sampler_resume then lets it go on.
 *
 * With local parameters each shard first gives its own part of the result to leap_sampler_sum, and
 * the shards add up their messages (message.h). */
#ifndef LEAP_KERNELS_SAMPLER_SAMPLER_H
#define LEAP_KERNELS_SAMPLER_SAMPLER_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/history.h"
#include "kernels/sampler/particles.h"
#include "kernels/sampler/random_walk.h"
#include "kernels/sampler/static_hmc.h"
#include "kernels/sampler/step_size.h"
#include "kernels/sampler/trajectory.h"

LEAP_HD bool leap_sampler_is_asking(const leap_chain *chain)
{
    return chain->state->phase == LEAP_PHASE_SEARCH ||
           chain->state->phase == LEAP_PHASE_TRAJECTORY ||
           chain->state->phase == LEAP_PHASE_WEIGHING;
}

LEAP_HD bool leap_sampler_is_running(const leap_chain *chain)
{
    return leap_sampler_is_asking(chain) || chain->state->phase == LEAP_PHASE_CONSTANT;
}

LEAP_HD bool leap_sampler_has_failed(const leap_chain *chain)
{
    return chain->state->phase == LEAP_PHASE_IMPROPER || chain->state->phase == LEAP_PHASE_STUCK;
}

LEAP_HD void leap_sampler_add_to_totals(const leap_chain *chain, leap_chain_totals *totals)
{
    totals->n_running += leap_sampler_is_running(chain);
    totals->n_waiting += chain->state->phase == LEAP_PHASE_WAITING;
    totals->n_iterations += chain->state->iteration;
    totals->n_gradients += chain->state->n_gradients;
    totals->n_divergent += chain->state->n_divergent;
    totals->n_at_max_depth += chain->state->n_at_max_depth;
}

LEAP_HD int64_t leap_sampler_count_iterations(const leap_sampler_settings *settings)
{
    return settings->n_warmup + settings->n_draws * settings->thin;
}

/* Whether the chain is still looking for the typical set, so that a point may be rejected for its
 * cost alone. Kept draws must follow the program's own density, and so must SMC's second pass. A
 * particle that is weighed after its moves has been evaluated there before. */
LEAP_HD bool leap_sampler_is_exploring(const leap_sampler_settings *settings,
                                       const leap_chain_state *state)
{
    if (settings->n_particles == 0)
        return state->iteration < settings->n_warmup;
    return state->tempering.is_pilot &&
           (state->phase != LEAP_PHASE_WEIGHING || state->tempering.temperature == 0.0);
}

/* A device cannot call through pointers, so these three functions dispatch on the kind of
 * trajectory. The kinds that double differ only in their termination (trajectory.h). */

LEAP_HD void leap_sampler_begin_trajectory(const leap_chain *chain)
{
    switch (chain->state->trajectory_kind) {
    case LEAP_TRAJECTORY_NO_U_TURN:
    case LEAP_TRAJECTORY_EXHAUSTIVE:
        leap_trajectory_begin(chain);
        break;
    case LEAP_TRAJECTORY_STATIC:
    case LEAP_TRAJECTORY_QUARTER_TURN:
    case LEAP_TRAJECTORY_RANDOM_WALK:
        leap_static_hmc_begin(chain);
        break;
    }
}

/* True if the trajectory has asked for another result. */
LEAP_HD bool leap_sampler_extend_trajectory(const leap_chain *chain, const double *result)
{
    switch (chain->state->trajectory_kind) {
    case LEAP_TRAJECTORY_NO_U_TURN:
    case LEAP_TRAJECTORY_EXHAUSTIVE:
        return leap_trajectory_extend(chain, result);
    case LEAP_TRAJECTORY_STATIC:
    case LEAP_TRAJECTORY_QUARTER_TURN:
        return leap_static_hmc_extend(chain, result);
    case LEAP_TRAJECTORY_RANDOM_WALK:
        leap_random_walk_end(chain, result);
        break;
    }
    return false;
}

LEAP_HD void leap_sampler_learn_from_trajectory(const leap_chain *chain)
{
    switch (chain->state->trajectory_kind) {
    case LEAP_TRAJECTORY_NO_U_TURN:
    case LEAP_TRAJECTORY_EXHAUSTIVE:
    case LEAP_TRAJECTORY_QUARTER_TURN:
        leap_step_size_learn(chain);
        break;
    case LEAP_TRAJECTORY_STATIC:
        leap_static_hmc_learn(chain);
        break;
    case LEAP_TRAJECTORY_RANDOM_WALK:
        leap_random_walk_learn(chain);
        break;
    }
}

/* A GPU compiler inlines all of these two at each call, so a kernel makes only one. */
LEAP_HD void leap_sampler_ask(const leap_chain *chain)
{
    if (leap_reparam_is_possible(chain) && leap_sampler_is_asking(chain))
        leap_reparam_ask(chain);
}

LEAP_HD void leap_sampler_enter(const leap_chain *chain, leap_phase phase)
{
    chain->state->phase = phase;
    if (phase == LEAP_PHASE_SEARCH)
        leap_step_size_begin_search(chain);
    else if (phase == LEAP_PHASE_TRAJECTORY)
        leap_sampler_begin_trajectory(chain);
    else if (phase == LEAP_PHASE_WEIGHING)
        leap_particles_begin_weighing(chain);
}

/* Starts at position, whose result is finite, under the unit metric. The chain then waits at the
 * first sync point. */
LEAP_HD void leap_sampler_begin(const leap_chain *chain, uint64_t id, const double *position,
                                const double *result)
{
    const leap_sampler_settings *settings = chain->settings;
    const int64_t n = settings->n_parameters;
    leap_chain_state *state = chain->state;
    memset(state, 0, sizeof *state);
    state->id = id;
    state->log_density = result[0];
    if (leap_count_all(settings) == 0) {
        state->phase = LEAP_PHASE_CONSTANT;
        state->iteration = settings->n_warmup;
        state->last.log_density = result[0];
        state->last.energy = -result[0];
        state->last.acceptance_rate = 1.0;
        return;
    }
    state->step_size = settings->step_size;
    state->depth_limit = settings->max_depth;
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), position, n);
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT), result + 1, n);
    leap_team_fill(leap_chain_vector(chain, LEAP_VECTOR_SCALE), 1.0, n);
    /* A pass may evaluate a chain that is not asking, beside one that is. */
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_POSITION), position, n);
    leap_reparam_begin(chain, position, result[0]);
    state->phase = LEAP_PHASE_WAITING;
    state->adaptation.wants_search = !settings->has_fixed_step_size;
}

/* Lets a chain go on if its sync point is over, or had finished and is now asked for more draws.
 * One that was asking asks again, since a checkpoint lacks the transform's work. */
LEAP_HD void leap_sampler_resume(const leap_chain *chain)
{
    const leap_chain_state *state = chain->state;
    const bool has_synced =
        state->phase == LEAP_PHASE_WAITING && state->iteration < state->adaptation.next_sync;
    const bool is_extended = state->phase == LEAP_PHASE_FINISHED &&
                             state->iteration < leap_sampler_count_iterations(chain->settings);
    leap_phase next =
        leap_count_all(chain->settings) > 0 ? LEAP_PHASE_TRAJECTORY : LEAP_PHASE_CONSTANT;
    if (has_synced && chain->settings->n_particles > 0)
        next = leap_particles_take(chain);
    else if (has_synced && state->adaptation.wants_search)
        next = LEAP_PHASE_SEARCH;
    if (has_synced || is_extended)
        leap_sampler_enter(chain, next);
    leap_sampler_ask(chain);
}

/* After an iteration of warm-up. Returns the phase that comes next. */
LEAP_HD leap_phase leap_sampler_adapt(const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    leap_adaptation *adaptation = &state->adaptation;
    adaptation->n_iterations++;
    adaptation->n_divergent += state->last.is_divergent;
    adaptation->n_at_limit += state->last.tree_depth == state->depth_limit;
    leap_history_add(chain);
    leap_sampler_learn_from_trajectory(chain);
    if (state->step_size < LEAP_SMALLEST_STEP)
        return LEAP_PHASE_STUCK;
    return state->iteration == adaptation->next_sync ? LEAP_PHASE_WAITING : LEAP_PHASE_TRAJECTORY;
}

/* Returns the phase that comes next. */
LEAP_HD leap_phase leap_sampler_end_iteration(const leap_chain *chain, bool *is_kept)
{
    const leap_sampler_settings *settings = chain->settings;
    leap_chain_state *state = chain->state;
    const bool is_smc = settings->n_particles > 0 && settings->n_parameters > 0;
    state->iteration++;
    if (state->iteration <= settings->n_warmup && !is_smc)
        return leap_sampler_adapt(chain);
    const leap_phase next = is_smc ? leap_particles_end_move(chain) : state->phase;
    if (state->iteration <= settings->n_warmup)
        return next;
    state->n_divergent += state->last.is_divergent;
    state->n_at_max_depth += state->last.tree_depth == settings->max_depth;
    const bool is_last = state->iteration == leap_sampler_count_iterations(settings);
    const bool waits = state->iteration == state->adaptation.next_sync;
    *is_kept = (state->iteration - settings->n_warmup) % settings->thin == 0;
    return is_last ? LEAP_PHASE_FINISHED : waits ? LEAP_PHASE_WAITING : next;
}

/* Whether the result that the chain asks for is the first since it drew a momentum. */
LEAP_HD bool leap_sampler_is_setting_out(const leap_chain_state *state)
{
    return state->phase == LEAP_PHASE_SEARCH || state->trajectory.n_steps == 0;
}

/* For a chain that has local parameters and is asking. Takes this shard's part of the result, which
 * it may change, and fills the chain's sums. It may be repeated with a new result. */
LEAP_HD void leap_sampler_sum(const leap_chain *chain, double *result)
{
    const leap_chain_state *state = chain->state;
    leap_team_fill(leap_chain_sums(chain), 0.0, leap_chain_count_sums(chain->settings));
    leap_team_barrier();
    if (leap_reparam_is_possible(chain))
        leap_reparam_convert_part(chain, result, leap_chain_sums(chain) + LEAP_SUM_REPARAM);
    leap_team_barrier();
    if (leap_sampler_is_setting_out(state))
        leap_local_sum_start(chain);
    if (state->phase == LEAP_PHASE_SEARCH)
        leap_local_sum_end(chain, state->step_size, result);
    else if (state->trajectory_kind == LEAP_TRAJECTORY_NO_U_TURN ||
             state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE)
        leap_trajectory_sum(chain, result);
    else
        leap_static_hmc_sum(chain, result);
}

/* leap_sampler_advance, in the sampler's coordinates. */
LEAP_HD bool leap_sampler_step(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    const leap_phase phase = state->phase;
    state->n_gradients += phase != LEAP_PHASE_CONSTANT;
    if (leap_has_locals(chain->settings) && leap_sampler_is_setting_out(state)) {
        state->initial_energy += 0.5 * leap_chain_sum(chain, LEAP_SUM_START);
        state->energy = state->initial_energy;
    }
    if (chain->settings->n_particles > 0 &&
        (phase == LEAP_PHASE_SEARCH || phase == LEAP_PHASE_TRAJECTORY))
        result = leap_particles_temper_result(chain, result);
    bool is_kept = false;
    leap_phase next;
    if (phase == LEAP_PHASE_WEIGHING) {
        next = leap_particles_weigh(chain, result);
    } else if (phase == LEAP_PHASE_SEARCH) {
        next = leap_step_size_search(chain, result);
        if (next == LEAP_PHASE_SEARCH)
            return false;
    } else {
        if (phase == LEAP_PHASE_TRAJECTORY && leap_sampler_extend_trajectory(chain, result))
            return false;
        next = leap_sampler_end_iteration(chain, &is_kept);
    }
    leap_sampler_enter(chain, next);
    return is_kept;
}

/* Takes the result that a running chain asked for, and may change it. True if that completed a draw
 * to keep. */
LEAP_HD bool leap_sampler_advance(const leap_chain *chain, double *result)
{
    if (leap_reparam_is_possible(chain))
        leap_reparam_finish_result(chain, result, leap_chain_sums(chain) + LEAP_SUM_REPARAM);
    const bool is_kept = leap_sampler_step(chain, result);
    leap_sampler_ask(chain);
    return is_kept;
}

#endif
