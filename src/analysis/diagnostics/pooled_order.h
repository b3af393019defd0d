/* Order statistics and ranks of draws that several ranks hold, none of which learns them all. The
 * messages have a fixed size, whatever the number of draws. Collective, but for the first two. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_POOLED_ORDER_H
#define LEAP_ANALYSIS_DIAGNOSTICS_POOLED_ORDER_H

#include <string.h>

#include "analysis/diagnostics/division.h"

typedef struct {
    double value;
    size_t place; /* the caller's */
} leap_placed;

/* An integer that orders as the value does. */
static inline uint64_t leap_order_key(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

/* This rank's draws of some scalars, each in ascending order. */
typedef struct {
    leap_placed *const *scalars; /* [count] */
    size_t count;
    size_t n_draws; /* of each chain */
} leap_sorted_draws;

enum { LEAP_POOLED_WANTED = 6 };

/* Working memory for up to `capacity` scalars at once. */
typedef struct leap_pooled_order leap_pooled_order;

/* Returns NULL when memory is exhausted. */
leap_pooled_order *leap_pooled_order_create(const leap_division *division, size_t capacity);
void leap_pooled_order_destroy(leap_pooled_order *order);

/* Fills values[count][LEAP_POOLED_WANTED] with the draws that sorting all of a scalar's would put
 * at those positions, from 0. */
void leap_pooled_order_select(leap_pooled_order *order, const leap_sorted_draws *draws,
                              const size_t positions[LEAP_POOLED_WANTED], double *values);

/* Of the rank, from 1, among n draws. It must rise with the rank. */
typedef double leap_rank_score(double rank, double n);

/* Fills scores[count][this rank's draws] by their places. The ranks are exact at the *knots*, which
 * are the extremes and a sample of the draws. Between those the scores are interpolated. */
void leap_pooled_order_score(leap_pooled_order *order, const leap_sorted_draws *draws,
                             leap_rank_score *score, double *scores);

#endif
