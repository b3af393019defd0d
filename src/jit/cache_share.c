#include "jit/cache_share.h"

#include <stdlib.h>

/* Collective, and agreed. */
static leap_status find_and_send(leap_comm *alike, leap_cache_finder *find, void *context,
                                 leap_cache_entry *entry, leap_error *err)
{
    const bool is_first = leap_comm_rank(alike) == 0;
    leap_status st = is_first ? find(context, entry, err) : LEAP_OK;
    leap_comm_wait_idly(alike);
    size_t head[] = {entry->bytes ? entry->n_bytes : 0, entry->was_cached};
    leap_comm_broadcast(alike, head, sizeof head, 0);
    if (!is_first && head[0] > 0) {
        *entry = (leap_cache_entry){
            .bytes = calloc(head[0] + 1, 1), .n_bytes = head[0], .was_cached = head[1]};
        st = entry->bytes ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    }
    st = leap_comm_agree(alike, st, err);
    if (st == LEAP_OK)
        leap_comm_broadcast(alike, entry->bytes, head[0], 0);
    return st;
}

leap_status leap_cache_share(leap_comm *ranks, uint64_t digest, leap_cache_finder *find,
                             void *context, leap_cache_entry *entry, leap_error *err)
{
    *entry = (leap_cache_entry){0};
    leap_comm *part = leap_comm_split_unlike(ranks, digest);
    const leap_status st = find_and_send(part ? part : ranks, find, context, entry, err);
    leap_comm_destroy(part);
    return st;
}
