/* A trajectory that doubles in random directions (Hoffman and Gelman 2014), one step at a time. */
#ifndef LEAP_KERNELS_SAMPLER_TRAJECTORY_H
#define LEAP_KERNELS_SAMPLER_TRAJECTORY_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/exhaustion.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/local_tree.h"
#include "kernels/sampler/proposal.h"
#include "kernels/sampler/termination.h"

/* The rise in energy that counts as a divergence, as in Stan. */
#define LEAP_DIVERGENT_ENERGY 1000.0

LEAP_HD double leap_trajectory_step(const leap_chain *chain)
{
    return chain->state->trajectory.is_backward ? -chain->state->step_size
                                                : chain->state->step_size;
}

/* NUTS and XHMC differ only in these three. */
LEAP_HD void leap_trajectory_push(const leap_chain *chain, const double *gradient)
{
    if (chain->state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE)
        leap_exhaustion_push(chain, gradient);
    else
        leap_termination_push(chain);
}

LEAP_HD bool leap_trajectory_join(const leap_chain *chain, int height)
{
    return chain->state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE
               ? leap_exhaustion_join(chain, height)
               : leap_termination_join(chain, height);
}

/* Before the all-reduce. */
LEAP_HD void leap_trajectory_sum(const leap_chain *chain, const double *result)
{
    if (chain->state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE)
        leap_local_sum_rates(chain, leap_trajectory_step(chain), result);
    else
        leap_local_sum_turns(chain, leap_trajectory_step(chain), result);
}

/* Makes the far end the moving one. */
LEAP_TEAM_WIDE void leap_trajectory_reverse(const leap_chain *chain)
{
    const int64_t n = leap_count_shared(chain->settings);
    const leap_subtree whole = leap_termination_span(chain, 0);
    double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    double *force = leap_chain_vector(chain, LEAP_VECTOR_FORCE);
    double *far_position = leap_chain_vector(chain, LEAP_VECTOR_FAR_POSITION);
    double *far_force = leap_chain_vector(chain, LEAP_VECTOR_FAR_FORCE);
    LEAP_TEAM_FOR(n, {
        const leap_some q = LEAP_AT_I(far_position), f = LEAP_AT_I(far_force),
                        p = LEAP_AT_I(whole.first);
        LEAP_AT_I(far_position) = LEAP_AT_I(position);
        LEAP_AT_I(far_force) = LEAP_AT_I(force);
        LEAP_AT_I(whole.first) = LEAP_AT_I(momentum);
        LEAP_AT_I(position) = q;
        LEAP_AT_I(force) = f;
        LEAP_AT_I(momentum) = LEAP_AT_I(whole.last) = p;
    });
    chain->state->trajectory.is_backward = !chain->state->trajectory.is_backward;
}

LEAP_HD void leap_trajectory_begin_doubling(const leap_chain *chain)
{
    leap_trajectory *trajectory = &chain->state->trajectory;
    const bool is_backward = (trajectory->directions >> trajectory->depth & 1) != 0;
    if (is_backward != trajectory->is_backward)
        leap_trajectory_reverse(chain);
    trajectory->n_leaves = 0;
}

/* Sets out from the chain's draw, and asks for the first gradient. */
LEAP_HD void leap_trajectory_begin(const leap_chain *chain)
{
    leap_trajectory *trajectory = &chain->state->trajectory;
    trajectory->directions = leap_chain_random(chain, LEAP_RANDOM_DIRECTION, 0).v[0];
    trajectory->is_backward = (trajectory->directions & 1) != 0;
    trajectory->depth = 0;
    trajectory->n_spans = 0;
    trajectory->n_leaves = 0;
    trajectory->n_steps = 0;
    trajectory->sum_acceptance = 0.0;
    leap_integrator_start(chain, LEAP_RANDOM_MOMENTUM, 0);
    leap_integrator_copy_point(chain, LEAP_VECTOR_FAR_POSITION, LEAP_VECTOR_POSITION,
                               leap_count_shared(chain->settings));
    leap_trajectory_push(chain, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT));
    leap_proposal_begin(chain);
    leap_integrator_begin_step(chain, leap_trajectory_step(chain));
    leap_local_set_out(chain, LEAP_RANDOM_MOMENTUM, 0, leap_trajectory_step(chain));
    if (leap_has_locals(chain->settings))
        leap_local_begin_tree(chain);
}

/* Adds the moving point to the tree. False if the tree may grow no further. */
LEAP_HD bool leap_trajectory_add_leaf(const leap_chain *chain, const double *gradient)
{
    leap_trajectory *trajectory = &chain->state->trajectory;
    leap_trajectory_push(chain, gradient);
    /* A leaf completes one subtree for each trailing 1 in its number. */
    const int64_t leaf = trajectory->n_leaves++;
    for (int height = 0; (leaf >> height & 1) != 0; height++) {
        if (leap_trajectory_join(chain, height))
            return false;
    }
    if (trajectory->n_leaves < (int64_t)1 << trajectory->depth)
        return true;
    trajectory->depth++;
    leap_proposal_join(chain);
    if (leap_trajectory_join(chain, trajectory->depth - 1) ||
        trajectory->depth == chain->state->depth_limit)
        return false;
    leap_trajectory_begin_doubling(chain);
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
    if (!is_divergent) {
        leap_proposal_offer(chain, result, energy);
        if (leap_trajectory_add_leaf(chain, result + 1)) {
            leap_integrator_begin_step(chain, leap_trajectory_step(chain));
            if (trajectory->n_leaves > 0)
                leap_local_go_on(chain, step, result);
            else if (leap_has_locals(chain->settings))
                leap_local_double(chain, step, leap_trajectory_step(chain), result);
            return true;
        }
    }
    leap_trajectory_record(chain, trajectory->sum_acceptance / (double)trajectory->n_steps,
                           is_divergent);
    return false;
}

#endif
