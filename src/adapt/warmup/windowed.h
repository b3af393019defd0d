/* The warm-up of NUTS (docs/sampling.md). At each sync point the chains form clusters, and each
 * cluster fits its metric and pools its step sizes. Other algorithms with gradients begin with it
 * too, since NUTS needs no trajectory length and does not stick where a fixed one would. Local,
 * but for the adapter. */
#ifndef LEAP_ADAPT_WARMUP_WINDOWED_H
#define LEAP_ADAPT_WARMUP_WINDOWED_H

#include "adapt/sync_point.h"

/* A warm-up of fewer iterations adapts only the step size. */
enum { LEAP_MIN_FITTING_WARMUP = 16 };

leap_adapter leap_windowed_adapt;

/* Whether that adapter has just ended its warm-up. */
static inline bool leap_windowed_has_ended(const leap_sync_point *sync)
{
    return sync->chains[0].state->adaptation.next_sync == INT64_MAX;
}

/* Once it has, switches the chains to another kind of trajectory, and gives each its centre. */
void leap_windowed_hand_over(const leap_sync_point *sync, leap_trajectory_kind kind,
                             double trajectory_length);

/* Whether the chain's log density was still rising when its warm-up ended. False if warm-up was
 * too short to tell. */
bool leap_windowed_ended_early(const leap_chain *chain);

#endif
