/* Converts a chain's records, each a log density, a position and its gradient, from the chain's own
 * transform to another. Local. */
#ifndef LEAP_REPARAM_CONVERT_H
#define LEAP_REPARAM_CONVERT_H

#include "kernels/sampler/chain.h"

/* The values that `spare` must have room for below. */
int64_t leap_convert_count_spare(int64_t n_parameters);

/* `from` and `to` may be the same. */
void leap_convert_record(const leap_chain *chain, const double *words, const double *from,
                         double *to, double *spare);

/* Gives waiting chains these words, for which they have room, and converts their draws and
 * histories. */
void leap_convert_chains(const leap_chain *chains, int64_t n_chains, const double *words,
                         double *spare);

#endif
