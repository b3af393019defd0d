/* The generalised no-U-turn criterion (Betancourt 2017, "A Conceptual Introduction to Hamiltonian
 * Monte Carlo", A.4.2), on the spans of spans.h. */
#ifndef LEAP_KERNELS_SAMPLER_TERMINATION_H
#define LEAP_KERNELS_SAMPLER_TERMINATION_H

#include "kernels/sampler/local.h"
#include "kernels/sampler/point.h"
#include "kernels/sampler/spans.h"

/* Within LEAP_TEAM_FOR, adds to the LEAP_JOIN_SUMS products by which a join is judged. Besides the
 * whole, they test each half extended by the nearest point of the other: those catch the turns that
 * the whole hides when it covers about a full period. */
#define LEAP_TERMINATION_ADD(along, left_sum, left_first, left_last, sum, first, last) \
    do {                                                                               \
        const leap_some both = (left_sum) + (sum);                                     \
        const leap_some left_extended = (left_sum) + (first);                          \
        const leap_some right_extended = (sum) + (left_last);                          \
        LEAP_PART((along)[0]) += both * (left_first);                                  \
        LEAP_PART((along)[1]) += both * (last);                                        \
        LEAP_PART((along)[2]) += left_extended * (left_first);                         \
        LEAP_PART((along)[3]) += left_extended * (first);                              \
        LEAP_PART((along)[4]) += right_extended * (left_last);                         \
        LEAP_PART((along)[5]) += right_extended * (last);                              \
    } while (0)

/* Stores the span that the leaf completes. Gives the totals of the joins' products and, after them
 * for the local parameters, that of the squared momenta. */
LEAP_INLINE void leap_termination_sum_at(const leap_chain *chain, const leap_phase_point leaf,
                                         const leap_joins joins, double *totals)
{
    const double *far_momentum = leap_chain_vector(chain, LEAP_VECTOR_FAR_MOMENTUM) + leaf.first;
    const leap_span_momenta merged = leap_span_at(chain, 1 + joins.height, leaf.first);
    const leap_span_momenta whole = leap_span_at(chain, 0, leaf.first);
    const float *single = leap_span_at(chain, 1, leaf.first).sum;
    const leap_span_momenta pair = leap_span_at(chain, 2, leaf.first);
    const int64_t stride = leap_span_at(chain, 3, leaf.first).sum - pair.sum;
    const leap_team_parts none = {0};
    leap_team_parts squares = none, along[LEAP_DEPTH_LIMIT * LEAP_JOIN_SUMS];
    const int n_sums = leap_joins_count(joins) * LEAP_JOIN_SUMS;
    LEAP_UNROLL
    for (int k = 0; k < n_sums; k++)
        along[k] = none;
    LEAP_TEAM_FOR(leaf.n, {
        const leap_some last = LEAP_POINT_MOMENTUM(leaf);
        leap_some sum = last;
        leap_some first = last;
        LEAP_PART(squares) += last * last;
        if (joins.height > 0) {
            first = LEAP_FLOAT_AT_I(single);
            LEAP_TERMINATION_ADD(along, first, first, first, last, last, last);
            sum += first;
        }
        for (int64_t h = 1; h < joins.height; h++) {
            const leap_some left_sum = LEAP_FLOAT_AT_I(pair.sum + (h - 1) * stride);
            const leap_some left_first = LEAP_FLOAT_AT_I(pair.first + (h - 1) * stride);
            const leap_some left_last = LEAP_FLOAT_AT_I(pair.last + (h - 1) * stride);
            LEAP_TERMINATION_ADD(along + h * LEAP_JOIN_SUMS, left_sum, left_first, left_last, sum,
                                 first, last);
            sum += left_sum;
            first = left_first;
        }
        if (joins.is_doubling)
            LEAP_TERMINATION_ADD(along + (int64_t)joins.height * LEAP_JOIN_SUMS,
                                 LEAP_FLOAT_AT_I(whole.sum), LEAP_AT_I(far_momentum),
                                 LEAP_FLOAT_AT_I(whole.last), sum, first, last);
        LEAP_STREAM_FLOAT(merged.sum, leaf.n, sum);
        if (joins.height > 0 && !joins.is_doubling) {
            LEAP_STREAM_FLOAT(merged.first, leaf.n, first);
            LEAP_STREAM_FLOAT(merged.last, leaf.n, last);
        }
    });
    LEAP_UNROLL
    for (int k = 0; k < n_sums; k++)
        totals[k] = leap_team_total(&along[k]);
    if (leaf.is_local)
        totals[n_sums] = leap_team_total(&squares);
}

/* With the usual joins as constants, so that the compiler keeps their sums in registers. */
LEAP_INLINE void leap_termination_sum(const leap_chain *chain, const leap_phase_point leaf,
                                      const leap_joins joins, double *totals)
{
    const leap_joins none = {0, false}, one = {1, false}, two = {2, false};
    if (joins.is_doubling || joins.height > 2)
        leap_termination_sum_at(chain, leaf, joins, totals);
    else if (joins.height == 0)
        leap_termination_sum_at(chain, leaf, none, totals);
    else if (joins.height == 1)
        leap_termination_sum_at(chain, leaf, one, totals);
    else
        leap_termination_sum_at(chain, leaf, two, totals);
}

/* Before the all-reduce: this shard's sums for the energy and the joins. */
LEAP_TEAM_WIDE void leap_termination_sum_locals(const leap_chain *chain, double step,
                                                const double *result)
{
    const leap_joins joins = leap_joins_find(&chain->state->trajectory);
    const int n_sums = leap_joins_count(joins) * LEAP_JOIN_SUMS;
    double totals[LEAP_DEPTH_LIMIT * LEAP_JOIN_SUMS + 1];
    leap_termination_sum(chain, leap_point_at_end(chain, true, step, result), joins, totals);
    leap_local_set_sum(chain, LEAP_SUM_END, totals[n_sums]);
    for (int k = 0; k < n_sums; k++)
        leap_local_set_sum(chain, LEAP_SUM_JOINS + k, totals[k]);
}

/* Adds the moving point to the spans. Returns how many of its joins pass before one turns back. */
LEAP_TEAM_WIDE int leap_termination_judge(const leap_chain *chain, leap_joins joins,
                                          const double *result)
{
    double totals[LEAP_DEPTH_LIMIT * LEAP_JOIN_SUMS];
    leap_termination_sum(chain, leap_point_at_end(chain, false, 0.0, result), joins, totals);
    int k = 0;
    while (k < leap_joins_count(joins) * LEAP_JOIN_SUMS &&
           totals[k] + leap_chain_sum(chain, LEAP_SUM_JOINS + k) > 0.0)
        k++;
    return k / LEAP_JOIN_SUMS;
}

#endif
