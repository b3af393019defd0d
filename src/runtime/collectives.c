#include "runtime/collectives.h"

#include "kernels/model/scan.h"
#include "mpi/exchange.h"
#include "runtime/borders.h"
#include "runtime/shards.h"

/* Sums up to a scalar for each chain of a batch, and the marks. False if there are any. */
static bool sum_with_marks(leap_workspace *w, double *sums, int64_t count)
{
    double message[1 + LEAP_MAX_BATCH_WIDTH] = {w->is_abandoned};
    for (int64_t i = 0; i < count; i++)
        message[1 + i] = sums[i];
    leap_comm_sum(w->group, message, LEAP_COUNT(message));
    for (int64_t i = 0; i < count; i++)
        sums[i] = message[1 + i];
    w->is_abandoned = message[0] > 0;
    w->n_collectives = w->is_abandoned ? INT64_MAX : w->n_collectives + 1;
    return !w->is_abandoned;
}

bool leap_collectives_combine(leap_context *context, leap_reduction how, bool is_int, void *values,
                              int64_t count)
{
    leap_workspace *w = context->workspace;
    if (context->n_shards == 1)
        return true;
    if (how == LEAP_REDUCTION_SUM && !is_int && count <= LEAP_MAX_BATCH_WIDTH)
        return sum_with_marks(w, values, count);
    if (!sum_with_marks(w, NULL, 0))
        return false;
    leap_shards_combine(w->group, how, is_int, values, count);
    return true;
}

/* Makes `later` the link through both. */
static void join(const leap_link *earlier, leap_link *later)
{
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++) {
        later->term[c] += leap_scan_scale(later->factor[c], earlier->term[c]);
        later->factor[c] = leap_scan_scale(later->factor[c], earlier->factor[c]);
    }
}

/* In each round a shard doubles the run of shards before it that it has heard of. */
bool leap_collectives_carry(leap_context *context, bool is_backward, leap_link *link)
{
    leap_workspace *w = context->workspace;
    const int n_shards = (int)context->n_shards, shard = (int)context->shard;
    const int place = is_backward ? n_shards - 1 - shard : shard, sign = is_backward ? -1 : 1;
    struct {
        leap_link link;
        int64_t is_marked;
    } through = {*link, w->is_abandoned}, heard;
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++) {
        link->factor[c] = 1;
        link->term[c] = 0;
    }
    for (int d = 1; d < n_shards; d *= 2) {
        leap_comm_exchange(w->group, shard + sign * d, &through,
                           place + d < n_shards ? sizeof through : 0, shard - sign * d, &heard,
                           place >= d ? sizeof heard : 0);
        if (place >= d) {
            join(&heard.link, &through.link);
            join(&heard.link, link);
            through.is_marked |= heard.is_marked;
        }
    }
    w->n_collectives++;
    w->is_abandoned = through.is_marked;
    return !w->is_abandoned;
}

void leap_collectives_leave(leap_workspace *w, int64_t n_due)
{
    while (w->context.n_shards > 1 && w->n_collectives < n_due) {
        const leap_collective *next = &w->collectives[w->n_collectives];
        w->is_abandoned = true;
        if (next->kind == LEAP_COLLECTIVE_COMBINE)
            sum_with_marks(w, NULL, 0);
        else if (next->kind == LEAP_COLLECTIVE_CARRY)
            leap_collectives_carry(&w->context, next->is_backward, &(leap_link){0});
        else
            leap_borders_skip(w, *(int64_t *const *)(w->prepared + next->plan_offset), next->how);
    }
}
