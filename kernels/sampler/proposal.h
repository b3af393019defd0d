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

/* Makes the moving point the candidate. */
LEAP_HD void leap_proposal_set_candidate(const leap_chain *chain, const double *result,
                                         double energy)
{
    const int64_t n = chain->settings->n_parameters;
    chain->state->proposal.candidate_log_density = result[0];
    chain->state->proposal.candidate_energy = energy;
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_CANDIDATE),
                   leap_chain_vector(chain, LEAP_VECTOR_POSITION), n);
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_CANDIDATE_GRADIENT), result + 1, n);
    leap_reparam_copy_point(chain, LEAP_POINT_CANDIDATE, LEAP_POINT_ASKED);
}

/* Makes the candidate the chain's draw. */
LEAP_HD void leap_proposal_accept(const leap_chain *chain)
{
    chain->state->log_density = chain->state->proposal.candidate_log_density;
    chain->state->energy = chain->state->proposal.candidate_energy;
    leap_integrator_copy_point(chain, LEAP_VECTOR_SAMPLE, LEAP_VECTOR_CANDIDATE,
                               chain->settings->n_parameters);
    leap_reparam_copy_point(chain, LEAP_POINT_DRAW, LEAP_POINT_CANDIDATE);
}

/* The Metropolis probability of accepting a point whose energy is higher by `rise`. */
LEAP_HD double leap_proposal_acceptance(double rise)
{
    return rise > 0.0 ? leap_fixed_exp(-rise) : 1.0;
}

/* Makes the moving point the chain's draw, with this probability. */
LEAP_HD void leap_proposal_accept_with(const leap_chain *chain, double probability,
                                       const double *result, double energy)
{
    if (leap_proposal_uniform(chain) < probability) {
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
