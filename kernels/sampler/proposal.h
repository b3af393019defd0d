/* Multinomial choice of the next draw from a trajectory (Betancourt 2017, A.3): in proportion to
 * exp(-energy) within a subtree, and with a bias toward each new subtree as a whole. */
#ifndef LEAP_KERNELS_SAMPLER_PROPOSAL_H
#define LEAP_KERNELS_SAMPLER_PROPOSAL_H

#include "kernels/math/fixed_math.h"
#include "kernels/sampler/chain.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/reparam.h"

LEAP_HD double leap_proposal_uniform(const leap_chain *chain)
{
    const uint64_t index = chain->state->proposal.n_randoms++;
    return leap_random_to_unit(leap_chain_random(chain, LEAP_RANDOM_PROPOSAL, index).v[0]);
}

/* For a trajectory that is only its initial point. */
LEAP_HD void leap_proposal_begin(const leap_chain *chain)
{
    leap_proposal *proposal = &chain->state->proposal;
    proposal->log_scale = 0.0;
    proposal->tree_weight = 1.0;
    proposal->subtree_weight = 0.0;
    proposal->threshold = 0.0;
    proposal->n_randoms = 0;
    chain->state->energy = chain->state->initial_energy;
}

/* exp(log_weight) in the proposal's scale. Far from the typical set the energy can fall by
 * thousands, so the scale follows it before a weight could overflow. */
LEAP_HD double leap_proposal_weigh(leap_proposal *proposal, double log_weight)
{
    if (log_weight > proposal->log_scale + 100.0) {
        const double factor = leap_fixed_exp(proposal->log_scale - log_weight);
        proposal->tree_weight *= factor;
        proposal->subtree_weight *= factor;
        proposal->threshold *= factor;
        proposal->log_scale = log_weight;
    }
    return leap_fixed_exp(log_weight - proposal->log_scale);
}

/* Where a vector is now. Within a trajectory, accepting the candidate only renames it. */
LEAP_HD double *leap_proposal_vector(const leap_chain *chain, leap_vector which)
{
    const int distance =
        chain->state->proposal.is_swapped ? LEAP_VECTOR_CANDIDATE - LEAP_VECTOR_SAMPLE : 0;
    const bool is_sample = which == LEAP_VECTOR_SAMPLE || which == LEAP_VECTOR_SAMPLE_GRADIENT;
    const bool is_candidate =
        which == LEAP_VECTOR_CANDIDATE || which == LEAP_VECTOR_CANDIDATE_GRADIENT;
    return leap_chain_vector(chain, (leap_vector)(which + (is_sample      ? distance
                                                           : is_candidate ? -distance
                                                                          : 0)));
}

/* The same for LEAP_POINT_DRAW and LEAP_POINT_CANDIDATE. */
LEAP_HD leap_point leap_proposal_point(const leap_chain *chain, leap_point which)
{
    const leap_point other = which == LEAP_POINT_DRAW ? LEAP_POINT_CANDIDATE : LEAP_POINT_DRAW;
    return chain->state->proposal.is_swapped ? other : which;
}

/* Makes the moving point the candidate. */
LEAP_HD void leap_proposal_set_candidate(const leap_chain *chain, const double *result,
                                         double energy)
{
    const int64_t n = chain->settings->n_parameters;
    chain->state->proposal.candidate_log_density = result[0];
    chain->state->proposal.candidate_energy = energy;
    leap_team_copy(leap_proposal_vector(chain, LEAP_VECTOR_CANDIDATE_GRADIENT), result + 1, n);
    leap_team_copy(leap_proposal_vector(chain, LEAP_VECTOR_CANDIDATE),
                   leap_chain_vector(chain, LEAP_VECTOR_POSITION), n);
    leap_reparam_copy_point(chain, leap_proposal_point(chain, LEAP_POINT_CANDIDATE),
                            LEAP_POINT_ASKED);
}

/* Makes the candidate the chain's draw. */
LEAP_HD void leap_proposal_accept(const leap_chain *chain)
{
    leap_proposal *proposal = &chain->state->proposal;
    chain->state->log_density = proposal->candidate_log_density;
    chain->state->energy = proposal->candidate_energy;
    proposal->is_swapped = !proposal->is_swapped;
}

/* At the end of a trajectory, puts the chain's draw in its own place. */
LEAP_HD void leap_proposal_end(const leap_chain *chain)
{
    if (!chain->state->proposal.is_swapped)
        return;
    const int64_t n = chain->settings->n_parameters;
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE),
                   leap_chain_vector(chain, LEAP_VECTOR_CANDIDATE), n);
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT),
                   leap_chain_vector(chain, LEAP_VECTOR_CANDIDATE_GRADIENT), n);
    leap_reparam_copy_point(chain, LEAP_POINT_DRAW, LEAP_POINT_CANDIDATE);
    chain->state->proposal.is_swapped = false;
}

/* The Metropolis probability of accepting a point whose energy is higher by `rise`. */
LEAP_HD double leap_proposal_acceptance(double rise)
{
    return rise > 0.0 ? leap_fixed_exp(-rise) : 1.0;
}

/* Ends a trajectory by making the moving point the chain's draw, with this probability. */
LEAP_HD void leap_proposal_accept_with(const leap_chain *chain, double probability,
                                       const double *result, double energy)
{
    if (leap_proposal_uniform(chain) < probability) {
        chain->state->proposal.is_swapped = true; /* so that it is copied only once */
        leap_proposal_set_candidate(chain, result, energy);
        leap_proposal_accept(chain);
    }
}

/* Offers the moving point to the subtree. A candidate chosen at total weight w must survive to a
 * total of v with probability w / v, as it does if replaced when the total passes w / uniform. That
 * takes one random number for each replacement, instead of one for each point. */
LEAP_HD void leap_proposal_offer(const leap_chain *chain, const double *result, double energy)
{
    leap_proposal *proposal = &chain->state->proposal;
    const double weight = leap_proposal_weigh(proposal, chain->state->initial_energy - energy);
    proposal->subtree_weight += weight;
    if (proposal->subtree_weight <= proposal->threshold)
        return;
    proposal->threshold = proposal->subtree_weight / leap_proposal_uniform(chain);
    leap_proposal_set_candidate(chain, result, energy);
}

/* Adds a complete and valid subtree to the trajectory. */
LEAP_HD void leap_proposal_join(const leap_chain *chain)
{
    leap_proposal *proposal = &chain->state->proposal;
    /* A split integrator may leave the weights equal but for rounding, which must not decide how
     * many random numbers are used. */
    const bool is_sure = proposal->subtree_weight >= proposal->tree_weight &&
                         !leap_integrator_is_split(chain->state);
    if (is_sure || proposal->subtree_weight > proposal->tree_weight * leap_proposal_uniform(chain))
        leap_proposal_accept(chain);
    proposal->tree_weight += proposal->subtree_weight;
    proposal->subtree_weight = 0.0;
    proposal->threshold = 0.0;
}

#endif
