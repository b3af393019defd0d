/* The sampler's settings, from the options. They never depend on the layout or the device. Local.
 */
#ifndef LEAP_SAMPLE_SETTINGS_H
#define LEAP_SAMPLE_SETTINGS_H

#include "kernels/sampler/chain.h"
#include "sample/options.h"

leap_sampler_settings leap_settings_choose(const leap_sampler_options *options, int64_t n_chains,
                                           int64_t n_parameters, uint64_t seed);
/* Refuses a metric that would be too large. */
leap_status leap_settings_check(const leap_sampler_options *options, int64_t n_parameters,
                                leap_error *err);
/* As --metric spells it. */
const char *leap_settings_name_metric(leap_metric_form metric);

#endif
