/* A static trajectory (static_hmc.h) for a posterior that the metric makes nearly a standard
 * normal. There a quarter of a period ends at a point that is independent of the start, and so is
 * its square. NUTS takes two to four times the steps, since it must see the trajectory turn back.
 */
#ifndef LEAP_KERNELS_SAMPLER_QUARTER_TURN_H
#define LEAP_KERNELS_SAMPLER_QUARTER_TURN_H

#include "kernels/sampler/chain.h"

/* A little more than a quarter, which favours the slower directions and offsets rejections. */
#define LEAP_QUARTER_TURN 1.75
/* The range of the lengths, over their mean. With a single length, a direction that the metric
 * leaves narrow could take half a period each time, and never change its distance from the centre.
 */
#define LEAP_TURN_JITTER 0.4
/* One iteration in this many takes steps of half the size, so that a chain leaves a stiff tail. */
enum { LEAP_CAREFUL_EVERY = 16 };

/* share is uniform over the iterations, so their mean steps are as many as the step size says. */
LEAP_HD double leap_quarter_turn_count_steps(const leap_chain_state *state, double share)
{
    const double count = floor(fmax(LEAP_QUARTER_TURN / state->step_size, 1.0) + share);
    return state->iteration % LEAP_CAREFUL_EVERY == 0 ? 2.0 * count : count;
}

/* The iterations that take more steps are also the longer ones. */
LEAP_HD double leap_quarter_turn_length(double share)
{
    return LEAP_QUARTER_TURN * (1.0 + LEAP_TURN_JITTER * (share - 0.5));
}

#endif
