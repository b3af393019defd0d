/* The warm-up of HMC. The chains find the typical set and their metric as NUTS. In a last stage
 * they tune the step size, and the trajectory length by ChEES (kernels/sampler/chees.h).
 * Collective. */
#ifndef LEAP_ADAPT_WARMUP_CHEES_H
#define LEAP_ADAPT_WARMUP_CHEES_H

#include "adapt/sync_point.h"

leap_adapter leap_chees_adapt;

#endif
