/* A trajectory of a set number of steps, whose end is accepted or rejected (Duane et al. 1987). */
#ifndef LEAP_KERNELS_SAMPLER_STATIC_HMC_H
#define LEAP_KERNELS_SAMPLER_STATIC_HMC_H

#include "kernels/sampler/chees.h"
#include "kernels/sampler/quarter_turn.h"
#include "kernels/sampler/trajectory.h"

/* An iteration takes a share of the trajectory length: the fractional part of iteration / golden
 * ratio. That covers (0, 1) evenly, and is the same in every chain, so none waits for another. */
LEAP_HD double leap_static_hmc_share(const leap_chain_state *state)
{
    return leap_random_to_unit((uint64_t)(state->iteration + 1) * 0x9e3779b97f4a7c15u);
}

LEAP_HD int64_t leap_static_hmc_count_steps(const leap_chain_state *state)
{
    const double share = leap_static_hmc_share(state);
    const double most = (double)(((int64_t)1 << state->depth_limit) - 1);
    if (state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN)
        return (int64_t)fmin(leap_quarter_turn_count_steps(state, share), most);
    return 1 + (int64_t)fmin(share * state->trajectory_length / state->step_size, most - 1.0);
}

/* A quarter turn divides its length evenly, unless its steps are at their limit. */
LEAP_HD double leap_static_hmc_step(const leap_chain_state *state)
{
    if (state->trajectory_kind != LEAP_TRAJECTORY_QUARTER_TURN)
        return state->step_size;
    const double length = leap_quarter_turn_length(leap_static_hmc_share(state));
    return fmin(length / (double)leap_static_hmc_count_steps(state), 2.0 * state->step_size);
}

/* Starts from the chain's draw, and asks for the first result. */
LEAP_HD void leap_static_hmc_begin(const leap_chain *chain)
{
    chain->state->trajectory.n_steps = 0;
    leap_integrator_start(chain, LEAP_RANDOM_MOMENTUM, 0);
    leap_proposal_begin(chain);
    leap_integrator_begin_step(chain, leap_static_hmc_step(chain->state));
    leap_local_set_out(chain, LEAP_RANDOM_MOMENTUM, 0, leap_static_hmc_step(chain->state));
}

LEAP_HD bool leap_static_hmc_is_measured(const leap_chain *chain)
{
    return chain->state->trajectory_kind == LEAP_TRAJECTORY_STATIC &&
           chain->state->iteration < chain->settings->n_warmup;
}

/* Before the all-reduce. */
LEAP_HD void leap_static_hmc_sum(const leap_chain *chain, const double *result)
{
    const leap_chain_state *state = chain->state;
    leap_local_sum_end(chain, leap_static_hmc_step(state), result);
    if (leap_static_hmc_is_measured(chain) &&
        state->trajectory.n_steps + 1 >= leap_static_hmc_count_steps(state))
        leap_local_sum_distances(chain, leap_static_hmc_step(state), result);
}

/* Takes a result, as leap_trajectory_extend does. */
LEAP_HD bool leap_static_hmc_extend(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    leap_trajectory *trajectory = &state->trajectory;
    const double step = leap_static_hmc_step(state);
    const double energy = leap_integrator_end_step(chain, step, result);
    const double rise = energy - state->initial_energy;
    const bool is_divergent = rise > LEAP_DIVERGENT_ENERGY;
    if (++trajectory->n_steps < leap_static_hmc_count_steps(state) && !is_divergent) {
        leap_integrator_begin_step(chain, step);
        leap_local_go_on(chain, step, result);
        return true;
    }
    const double acceptance = leap_proposal_acceptance(rise);
    if (leap_static_hmc_is_measured(chain) && acceptance > 0.0)
        leap_chees_add(chain, acceptance);
    leap_proposal_accept_with(chain, acceptance, result, energy);
    /* The trace gets the depth of the largest tree that has no more steps. */
    trajectory->depth = 0;
    while ((trajectory->n_steps + 1) >> (trajectory->depth + 1) > 0)
        trajectory->depth++;
    leap_trajectory_record(chain, acceptance, is_divergent);
    return false;
}

/* After an iteration of warm-up. The step size changes only at sync points, in all chains alike. */
LEAP_HD void leap_static_hmc_learn(const leap_chain *chain)
{
    chain->state->adaptation.sum_acceptance += chain->state->last.acceptance_rate;
}

#endif
