/* The random walk of Metropolis et al. (1953). On a density that is compiled without its gradient
 * there is no force, so one leapfrog step is a normal proposal with the metric's covariance. It
 * therefore begins as a static trajectory does. */
#ifndef LEAP_KERNELS_SAMPLER_RANDOM_WALK_H
#define LEAP_KERNELS_SAMPLER_RANDOM_WALK_H

#include "kernels/sampler/trajectory.h"

/* Takes the result at the proposal, and ends the iteration. */
LEAP_HD void leap_random_walk_end(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    const double energy = leap_integrator_end_step(chain, state->step_size, result);
    const double acceptance = leap_proposal_acceptance(energy - state->initial_energy);
    leap_proposal_accept_with(chain, acceptance, result, energy);
    state->energy = -state->log_density;
    state->trajectory.n_steps = 1;
    leap_trajectory_record(chain, acceptance, false);
}

/* After an iteration of warm-up. The step size must be able to cross orders of magnitude between
 * two sync points, so its gain does not fall. */
LEAP_HD void leap_random_walk_learn(const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    leap_adaptation *adaptation = &state->adaptation;
    adaptation->sum_log_step += leap_fixed_log(state->step_size);
    state->step_size *=
        leap_fixed_exp(0.15 * (state->last.acceptance_rate - adaptation->target_accept));
}

#endif
