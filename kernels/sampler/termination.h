/* The generalised no-U-turn criterion (Betancourt 2017, "A Conceptual Introduction to Hamiltonian
 * Monte Carlo", A.4.2), without recursion.
 *
 * A span is a run of consecutive points, of which only the summed, first and last momenta are kept.
 * Spans form a stack in the order of integration: the trajectory so far, then the complete subtrees
 * of the present doubling that still wait for their right-hand siblings. */
#ifndef LEAP_KERNELS_SAMPLER_TERMINATION_H
#define LEAP_KERNELS_SAMPLER_TERMINATION_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/team.h"

typedef struct {
    double *sum, *first, *last;
} leap_subtree;

LEAP_HD leap_subtree leap_termination_span(const leap_chain *chain, int index)
{
    const int64_t n = leap_count_shared(chain->settings);
    double *sum =
        chain->vectors + leap_chain_resting_length(chain->settings) + n * index * LEAP_SPAN_VECTORS;
    const leap_subtree span = {sum, sum + n, sum + 2 * n};
    return span;
}

/* Pushes the span that is the moving point alone. */
LEAP_TEAM_WIDE void leap_termination_push(const leap_chain *chain)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    const leap_subtree span = leap_termination_span(chain, chain->state->trajectory.n_spans++);
    LEAP_TEAM_FOR(n, {
        LEAP_AT_I(span.sum) = LEAP_AT_I(span.first) = LEAP_AT_I(span.last) = LEAP_AT_I(momentum);
    });
}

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

/* Joins the top two spans, each of this height, and says whether the result turns back. */
LEAP_TEAM_WIDE bool leap_termination_join(const leap_chain *chain, int height)
{
    const int64_t n = leap_count_shared(chain->settings);
    const int top = --chain->state->trajectory.n_spans;
    const leap_subtree left = leap_termination_span(chain, top - 1);
    const leap_subtree right = leap_termination_span(chain, top);
    leap_team_parts along[LEAP_JOIN_SUMS] = {{0}};
    LEAP_TEAM_FOR(n, {
        LEAP_TERMINATION_ADD(along, LEAP_AT_I(left.sum), LEAP_AT_I(left.first),
                             LEAP_AT_I(left.last), LEAP_AT_I(right.sum), LEAP_AT_I(right.first),
                             LEAP_AT_I(right.last));
        LEAP_AT_I(left.last) = LEAP_AT_I(right.last);
        LEAP_AT_I(left.sum) += LEAP_AT_I(right.sum);
    });
    bool goes_on = true;
    for (int k = 0; goes_on && k < LEAP_JOIN_SUMS; k++)
        goes_on = leap_team_total(&along[k]) +
                      leap_chain_sum(chain, LEAP_SUM_JOINS + height * LEAP_JOIN_SUMS + k) >
                  0.0;
    return !goes_on;
}

#endif
