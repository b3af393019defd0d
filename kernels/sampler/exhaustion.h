/* The exhaustion criterion (Betancourt 2016, "Identifying the Optimal Integration Time in
 * Hamiltonian Monte Carlo"). The virial G = (q - centre) . p is bounded, so its mean rate of change
 * falls to zero as a trajectory covers its level of energy. A span is exhausted once that is small.
 *
 * Between the half steps on either side of a point, the leapfrog changes G by exactly
 *
 *     step (|p|^2 + |step force / 2|^2 + (q - centre) . gradient)
 *
 * Without the second term the mean would settle away from zero. All that a span (spans.h) keeps is
 * the sum of its points' rates, in leap_chain_rates. */
#ifndef LEAP_KERNELS_SAMPLER_EXHAUSTION_H
#define LEAP_KERNELS_SAMPLER_EXHAUSTION_H

#include <math.h>

#include "kernels/sampler/local.h"
#include "kernels/sampler/point.h"
#include "kernels/sampler/spans.h"

/* The local parameters' part of two points' rates. The first step brings both. */
enum { LEAP_SUM_LEAF_RATE = LEAP_SUM_JOINS, LEAP_SUM_START_RATE };

typedef struct {
    double rate, squared_momentum;
} leap_exhaustion_sums;

LEAP_INLINE leap_exhaustion_sums leap_exhaustion_measure(const leap_chain *chain,
                                                         const leap_phase_point point)
{
    const double *centre = leap_chain_vector(chain, LEAP_VECTOR_CENTRE) + point.first;
    const double half_step = 0.5 * chain->state->step_size;
    leap_team_parts squares = {0}, rest = {0};
    LEAP_TEAM_FOR(point.n, {
        const leap_some p = LEAP_POINT_MOMENTUM(point);
        const leap_some half_kick = half_step * LEAP_POINT_FORCE(point);
        LEAP_PART(squares) += p * p;
        LEAP_PART(rest) += half_kick * half_kick + (LEAP_AT_I(point.position) - LEAP_AT_I(centre)) *
                                                       LEAP_AT_I(point.gradient);
    });
    const double squared_momentum = leap_team_total(&squares);
    const leap_exhaustion_sums sums = {squared_momentum + leap_team_total(&rest), squared_momentum};
    return sums;
}

LEAP_HD void leap_exhaustion_store(const leap_chain *chain, int span, double rate)
{
    if (leap_team_member() == 0)
        leap_chain_rates(chain)[span] = rate;
}

/* For a chain that has drawn its momentum. */
LEAP_TEAM_WIDE void leap_exhaustion_begin(const leap_chain *chain)
{
    leap_exhaustion_store(chain, 0,
                          leap_exhaustion_measure(chain, leap_point_at_start(chain, false)).rate);
}

/* Before the all-reduce: this shard's sums for the energy and the rates. */
LEAP_TEAM_WIDE void leap_exhaustion_sum_locals(const leap_chain *chain, double step,
                                               const double *result)
{
    const leap_exhaustion_sums leaf =
        leap_exhaustion_measure(chain, leap_point_at_end(chain, true, step, result));
    leap_local_set_sum(chain, LEAP_SUM_END, leaf.squared_momentum);
    leap_local_set_sum(chain, LEAP_SUM_LEAF_RATE, leaf.rate);
    if (chain->state->trajectory.n_steps == 0)
        leap_local_set_sum(chain, LEAP_SUM_START_RATE,
                           leap_exhaustion_measure(chain, leap_point_at_start(chain, true)).rate);
}

/* Adds the moving point to the spans. Returns how many of its joins pass before one is exhausted.
 * One point's rate spreads as the root of the number of parameters, so the threshold does too. */
LEAP_TEAM_WIDE int leap_exhaustion_judge(const leap_chain *chain, leap_joins joins,
                                         const double *result)
{
    const leap_sampler_settings *settings = chain->settings;
    const double threshold = settings->exhaustion * sqrt((double)leap_count_all(settings));
    double sum = leap_exhaustion_measure(chain, leap_point_at_end(chain, false, 0.0, result)).rate +
                 leap_chain_sum(chain, LEAP_SUM_LEAF_RATE) +
                 leap_chain_sum(chain, LEAP_SUM_START_RATE);
    for (int h = 0; h < leap_joins_count(joins); h++) {
        sum += leap_team_share(leap_chain_rates(chain) + (h < joins.height ? 1 + h : 0));
        if (fabs(sum / (double)((int64_t)2 << h)) < threshold)
            return h;
    }
    leap_exhaustion_store(chain, joins.is_doubling ? 0 : 1 + joins.height, sum);
    return leap_joins_count(joins);
}

#endif
