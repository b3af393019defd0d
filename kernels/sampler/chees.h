/* The change in the estimator of the expected square (ChEES; Hoffman, Radul and Sountsov 2021): how
 * far a trajectory changes the squared distance from the centre, here in whitened coordinates.
 * Warm-up (src/adapt/warmup/chees.h) chooses the trajectory length that makes its mean square
 * greatest. */
#ifndef LEAP_KERNELS_SAMPLER_CHEES_H
#define LEAP_KERNELS_SAMPLER_CHEES_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/metric.h"

/* The squared distance of a position's shared parameters. Leaves its offset in
 * LEAP_VECTOR_FAR_POSITION, for which a static trajectory has no other use. */
LEAP_HD double leap_chees_measure(const leap_chain *chain, leap_vector position)
{
    const int64_t n = leap_count_shared(chain->settings);
    double *offset = leap_chain_vector(chain, LEAP_VECTOR_FAR_POSITION);
    leap_metric_locate(chain, leap_chain_vector(chain, position),
                       leap_chain_vector(chain, LEAP_VECTOR_CENTRE), offset);
    return leap_team_dot(offset, offset, n);
}

/* Adds the trajectory from the chain's draw to the moving point: its squared change, and the
 * derivative of that by the logarithm of its duration. */
LEAP_HD void leap_chees_add(const leap_chain *chain, double acceptance)
{
    leap_chain_state *state = chain->state;
    const double before = leap_chees_measure(chain, LEAP_VECTOR_SAMPLE);
    const double change = leap_chees_measure(chain, LEAP_VECTOR_POSITION) - before +
                          leap_chain_sum(chain, LEAP_SUM_CHANGE);
    const double rate = 2.0 * (leap_team_dot(leap_chain_vector(chain, LEAP_VECTOR_FAR_POSITION),
                                             leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM),
                                             leap_count_shared(chain->settings)) +
                               leap_chain_sum(chain, LEAP_SUM_RATE));
    const double duration = (double)state->trajectory.n_steps * state->step_size;
    state->adaptation.sum_chees += acceptance * change * change;
    state->adaptation.sum_chees_slope += acceptance * 2.0 * change * rate * duration;
}

#endif
