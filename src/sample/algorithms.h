/* What --algorithm decides about the other options. Local. */
#ifndef LEAP_SAMPLE_ALGORITHMS_H
#define LEAP_SAMPLE_ALGORITHMS_H

#include "record/identity.h"
#include "sample/options.h"

/* As --algorithm spells it. */
const char *leap_algorithm_name(const leap_sampler_options *options);

/* Fills in the defaults that depend on the algorithm, and refuses values that do not suit it. No
 * superchains are then 0. */
leap_status leap_algorithm_settle(leap_sampler_options *options, int64_t n_chains, leap_error *err);

/* Adds the settled options that make a run the same run. */
void leap_algorithm_identify(const leap_sampler_options *options, int64_t n_chains,
                             leap_identity *identity);

#endif
