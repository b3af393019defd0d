/* The dynamics of a shard's local parameters (kernels/model/parameters.h), whose metric is
 * diagonal. The other headers move the shared ones, and take the decisions.
 *
 * A step makes two passes over them. The first comes before the all-reduce, and finds this shard's
 * part of every sum that the step could need. The pass of the density may yet be abandoned, so it
 * changes nothing that the chain relies on. The second moves them, once the decisions are known.
 * In between, their momentum lacks the half step that ends a leapfrog step.
 *
 * They keep no force: its vector holds the far momentum, and that of the far force a gradient.
 * Their span 0 is the trajectory before the present
 * doubling, and span 1 + h is the latest complete subtree of height h. That place is always free
 * when such a subtree is completed. The spans only decide when to stop, so floats are enough.
 *
 * A copy of a whole vector gives its local part to other members of a team than these loops do, so
 * a move has a barrier on each side. */
#ifndef LEAP_KERNELS_SAMPLER_LOCAL_H
#define LEAP_KERNELS_SAMPLER_LOCAL_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/team.h"

LEAP_HD double *leap_local_vector(const leap_chain *chain, leap_vector which)
{
    return leap_chain_vector(chain, which) + leap_count_shared(chain->settings);
}

LEAP_HD const double *leap_local_gradient(const leap_chain *chain, const double *result)
{
    return result + 1 + leap_count_shared(chain->settings);
}

/* Until the trajectory first reverses, this is the momentum with which it began. */
LEAP_HD double *leap_local_far_momentum(const leap_chain *chain)
{
    return leap_local_vector(chain, LEAP_VECTOR_FORCE);
}

/* A single point keeps only its sum. Span 0 has the far momentum in place of its first. The highest
 * subtree joins span 0 at once, so there is room only for its sum. */
typedef struct {
    float *sum, *first, *last;
} leap_local_span;

LEAP_HD leap_local_span leap_local_span_at(const leap_chain *chain, int64_t index)
{
    const int64_t stride = 2 * ((leap_count_local(chain->settings) + 1) / 2);
    float *vectors = (float *)(chain->vectors + leap_chain_local_span_offset(chain->settings, 0));
    float *sum = vectors + stride * (index < 2 ? 2 * index : LEAP_SPAN_VECTORS * (index - 1));
    const bool has_ends = index > 1 && index < chain->settings->max_depth;
    float *first = has_ends ? sum + stride : sum;
    const leap_local_span span = {sum, first, has_ends || index == 0 ? first + stride : first};
    return span;
}

LEAP_HD void leap_local_set_sum(const leap_chain *chain, int64_t index,
                                const leap_team_parts *parts)
{
    const double total = leap_team_total(parts);
    if (leap_team_member() == 0)
        leap_chain_sums(chain)[index] = total;
}

LEAP_HD void leap_local_draw_momentum(const leap_chain *chain, leap_random_purpose purpose,
                                      uint64_t trial)
{
    const leap_parameter_layout *layout = &chain->settings->layout;
    double *momentum = leap_local_far_momentum(chain);
    leap_team_barrier();
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable v = layout->variables[k];
        for (int64_t run = 0; run < v.n_runs; run++, momentum += v.length)
            leap_integrator_fill_normal(chain, purpose, trial, v.first + run * v.stride + v.start,
                                        v.length, momentum);
    }
    leap_team_barrier();
}

/* Takes the moving point one step on from this point, whose momentum lacks n_halves half steps of
 * the one that a drift takes. */
LEAP_TEAM_WIDE void leap_local_leave(const leap_chain *chain, double step, const double *from,
                                     const double *gradient, const double *from_momentum,
                                     double n_halves)
{
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    double *position = leap_local_vector(chain, LEAP_VECTOR_POSITION);
    double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double kick = n_halves * leap_integrator_kick(chain->state, step);
    const double drift = leap_integrator_drift(chain->state, step);
    const int64_t n = leap_count_local(chain->settings);
    leap_team_barrier();
    LEAP_TEAM_FOR(n, {
        const leap_some s = LEAP_AT_I(scale);
        const leap_some p = LEAP_AT_I(from_momentum) + kick * (s * LEAP_AT_I(gradient));
        LEAP_AT_I(momentum) = p;
        LEAP_AT_I(position) = LEAP_AT_I(from) + drift * s * p;
    });
    leap_team_barrier();
}

