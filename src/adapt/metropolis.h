/* The meetings of the random walk, which learn its proposal from the draws alone (Haario, Saksman
 * and Tamminen 2001). Local. */
#ifndef LEAP_ADAPT_METROPOLIS_H
#define LEAP_ADAPT_METROPOLIS_H

#include "adapt/windowed.h"

/* Turns NUTS's settings into a walk's. */
void leap_metropolis_adjust(leap_sampler_settings *settings, int64_t n_chains,
                            bool ends_when_converged, bool has_step_size);

/* As leap_warmup_on_sync. A target_accept of 0 asks for the best one for a normal of that many
 * parameters. */
void leap_metropolis_on_sync(leap_arena *arena, const leap_warmup_options *options,
                             const leap_chain *chains, int64_t n_chains);

#endif
