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
    const int64_t n = chain->settings->n_parameters;
    double *sum =
        chain->vectors + leap_chain_resting_length(chain->settings) + n * index * LEAP_SPAN_VECTORS;
    const leap_subtree span = {sum, sum + n, sum + 2 * n};
    return span;
}

/* Pushes the span that is the moving point alone. */
LEAP_TEAM_WIDE void leap_termination_push(const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    const double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    const leap_subtree span = leap_termination_span(chain, chain->state->trajectory.n_spans++);
    LEAP_TEAM_FOR(n, {
        LEAP_AT_I(span.sum) = LEAP_AT_I(span.first) = LEAP_AT_I(span.last) = LEAP_AT_I(momentum);
    });
}

/* Joins the top two spans, and says whether the result turns back. Besides the whole, it tests each
 * half extended by the nearest point of the other: those catch the turns that the whole hides when
 * it covers about a full period. */
LEAP_TEAM_WIDE bool leap_termination_join(const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    const int top = --chain->state->trajectory.n_spans;
    const leap_subtree left = leap_termination_span(chain, top - 1);
    const leap_subtree right = leap_termination_span(chain, top);
    leap_team_parts along[6] = {{0}};
    LEAP_TEAM_FOR(n, {
        const leap_some whole = LEAP_AT_I(left.sum) + LEAP_AT_I(right.sum);
        const leap_some left_extended = LEAP_AT_I(left.sum) + LEAP_AT_I(right.first);
        const leap_some right_extended = LEAP_AT_I(right.sum) + LEAP_AT_I(left.last);
        LEAP_PART(along[0]) += whole * LEAP_AT_I(left.first);
        LEAP_PART(along[1]) += whole * LEAP_AT_I(right.last);
        LEAP_PART(along[2]) += left_extended * LEAP_AT_I(left.first);
        LEAP_PART(along[3]) += left_extended * LEAP_AT_I(right.first);
        LEAP_PART(along[4]) += right_extended * LEAP_AT_I(left.last);
        LEAP_PART(along[5]) += right_extended * LEAP_AT_I(right.last);
        LEAP_AT_I(left.last) = LEAP_AT_I(right.last);
        LEAP_AT_I(left.sum) = whole;
    });
    return !(leap_team_total(&along[0]) > 0.0 && leap_team_total(&along[1]) > 0.0 &&
             leap_team_total(&along[2]) > 0.0 && leap_team_total(&along[3]) > 0.0 &&
             leap_team_total(&along[4]) > 0.0 && leap_team_total(&along[5]) > 0.0);
}

#endif
