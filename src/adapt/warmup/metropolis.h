/* The warm-up of the random walk, which learns its proposal from the draws alone (Haario, Saksman
 * and Tamminen 2001). Every parameter is shared. */
#ifndef LEAP_ADAPT_WARMUP_METROPOLIS_H
#define LEAP_ADAPT_WARMUP_METROPOLIS_H

#include "adapt/sync_point.h"

/* Local. Turns NUTS's settings, for at least one parameter, into a random walk's. */
void leap_metropolis_adjust(leap_sampler_settings *settings, int64_t n_chains,
                            bool ends_when_converged, bool has_step_size);

/* Unless it is given one, it aims for the best acceptance rate for a normal of that dimension. */
leap_adapter leap_metropolis_adapt;

#endif
