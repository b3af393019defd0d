/* Adapts the step size: a coarse search for a first one (Hoffman and Gelman 2014, algorithm 4), and
 * then stochastic approximation (Robbins and Monro 1951), whose results the sync points pool. */
#ifndef LEAP_KERNELS_SAMPLER_STEP_SIZE_H
#define LEAP_KERNELS_SAMPLER_STEP_SIZE_H

#include "kernels/math/fixed_math.h"
#include "kernels/sampler/chain.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/local.h"

#define LEAP_LARGEST_STEP 1e7
#define LEAP_SMALLEST_STEP 1e-300

/* Asks for the gradient one step away from the chain's draw. */
LEAP_HD void leap_step_size_try(const leap_chain *chain)
{
    const uint64_t trial = chain->state->adaptation.n_trials++;
    leap_integrator_start(chain, LEAP_RANDOM_STEP_SIZE, trial);
    leap_integrator_begin_step(chain, chain->state->step_size);
    leap_local_set_out(chain, LEAP_RANDOM_STEP_SIZE, trial, chain->state->step_size);
}

LEAP_HD void leap_step_size_begin_search(const leap_chain *chain)
{
    chain->state->adaptation.direction = 0;
    chain->state->adaptation.n_trials = 0;
    leap_step_size_try(chain);
}

/* Takes a trial's result. Doubles or halves the step until its acceptance probability crosses 0.8,
 * and keeps the side that is accepted. Returns the phase that comes next. */
LEAP_HD leap_phase leap_step_size_search(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    const double energy = leap_integrator_end_step(chain, state->step_size, result);
    const int direction = leap_fixed_exp(state->initial_energy - energy) > 0.8 ? 1 : -1;
    if (direction == -state->adaptation.direction) {
        if (direction < 0)
            state->step_size *= 0.5;
        return LEAP_PHASE_TRAJECTORY;
    }
    state->adaptation.direction = direction;
    state->step_size *= direction > 0 ? 2.0 : 0.5;
    if (direction > 0 && state->step_size > LEAP_LARGEST_STEP)
        return LEAP_PHASE_IMPROPER;
    if (state->step_size < LEAP_SMALLEST_STEP)
        return LEAP_PHASE_STUCK;
    leap_step_size_try(chain);
    return LEAP_PHASE_SEARCH;
}

/* Learns from the last transition. The rate of rejection grows about as the step's square, so its
 * relative error means the same for any target. */
LEAP_HD void leap_step_size_learn(const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    leap_adaptation *adaptation = &state->adaptation;
    const double log_step = leap_fixed_log(state->step_size);
    const double error = (state->last.acceptance_rate - adaptation->target_accept) /
                         (1.0 - adaptation->target_accept);
    const double gain = 1.0 / (double)(3 + adaptation->n_updates++);
    state->step_size =
        leap_integrator_limit_step(state, leap_fixed_exp(log_step + fmax(gain * error, -1.0)));
}

#endif
