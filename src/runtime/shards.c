#include "runtime/shards.h"

#include <math.h>
#include <string.h>

leap_share leap_shards_own_block(const leap_context *context, int64_t total)
{
    return leap_share_of(total, context->n_shards, context->shard);
}

int leap_shards_find_owner(const leap_context *context, int64_t total, int64_t row)
{
    const int64_t least = total / context->n_shards, n_larger = total % context->n_shards;
    return (int)(row < n_larger * (least + 1) ? row / (least + 1) : (row - n_larger) / least);
}

/* Chooses the failure that comes first in the program. The shards run the same statements, and the
 * lower ones take the earlier rows of a divided loop.
 */
static leap_status agree(const leap_workspace *w, leap_status st, leap_error *err)
{
    return leap_comm_agree_on_first(w->group, st, &w->context.n_divided_loops, 1, err);
}

bool leap_shards_agree(leap_workspace *w)
{
    if (w->context.n_shards > 1) {
        w->status = agree(w, w->status, &w->err);
        w->has_agreed_on_failure = w->status != LEAP_OK;
    }
    return w->status == LEAP_OK;
}

leap_status leap_shards_finish(leap_workspace *w, leap_status st, leap_error *err)
{
    if (w->context.n_shards == 1 || w->has_agreed_on_failure)
        return st;
    return agree(w, st, err);
}

bool leap_shards_deliver(leap_workspace *w, const leap_requests *sent, leap_requests *received)
{
    *received = (leap_requests){0};
    if (!leap_shards_agree(w))
        return false;
    *received = leap_comm_deliver(w->group, sent);
    if (received->has_failed)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    return leap_shards_agree(w);
}

/* Reals compare as these ints do. NaN loses to every number, as in fmin and fmax. */
static void combine_extremes(leap_comm *group, leap_reduction how, bool is_int, void *values,
                             int64_t count)
{
    const int64_t loser = how == LEAP_REDUCTION_MIN ? INT64_MAX : INT64_MIN;
    int64_t keys[LEAP_MAX_BATCH_WIDTH];
    memcpy(keys, values, (size_t)count * sizeof *keys);
    for (int64_t i = 0; i < count && !is_int; i++)
        keys[i] = isnan(((double *)values)[i]) ? loser
                  : keys[i] < 0                ? keys[i] ^ INT64_MAX
                                               : keys[i];
    (how == LEAP_REDUCTION_MIN ? leap_comm_min_int64 : leap_comm_max_int64)(group, keys,
                                                                            (size_t)count);
    for (int64_t i = 0; i < count && !is_int; i++)
        keys[i] = keys[i] == loser ? INT64_MAX : keys[i] < 0 ? keys[i] ^ INT64_MAX : keys[i];
    memcpy(values, keys, (size_t)count * sizeof *keys);
}

void leap_shards_combine(leap_comm *group, leap_reduction how, bool is_int, void *values,
                         int64_t count)
{
    if (how != LEAP_REDUCTION_SUM)
        combine_extremes(group, how, is_int, values, count);
    else if (is_int)
        leap_comm_sum_int64(group, values, (size_t)count);
    else
        leap_comm_sum(group, values, (size_t)count);
}

bool leap_shards_reduce(leap_context *context, leap_reduction how, bool is_int, void *values,
                        int64_t count)
{
    leap_workspace *w = context->workspace;
    if (leap_shards_agree(w) && context->n_shards > 1)
        leap_shards_combine(w->group, how, is_int, values, count);
    return w->status == LEAP_OK;
}
