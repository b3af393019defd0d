/* The services by which shards exchange, in each pass or draw, the rows of an array that one
 * reaches and another owns. kernels/model/abi.h describes them. An exchange involves only the
 * shards that have a border in common. */
#ifndef LEAP_RUNTIME_BORDERS_H
#define LEAP_RUNTIME_BORDERS_H

#include "runtime/workspace.h"

/* Local. */
void leap_borders_reach(leap_context *context, int64_t total, int64_t row);
int64_t leap_borders_locate(const int64_t *words, int64_t row);

/* Collective over the workspace's group. */
int64_t *leap_borders_plan(leap_context *context, int64_t total, int64_t row_words, bool is_packed);
bool leap_borders_exchange(leap_context *context, const int64_t *words, leap_exchange how,
                           const leap_bordered *array);
/* Takes part in an exchange without an array, which makes the shards that it sends to abandon the
 * pass. */
void leap_borders_skip(leap_workspace *w, const int64_t *words, leap_exchange how);

#endif
