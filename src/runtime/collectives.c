#include "runtime/collectives.h"

#include "kernels/model/scan.h"
#include "mpi/exchange.h"
#include "runtime/shards.h"

/* A roll call has room for the sum of one scalar for each chain of a batch. */
static bool call_roll(leap_workspace *w, bool is_present, double *sums, int64_t count)
{
    double message[1 + LEAP_MAX_BATCH_WIDTH] = {!is_present};
    for (int64_t i = 0; i < count; i++)
        message[1 + i] = sums[i];
    leap_comm_sum(w->group, message, LEAP_COUNT(message));
    for (int64_t i = 0; i < count; i++)
        sums[i] = message[1 + i];
    w->n_collectives++;
    w->is_abandoned = message[0] > 0;
    return !w->is_abandoned;
}

bool leap_collectives_call_roll(leap_workspace *w)
{
    return call_roll(w, w->status == LEAP_OK, NULL, 0);
}

void leap_collectives_leave(leap_workspace *w, int64_t n_due)
{
    if (w->context.n_shards > 1 && !w->is_abandoned && w->n_collectives < n_due)
        call_roll(w, false, NULL, 0);
}

bool leap_collectives_combine(leap_context *context, leap_reduction how, bool is_int, void *values,
                              int64_t count)
{
    leap_workspace *w = context->workspace;
    if (context->n_shards == 1)
        return true;
    if (how == LEAP_REDUCTION_SUM && !is_int && count <= LEAP_MAX_BATCH_WIDTH)
        return call_roll(w, true, values, count);
    if (!leap_collectives_call_roll(w))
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
    if (!leap_collectives_call_roll(w))
        return false;
    const int n_shards = (int)context->n_shards, shard = (int)context->shard;
    const int place = is_backward ? n_shards - 1 - shard : shard, sign = is_backward ? -1 : 1;
    leap_link through = *link, heard;
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++) {
        link->factor[c] = 1;
        link->term[c] = 0;
    }
    for (int d = 1; d < n_shards; d *= 2) {
        leap_comm_exchange(w->group, shard + sign * d, &through,
                           place + d < n_shards ? sizeof through : 0, shard - sign * d, &heard,
                           place >= d ? sizeof heard : 0);
        if (place >= d) {
            join(&heard, &through);
            join(&heard, link);
        }
    }
    return true;
}
