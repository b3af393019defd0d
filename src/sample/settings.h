/* The sampler's settings, from the options. They never depend on the layout or the device. Local.
 */
#ifndef LEAP_SAMPLE_SETTINGS_H
#define LEAP_SAMPLE_SETTINGS_H

#include "job/options.h"
#include "kernels/sampler/chain.h"

/* All zero but n_parameters, for the options of a command that does not sample. */
leap_sampler_settings leap_settings_choose(const leap_run_options *options, int64_t n_parameters,
                                           uint64_t seed);
/* Refuses a metric that would be too large. */
leap_status leap_settings_check(const leap_run_options *options, int64_t n_parameters,
                                leap_error *err);
/* As --metric spells it. */
const char *leap_settings_name_metric(int metric);

#endif
