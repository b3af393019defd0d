/* Ints as linear forms, in which indices and counts can be compared however they were computed. */
#ifndef LEAP_COMPILER_ANALYSIS_LINEAR_H
#define LEAP_COMPILER_ANALYSIS_LINEAR_H

#include "compiler/ir/ir.h"

/* factor * node, where the node is no sum and no constant. A list is in the order of the nodes'
 * ids, has no factor of 0, and is never changed. */
typedef struct leap_linear_term {
    leap_node *node;
    int64_t factor;
    const struct leap_linear_term *next;
} leap_linear_term;

/* The sum of the terms and the offset. All zeros is 0. */
typedef struct {
    const leap_linear_term *terms;
    int64_t offset;
} leap_linear;

leap_linear leap_linear_of(leap_arena *arena, leap_node *value);
/* The same for a count or a size, where max(x, 0) means no more than x does. */
leap_linear leap_linear_count(leap_arena *arena, leap_node *count);
leap_linear leap_linear_plus(leap_linear x, int64_t offset);
/* x, with a value in place of the node. */
leap_linear leap_linear_substitute(leap_arena *arena, leap_linear x, leap_node *node,
                                   leap_linear value);
/* Adds the nodes that compute x. */
leap_node *leap_linear_build(leap_builder *b, leap_linear x);

/* 0 if x has no term in the node. */
int64_t leap_linear_factor(leap_linear x, const leap_node *node);
/* Whether x and y differ by a constant. */
bool leap_linear_same_terms(leap_linear x, leap_linear y);
/* Whether x <= y follows from their forms and the ranges of their terms. */
bool leap_linear_at_most(leap_linear x, leap_linear y);
/* Whether x has a term that is computed inside the region. A loop's own index does not count. */
bool leap_linear_is_inside(leap_linear x, const leap_node *region);

#endif