/* The first step from the chain's draw, with a fresh momentum: see leap_integrator_start. */
LEAP_HD void leap_local_set_out(const leap_chain *chain, leap_random_purpose purpose,
                                uint64_t trial, double step)
{
    if (!leap_has_locals(chain->settings))
        return;
    leap_local_draw_momentum(chain, purpose, trial);
    leap_local_leave(chain, step, leap_local_vector(chain, LEAP_VECTOR_SAMPLE),
                     leap_local_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT),
                     leap_local_far_momentum(chain), 1.0);
}

/* Ends the step that gave this result, and begins one more in the same direction. */
LEAP_HD void leap_local_go_on(const leap_chain *chain, double step, const double *result)
{
    if (leap_has_locals(chain->settings))
        leap_local_leave(chain, step, leap_local_vector(chain, LEAP_VECTOR_POSITION),
                         leap_local_gradient(chain, result),
                         leap_local_vector(chain, LEAP_VECTOR_MOMENTUM), 2.0);
}

/* Within LEAP_TEAM_FOR, the momentum at the end of the step. */
#define LEAP_LOCAL_END(momentum, kick, scale, gradient) \
    (LEAP_AT_I(momentum) + (kick) * (LEAP_AT_I(scale) * LEAP_AT_I(gradient)))

/* The sum for the energy at the start of the trajectory. */
LEAP_HD void leap_local_sum_start(const leap_chain *chain)
{
    const double *momentum = leap_local_far_momentum(chain);
    const double squares = leap_team_dot(momentum, momentum, leap_count_local(chain->settings));
    if (leap_team_member() == 0)
        leap_chain_sums(chain)[LEAP_SUM_START] = squares;
}

/* The sum for the energy at the end of the step. */
LEAP_TEAM_WIDE void leap_local_sum_end(const leap_chain *chain, double step, const double *result)
{
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *gradient = leap_local_gradient(chain, result);
    const double kick = leap_integrator_kick(chain->state, step);
    const int64_t n = leap_count_local(chain->settings);
    leap_team_parts squares = {0};
    LEAP_TEAM_FOR(n, {
        const leap_some p = LEAP_LOCAL_END(momentum, kick, scale, gradient);
        LEAP_PART(squares) += p * p;
    });
    leap_local_set_sum(chain, LEAP_SUM_END, &squares);
}

/* The sums of chees.h, at the end of the last step. */
LEAP_HD void leap_local_sum_distances(const leap_chain *chain, double step, const double *result)
{
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *centre = leap_local_vector(chain, LEAP_VECTOR_CENTRE);
    const double *sample = leap_local_vector(chain, LEAP_VECTOR_SAMPLE);
    const double *position = leap_local_vector(chain, LEAP_VECTOR_POSITION);
    const double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *gradient = leap_local_gradient(chain, result);
    const double kick = leap_integrator_kick(chain->state, step);
    const int64_t n = leap_count_local(chain->settings);
    leap_team_parts change = {0}, rate = {0};
    LEAP_TEAM_FOR(n, {
        const leap_some before = (LEAP_AT_I(sample) - LEAP_AT_I(centre)) / LEAP_AT_I(scale);
        const leap_some after = (LEAP_AT_I(position) - LEAP_AT_I(centre)) / LEAP_AT_I(scale);
        LEAP_PART(change) += after * after - before * before;
        LEAP_PART(rate) += after * LEAP_LOCAL_END(momentum, kick, scale, gradient);
    });
    leap_local_set_sum(chain, LEAP_SUM_CHANGE, &change);
    leap_local_set_sum(chain, LEAP_SUM_RATE, &rate);
}

#endif
