/* What a trajectory that doubles remembers of its points, without recursion.
 *
 * A span is a run of consecutive points. Span 0 is the trajectory before the present doubling, and
 * span 1 + h is the latest complete subtree of height h. That place is always free when such a
 * subtree is completed. A leaf's number says which joins it would complete, so one pass finds the
 * sums for them all, before the first is judged. */
#ifndef LEAP_KERNELS_SAMPLER_SPANS_H
#define LEAP_KERNELS_SAMPLER_SPANS_H

#include "kernels/sampler/chain.h"

/* A span's summed, first and last momenta. They only decide when to stop, so floats are enough.
 *
 * A single point keeps only its sum. Span 0 has LEAP_VECTOR_FAR_MOMENTUM in place of its first. The
 * highest subtree joins span 0 at once, so there is room only for its sum. */
typedef struct {
    float *sum, *first, *last;
} leap_span_momenta;

/* Its values from this one on. */
LEAP_HD leap_span_momenta leap_span_at(const leap_chain *chain, int64_t index, int64_t from)
{
    const int64_t stride = 2 * leap_chain_span_vector_length(chain->settings);
    float *vectors = (float *)(chain->vectors + leap_chain_spans_offset(chain->settings)) + from;
    float *sum = vectors + stride * (index < 2 ? 2 * index : LEAP_SPAN_VECTORS * (index - 1));
    const bool has_ends = index > 1 && index < chain->settings->max_depth;
    float *first = has_ends ? sum + stride : sum;
    const leap_span_momenta span = {sum, first, has_ends || index == 0 ? first + stride : first};
    return span;
}

/* Whether a chain in a trajectory that doubles will read this span before it next writes it. */
LEAP_HD bool leap_span_is_live(const leap_trajectory *trajectory, int index)
{
    return index == 0 || (trajectory->n_leaves >> (index - 1) & 1) != 0;
}

/* The joins that the next leaf would complete. */
typedef struct {
    int height;       /* of the subtree that it completes, by as many joins */
    bool is_doubling; /* that subtree then joins the trajectory */
} leap_joins;

LEAP_HD leap_joins leap_joins_find(const leap_trajectory *trajectory)
{
    leap_joins joins = {0, false};
    while (leap_span_is_live(trajectory, 1 + joins.height))
        joins.height++;
    joins.is_doubling = joins.height == trajectory->depth;
    return joins;
}

LEAP_HD int leap_joins_count(leap_joins joins)
{
    return joins.height + (int)joins.is_doubling;
}

#endif
