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

/* Pushes the span that is the moving point alone, where the gradient is as given. */
LEAP_HD void leap_exhaustion_push(const leap_chain *chain, const double *gradient)
{
    const double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    const double *centre = leap_chain_vector(chain, LEAP_VECTOR_CENTRE);
    const double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *force = leap_chain_vector(chain, LEAP_VECTOR_FORCE);
    const leap_subtree span = leap_termination_span(chain, chain->state->trajectory.n_spans++);
    for (LEAP_TEAM_EACH(i, chain->settings->n_parameters)) {
        const double kick = 0.5 * chain->state->step_size * force[i];
        span.sum[i] =
            momentum[i] * momentum[i] + kick * kick + (position[i] - centre[i]) * gradient[i];
        span.first[i] = momentum[i]; /* to reverse the trajectory */
    }
}

/* Joins the top two spans, which have n_points together, and says whether the result is exhausted.
 * One point's rate spreads as the root of the number of parameters, so the threshold does too. */
LEAP_HD bool leap_exhaustion_join(const leap_chain *chain, int64_t n_points)
{
    const int64_t n = chain->settings->n_parameters;
    const int top = --chain->state->trajectory.n_spans;
    double *left = leap_termination_span(chain, top - 1).sum;
    const double *right = leap_termination_span(chain, top).sum;
    double sum = 0.0;
    for (LEAP_TEAM_EACH(i, n)) {
        left[i] += right[i];
        sum += left[i];
    }
    const double rate = leap_team_sum(sum) / (double)n_points;
    return fabs(rate) < chain->settings->exhaustion * sqrt((double)n);
}

#endif
