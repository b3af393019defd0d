/* The sync points of sequential Monte Carlo (kernels/sampler/particles.h). The chains form
 * populations, which share their temperatures, metric and step size, but never a particle.
 *
 * The temperature goes from 0 to 1 twice. The first pass is a pilot, from a wide reference. Its
 * path is long and, wherever a scale is unknown, leads through a funnel in which the particles fall
 * behind. The second starts afresh from a reference that spans all that the first found, mixed with
 * the modes that a search has found (adapt/smc/mixture.h). It alone gives the draws and the
 * evidence.
 */
#ifndef LEAP_ADAPT_SMC_SMC_H
#define LEAP_ADAPT_SMC_SMC_H

#include "adapt/sync_point.h"

/* The settings' n_warmup has room for this many stages. */
enum { LEAP_MAX_STAGES = 10000 };

/* Raises the temperature, resamples each population and begins the next stage. */
leap_adapter leap_smc_adapt;

#endif
