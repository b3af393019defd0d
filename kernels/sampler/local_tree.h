/* The local parameters (local.h) in a trajectory that doubles. A leaf's number says which joins it
 * would complete, so their sums can all be found before the first is judged. */
#ifndef LEAP_KERNELS_SAMPLER_LOCAL_TREE_H
#define LEAP_KERNELS_SAMPLER_LOCAL_TREE_H

#include "kernels/sampler/exhaustion.h"
#include "kernels/sampler/local.h"
#include "kernels/sampler/termination.h"

LEAP_HD bool leap_local_is_exhaustive(const leap_chain *chain)
{
    return chain->state->trajectory_kind == LEAP_TRAJECTORY_EXHAUSTIVE;
}

/* Makes the chain's draw the far end, and span 0. For after leap_local_set_out. */
LEAP_HD void leap_local_begin_tree(const leap_chain *chain)
{
    const int64_t n = leap_count_local(chain->settings);
    const double *position = leap_local_vector(chain, LEAP_VECTOR_SAMPLE);
    const double *gradient = leap_local_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT);
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *centre = leap_local_vector(chain, LEAP_VECTOR_CENTRE);
    const double *momentum = leap_local_far_momentum(chain);
    const leap_local_span whole = leap_local_span_at(chain, 0);
    const double step = chain->state->step_size;
    leap_team_copy(leap_local_vector(chain, LEAP_VECTOR_FAR_POSITION), position, n);
    leap_team_copy(leap_local_vector(chain, LEAP_VECTOR_FAR_FORCE), gradient, n);
    if (leap_local_is_exhaustive(chain))
        LEAP_TEAM_FOR(n, {
            const leap_some force = LEAP_AT_I(scale) * LEAP_AT_I(gradient);
            LEAP_SET_FLOAT(whole.sum, LEAP_EXHAUSTION_RATE(step, LEAP_AT_I(momentum), force,
                                                           position, centre, gradient));
        });
    else
        LEAP_TEAM_FOR(n, {
            LEAP_SET_FLOAT(whole.sum, LEAP_AT_I(momentum));
            LEAP_SET_FLOAT(whole.last, LEAP_AT_I(momentum));
        });
}

/* The joins that the next leaf would complete. */
typedef struct {
    int height;       /* of the subtree that it completes, by as many joins */
    bool is_doubling; /* that subtree then joins the trajectory */
    leap_local_span left[LEAP_DEPTH_LIMIT], merged, whole;
} leap_local_joins;

LEAP_HD void leap_local_find_joins(const leap_chain *chain, leap_local_joins *joins)
{
    const leap_trajectory *trajectory = &chain->state->trajectory;
    int height = 0;
    for (; (trajectory->n_leaves >> height & 1) != 0; height++)
        joins->left[height] = leap_local_span_at(chain, 1 + height);
    joins->height = height;
    joins->is_doubling = height == trajectory->depth;
    joins->merged = leap_local_span_at(chain, 1 + height);
    joins->whole = leap_local_span_at(chain, 0);
}

/* The sums for the energy and for termination.h. height is the joins', as a constant if it is
 * small, so that the compiler keeps those sums in registers. */
LEAP_INLINE void leap_local_sum_turns_at(const leap_chain *chain, double kick, const double *result,
                                         const leap_local_joins *joins, int height,
                                         bool is_doubling)
{
    const int64_t n = leap_count_local(chain->settings);
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *gradient = leap_local_gradient(chain, result);
    const double *far_momentum = leap_local_far_momentum(chain);
    const leap_local_span merged = joins->merged, whole = joins->whole;
    const leap_team_parts none = {0};
    leap_team_parts squares = none, along[LEAP_DEPTH_LIMIT * LEAP_JOIN_SUMS];
    const int n_sums = (height + (int)is_doubling) * LEAP_JOIN_SUMS;
    for (int k = 0; k < n_sums; k++)
        along[k] = none;
    LEAP_TEAM_FOR(n, {
        const leap_some last = LEAP_LOCAL_END(momentum, kick, scale, gradient);
        leap_some sum = last;
        leap_some first = last;
        LEAP_PART(squares) += last * last;
        for (int64_t h = 0; h < height; h++) {
            const leap_some left_sum = LEAP_FLOAT_AT_I(joins->left[h].sum);
            const leap_some left_first = LEAP_FLOAT_AT_I(joins->left[h].first);
            const leap_some left_last = LEAP_FLOAT_AT_I(joins->left[h].last);
            LEAP_TERMINATION_ADD(along + h * LEAP_JOIN_SUMS, left_sum, left_first, left_last, sum,
                                 first, last);
            sum += left_sum;
            first = left_first;
        }
        if (is_doubling)
            LEAP_TERMINATION_ADD(along + (int64_t)height * LEAP_JOIN_SUMS,
                                 LEAP_FLOAT_AT_I(whole.sum), LEAP_AT_I(far_momentum),
                                 LEAP_FLOAT_AT_I(whole.last), sum, first, last);
        LEAP_SET_FLOAT(merged.sum, sum);
        if (height > 0 && !is_doubling) {
            LEAP_SET_FLOAT(merged.first, first);
            LEAP_SET_FLOAT(merged.last, last);
        }
    });
    leap_local_set_sum(chain, LEAP_SUM_END, &squares);
    for (int k = 0; k < n_sums; k++)
        leap_local_set_sum(chain, LEAP_SUM_JOINS + k, &along[k]);
}

