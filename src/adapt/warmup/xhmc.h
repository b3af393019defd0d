/* The warm-up of XHMC, which is that of NUTS. Its own termination applies only afterwards.
 * Collective.
 */
#ifndef LEAP_ADAPT_WARMUP_XHMC_H
#define LEAP_ADAPT_WARMUP_XHMC_H

#include "adapt/sync_point.h"

leap_adapter leap_xhmc_adapt;

#endif
