/* The services by which shards exchange, in each pass, the rows of a density's array that one
 * reaches and another owns. kernels/model/abi.h describes them. Collective over the workspace's
 * group, though only the shards that have a border in common send each other rows. */
#ifndef LEAP_RUNTIME_BORDERS_H
#define LEAP_RUNTIME_BORDERS_H

#include "kernels/model/abi.h"

int64_t *leap_borders_plan(leap_context *context, const int8_t *is_reached, int64_t n_rows,
                           int64_t n_below, int64_t total);
bool leap_borders_exchange(leap_context *context, const int64_t *plan, leap_exchange how,
                           const leap_bordered *array);

#endif