LEAP_TEAM_WIDE void leap_local_sum_turns(const leap_chain *chain, double step, const double *result)
{
    const double kick = leap_integrator_kick(chain->state, step);
    leap_local_joins joins;
    leap_local_find_joins(chain, &joins);
    if (joins.height == 0 && !joins.is_doubling)
        leap_local_sum_turns_at(chain, kick, result, &joins, 0, false);
    else if (joins.height == 1 && !joins.is_doubling)
        leap_local_sum_turns_at(chain, kick, result, &joins, 1, false);
    else if (joins.height == 2 && !joins.is_doubling)
        leap_local_sum_turns_at(chain, kick, result, &joins, 2, false);
    else
        leap_local_sum_turns_at(chain, kick, result, &joins, joins.height, joins.is_doubling);
}

/* The sums for the energy and for exhaustion.h. */
LEAP_TEAM_WIDE void leap_local_sum_rates(const leap_chain *chain, double step, const double *result)
{
    const int64_t n = leap_count_local(chain->settings);
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *centre = leap_local_vector(chain, LEAP_VECTOR_CENTRE);
    const double *position = leap_local_vector(chain, LEAP_VECTOR_POSITION);
    const double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double *gradient = leap_local_gradient(chain, result);
    const double kick = leap_integrator_kick(chain->state, step);
    leap_local_joins joins;
    leap_local_find_joins(chain, &joins);
    leap_team_parts squares = {0}, rates[LEAP_DEPTH_LIMIT] = {{0}};
    LEAP_TEAM_FOR(n, {
        const leap_some p = LEAP_LOCAL_END(momentum, kick, scale, gradient);
        const leap_some force = LEAP_AT_I(scale) * LEAP_AT_I(gradient);
        leap_some sum = LEAP_EXHAUSTION_RATE(step, p, force, position, centre, gradient);
        LEAP_PART(squares) += p * p;
        for (int h = 0; h < joins.height; h++) {
            sum += LEAP_FLOAT_AT_I(joins.left[h].sum);
            LEAP_PART(rates[h]) += sum;
        }
        if (joins.is_doubling)
            LEAP_PART(rates[joins.height]) += sum + LEAP_FLOAT_AT_I(joins.whole.sum);
        LEAP_SET_FLOAT(joins.merged.sum, sum);
    });
    leap_local_set_sum(chain, LEAP_SUM_END, &squares);
    for (int64_t h = 0; h < joins.height + (int)joins.is_doubling; h++)
        leap_local_set_sum(chain, LEAP_SUM_JOINS + h * LEAP_JOIN_SUMS, &rates[h]);
}

/* After the step that completed a doubling, when another follows: adds the subtree to span 0, and
 * takes the first step of the next. That goes on from the far end if its sign is the other. */
LEAP_TEAM_WIDE void leap_local_double(const leap_chain *chain, double last_step, double step,
                                      const double *result)
{
    const int64_t n = leap_count_local(chain->settings);
    const double *scale = leap_local_vector(chain, LEAP_VECTOR_SCALE);
    const double *gradient = leap_local_gradient(chain, result);
    double *position = leap_local_vector(chain, LEAP_VECTOR_POSITION);
    double *momentum = leap_local_vector(chain, LEAP_VECTOR_MOMENTUM);
    double *far_position = leap_local_vector(chain, LEAP_VECTOR_FAR_POSITION);
    double *far_gradient = leap_local_vector(chain, LEAP_VECTOR_FAR_FORCE);
    double *far_momentum = leap_local_far_momentum(chain);
    const leap_local_span whole = leap_local_span_at(chain, 0);
    const float *added = leap_local_span_at(chain, chain->state->trajectory.depth).sum;
    const double last_kick = leap_integrator_kick(chain->state, last_step);
    const double kick = leap_integrator_kick(chain->state, step);
    const double drift = leap_integrator_drift(chain->state, step);
    const bool reverses = step != last_step;
    leap_team_barrier();
    LEAP_TEAM_FOR(n, {
        leap_some q = LEAP_AT_I(position);
        leap_some g = LEAP_AT_I(gradient);
        leap_some p = LEAP_LOCAL_END(momentum, last_kick, scale, gradient);
        if (reverses) {
            LEAP_SWAP_AT_I(far_position, q);
            LEAP_SWAP_AT_I(far_gradient, g);
            LEAP_SWAP_AT_I(far_momentum, p);
        }
        LEAP_SET_FLOAT(whole.sum, LEAP_FLOAT_AT_I(whole.sum) + LEAP_FLOAT_AT_I(added));
        LEAP_SET_FLOAT(whole.last, p);
        p += kick * (LEAP_AT_I(scale) * g);
        LEAP_AT_I(momentum) = p;
        LEAP_AT_I(position) = q + drift * LEAP_AT_I(scale) * p;
    });
    leap_team_barrier();
}

#endif
