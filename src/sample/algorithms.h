/* What --algorithm decides about the other options. Local. */
#ifndef LEAP_SAMPLE_ALGORITHMS_H
#define LEAP_SAMPLE_ALGORITHMS_H

#include "job/options.h"

/* As --algorithm spells it. */
const char *leap_algorithm_name(const leap_run_options *options);

/* Fills in the defaults that depend on the algorithm, and refuses values that do not suit it. No
 * superchains are then 0. */
leap_status leap_algorithm_settle(leap_run_options *options, leap_error *err);

#endif
