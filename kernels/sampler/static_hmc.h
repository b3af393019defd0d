/* A trajectory of a set number of steps, whose end is accepted or rejected (Duane et al. 1987).
 *
 * On a density that is compiled without its gradient there is no force, so a path of one step is a
 * normal proposal with the metric's covariance: the random walk of Metropolis et al. (1953). */
#ifndef LEAP_KERNELS_SAMPLER_STATIC_HMC_H
#define LEAP_KERNELS_SAMPLER_STATIC_HMC_H

#include "kernels/sampler/chees.h"
#include "kernels/sampler/trajectory.h"

/* The share of the trajectory length is the fraction of iteration / golden ratio. That covers (0,
 * 1) evenly, and is the same for every chain, so that none waits for another. */
LEAP_HD int64_t leap_path_count_steps(const leap_chain_state *state)
{
    if (state->algorithm == LEAP_ALGORITHM_METROPOLIS)
        return 1;
    const double share =
        leap_random_to_unit((uint64_t)(state->iteration + 1) * 0x9e3779b97f4a7c15u);
    const double most = (double)(((int64_t)1 << state->depth_limit) - 1);
    return 1 + (int64_t)fmin(share * state->trajectory_length / state->step_size, most - 1.0);
}

/* Sets out from the chain's draw, and asks for the first result. */
LEAP_HD void leap_path_begin(const leap_chain *chain)
{
    chain->state->trajectory.n_steps = 0;
    leap_integrator_launch(chain, LEAP_RANDOM_MOMENTUM, 0);
    leap_proposal_begin(chain);
    leap_integrator_begin_step(chain, chain->state->step_size);
}

/* As leap_trajectory_extend. */
LEAP_HD bool leap_path_extend(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    leap_trajectory *trajectory = &state->trajectory;
    const double energy = leap_integrator_end_step(chain, state->step_size, result);
    const double rise = energy - state->initial_energy;
    const bool is_divergent = rise > LEAP_DIVERGENT_ENERGY;
    if (++trajectory->n_steps < leap_path_count_steps(state) && !is_divergent) {
        leap_integrator_begin_step(chain, state->step_size);
        return true;
    }
    const double acceptance = rise > 0.0 ? leap_fixed_exp(-rise) : 1.0;
    const bool is_walk = state->algorithm == LEAP_ALGORITHM_METROPOLIS;
    if (!is_walk && state->iteration < chain->settings->n_warmup && acceptance > 0.0)
        leap_chees_add(chain, acceptance);
    if (leap_proposal_uniform(chain) < acceptance) {
        leap_proposal_nominate(chain, result, energy);
        leap_proposal_accept(chain);
    }
    if (is_walk)
        state->energy = -state->log_density;
    trajectory->depth = 0;
    while (!is_walk && (trajectory->n_steps + 1) >> (trajectory->depth + 1) > 0)
        trajectory->depth++;
    leap_trajectory_record(chain, acceptance, is_divergent && !is_walk);
    return false;
}

/* After an iteration of warm-up. HMC's step size changes only at meetings, in all chains alike. A
 * walk's must be able to cross orders of magnitude between them, so its gain does not fall. */
LEAP_HD void leap_path_learn(const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    leap_adaptation *adaptation = &state->adaptation;
    adaptation->sum_acceptance += state->last.acceptance_rate;
    if (state->algorithm != LEAP_ALGORITHM_METROPOLIS)
        return;
    adaptation->sum_log_step += leap_fixed_log(state->step_size);
    state->step_size *=
        leap_fixed_exp(0.15 * (state->last.acceptance_rate - adaptation->target_accept));
}

#endif
