/* The exhaustion criterion (Betancourt 2016, "Identifying the Optimal Integration Time in
 * Hamiltonian Monte Carlo"). The virial G = (q - centre) . p is bounded, so its mean rate of change
 * falls to zero as a trajectory covers its level of energy. A span is exhausted once that is small.
 *
 * Between the half steps on either side of a point, the leapfrog changes G by exactly
 *
 *     step (|p|^2 + |step force / 2|^2 + (q - centre) . gradient)
 *
 * Without the second term the mean would settle away from zero. A span of termination.h keeps the
 * sum of these rates, parameter by parameter. */
#ifndef LEAP_KERNELS_SAMPLER_EXHAUSTION_H
#define LEAP_KERNELS_SAMPLER_EXHAUSTION_H

#include <math.h>

#include "kernels/sampler/termination.h"

/* Within LEAP_TEAM_FOR, a point's rate. The last three are arrays. */
#define LEAP_EXHAUSTION_RATE(step, momentum, force, position, centre, gradient)      \
    ((momentum) * (momentum) + (0.5 * (step) * (force)) * (0.5 * (step) * (force)) + \
     (LEAP_AT_I(position) - LEAP_AT_I(centre)) * LEAP_AT_I(gradient))

/* Pushes the span that is the moving point alone, where the gradient is as given. */
LEAP_HD void leap_exhaustion_push(const leap_chain *chain, const double *gradient)
{
    const double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    const double *centre = leap_chain_vector(chain, LEAP_VECTOR_CENTRE);
    const double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *force = leap_chain_vector(chain, LEAP_VECTOR_FORCE);
    const leap_subtree span = leap_termination_span(chain, chain->state->trajectory.n_spans++);
    const int64_t n = leap_count_shared(chain->settings);
    const double step = chain->state->step_size;
    LEAP_TEAM_FOR(n, {
        LEAP_AT_I(span.sum) = LEAP_EXHAUSTION_RATE(step, LEAP_AT_I(momentum), LEAP_AT_I(force),
                                                   position, centre, gradient);
        LEAP_AT_I(span.first) = LEAP_AT_I(momentum); /* to reverse the trajectory */
    });
}

/* Joins the top two spans, each of this height, and says whether the result is exhausted.
 * One point's rate spreads as the root of the number of parameters, so the threshold does too. */
LEAP_HD bool leap_exhaustion_join(const leap_chain *chain, int height)
{
    const int64_t n = leap_count_shared(chain->settings);
    const int top = --chain->state->trajectory.n_spans;
    double *left = leap_termination_span(chain, top - 1).sum;
    const double *right = leap_termination_span(chain, top).sum;
    double sum = 0.0;
    for (LEAP_TEAM_EACH(i, n)) {
        left[i] += right[i];
        sum += left[i];
    }
    sum = leap_team_sum(sum) + leap_chain_sum(chain, LEAP_SUM_JOINS + height * LEAP_JOIN_SUMS);
    const double rate = sum / (double)((int64_t)2 << height);
    return fabs(rate) < chain->settings->exhaustion * sqrt((double)leap_count_all(chain->settings));
}

#endif
