/* A trajectory that doubles in random directions (Hoffman and Gelman 2014), one step at a time. */
#ifndef LEAP_KERNELS_SAMPLER_TRAJECTORY_H
#define LEAP_KERNELS_SAMPLER_TRAJECTORY_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/ends.h"
#include "kernels/sampler/exhaustion.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/proposal.h"
#include "kernels/sampler/termination.h"

/* The rise in energy that counts as a divergence, as in Stan. */
#define LEAP_DIVERGENT_ENERGY 1000.0

LEAP_HD double leap_trajectory_step(const leap_chain *chain)
{
    return chain->state->trajectory.is_backward ? -chain->state->step_size
                                                : chain->state->step_size;
}

/* NUTS and XHMC differ only in when they stop. */
LEAP_HD bool leap_trajectory_is_exhaustive(const leap_chain *chain)
{
    return chain->state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE;
}

/* Before the all-reduce. */
LEAP_HD void leap_trajectory_sum(const leap_chain *chain, const double *result)
{
    if (leap_trajectory_is_exhaustive(chain))
        leap_exhaustion_sum_locals(chain, leap_trajectory_step(chain), result);
    else
        leap_termination_sum_locals(chain, leap_trajectory_step(chain), result);
}

LEAP_HD void leap_trajectory_begin_doubling(leap_trajectory *trajectory)
{
    trajectory->is_backward = (trajectory->directions >> trajectory->depth & 1) != 0;
    trajectory->n_leaves = 0;
}

/* Sets out from the chain's draw, and asks for the first gradient. */
LEAP_HD void leap_trajectory_begin(const leap_chain *chain)
{
    leap_trajectory *trajectory = &chain->state->trajectory;
    trajectory->directions = leap_chain_random(chain, LEAP_RANDOM_DIRECTION, 0).v[0];
    trajectory->depth = 0;
    trajectory->n_steps = 0;
    trajectory->sum_acceptance = 0.0;
    leap_trajectory_begin_doubling(trajectory);
    leap_integrator_start(chain, LEAP_RANDOM_MOMENTUM, 0);
    leap_local_draw_momentum(chain, LEAP_RANDOM_MOMENTUM, 0);
    if (leap_trajectory_is_exhaustive(chain))
        leap_exhaustion_begin(chain);
    leap_proposal_begin(chain);
    leap_ends_begin(chain, leap_trajectory_step(chain));
    leap_integrator_begin_step(chain, leap_trajectory_step(chain));
}

/* Adds the moving point to the tree. False if the tree may grow no further. */
LEAP_HD bool leap_trajectory_add_leaf(const leap_chain *chain, const double *result, double energy)
{
    leap_trajectory *trajectory = &chain->state->trajectory;
    const leap_joins joins = leap_joins_find(trajectory);
    const int n_passed = leap_trajectory_is_exhaustive(chain)
                             ? leap_exhaustion_judge(chain, joins, result)
                             : leap_termination_judge(chain, joins, result);
    trajectory->n_leaves++;
    if (n_passed < joins.height)
        return false;
    leap_proposal_offer(chain, result, energy);
    if (!joins.is_doubling)
        return true;
    trajectory->depth++;
    leap_proposal_join(chain);
    if (n_passed == joins.height || trajectory->depth == chain->state->depth_limit)
        return false;
    leap_trajectory_begin_doubling(trajectory);
    return true;
}

LEAP_HD void leap_trajectory_record(const leap_chain *chain, double acceptance_rate,
                                    bool is_divergent)
{
    leap_chain_state *state = chain->state;
    state->last.log_density = leap_reparam_draw_lp(chain);
    state->last.energy = state->energy;
    state->last.acceptance_rate = acceptance_rate;
    state->last.step_size = state->step_size;
    state->last.n_steps = state->trajectory.n_steps;
    state->last.tree_depth = state->trajectory.depth;
    state->last.is_divergent = is_divergent;
}

/* Takes the result that was asked for. Either asks for the next and returns true, or leaves the
 * new draw in LEAP_VECTOR_SAMPLE and its record in the state's `last`. */
LEAP_HD bool leap_trajectory_extend(const leap_chain *chain, const double *result)
{
    leap_chain_state *state = chain->state;
    leap_trajectory *trajectory = &state->trajectory;
    const double step = leap_trajectory_step(chain);
    const double energy = leap_integrator_end_step(chain, step, result);
    const double rise = energy - state->initial_energy;
    trajectory->n_steps++;
    trajectory->sum_acceptance += leap_proposal_acceptance(rise);
    const bool is_divergent = rise > LEAP_DIVERGENT_ENERGY;
    if (!is_divergent && leap_trajectory_add_leaf(chain, result, energy)) {
        if (trajectory->n_leaves > 0)
            leap_local_go_on(chain, step, result);
        else
            leap_ends_double(chain, step, leap_trajectory_step(chain), result);
        leap_integrator_begin_step(chain, leap_trajectory_step(chain));
        return true;
    }
    leap_proposal_end(chain);
    leap_trajectory_record(chain, trajectory->sum_acceptance / (double)trajectory->n_steps,
                           is_divergent);
    return false;
}

#endif
