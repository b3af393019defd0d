/* The services that move a row loop's rows to other shards, once, while the data are prepared.
 * kernels/model/abi.h describes them. Collective over the workspace's group. */
#ifndef LEAP_RUNTIME_MOVES_H
#define LEAP_RUNTIME_MOVES_H

#include "kernels/model/abi.h"

int64_t *leap_moves_route(leap_context *context, int16_t *destinations, int64_t total,
                          bool may_spill);
void *leap_moves_move(leap_context *context, const leap_array *moved, const int64_t *route,
                      const int16_t *destinations, void *block, bool is_last_use);

#endif
