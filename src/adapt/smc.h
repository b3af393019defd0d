/* The meetings of sequential Monte Carlo (kernels/sampler/particles.h). The chains form
 * populations, which share their temperatures, metric and step size, but never a particle.
 *
 * The temperature goes from 0 to 1 twice. The first pass scouts, from a wide reference. Its path is
 * long and, wherever a scale is unknown, leads through a funnel in which the particles fall behind.
 * The second starts afresh from a reference that spans all that the first found, mixed with the
 * modes that a search has found (adapt/smc_mixture.h). It alone gives the draws and the evidence.
 */
#ifndef LEAP_ADAPT_SMC_H
#define LEAP_ADAPT_SMC_H

#include "adapt/metric.h"

/* The settings' n_warmup has room for so many. */
enum { LEAP_MAX_STAGES = 10000 };

typedef struct {
    leap_metric_form form;
    double target_accept;
    double spread;         /* the standard deviation of the first reference */
    int64_t n_populations; /* chain c belongs to number c % n_populations */
} leap_smc_options;

/* Local. Raises the temperature, resamples each population and begins the next stage. */
leap_status leap_smc_on_sync(const leap_smc_options *options, const leap_chain *chains,
                             int64_t n_chains, leap_error *err);

#endif
