/* The meetings of each algorithm's warm-up (docs/sampling.md). Local. */
#ifndef LEAP_ADAPT_CHEES_H
#define LEAP_ADAPT_CHEES_H

#include "adapt/windowed.h"

/* As leap_warmup_on_sync, for the algorithm of the chains' settings, in an arena of its own. */
leap_status leap_algorithm_on_sync(const leap_warmup_options *options, const leap_chain *chains,
                                   int64_t n_chains, leap_error *err);

#endif
