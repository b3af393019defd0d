/* Converts gradients and a chain's records between coordinates. With local parameters the functions
 * are collective over the shards, and every gradient by the shared ones is whole. */
#ifndef LEAP_REPARAM_CONVERT_H
#define LEAP_REPARAM_CONVERT_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/transform/map.h"
#include "mpi/comm.h"
#include "reparam/words.h"

/* As leap_transform_convert_gradient, but returns the log Jacobian of all the local effects. */
double leap_convert_gradient(const leap_transform *transform, leap_comm *shards,
                             leap_transform_way way, const double *coordinates,
                             const double *position, double *gradient);

/* Local. The chain's own transform. */
leap_stored_transform leap_convert_own(const leap_chain *chain);

/* Local. Another transform, which works in a waiting chain's scratch. */
leap_transform leap_convert_view(const leap_chain *chain, leap_stored_transform stored);

/* In place, from a waiting chain's own transform to another. `point` is a position, and then the
 * gradient there. Returns what must be added to the log density. It works in the chain's scratch.
 */
double leap_convert_point(const leap_chain *chain, leap_comm *shards, leap_stored_transform to,
                          double *point);

/* The same for the record of the chain's history with this number, into a copy. */
void leap_convert_record(const leap_chain *chain, leap_comm *shards, leap_stored_transform to,
                         int64_t number, double *record);

/* Gives waiting chains a transform, for which they have room, and converts their draws and
 * histories. */
void leap_convert_chains(const leap_chain *chains, int64_t n_chains, leap_comm *shards,
                         leap_stored_transform to);

#endif
