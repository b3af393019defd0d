#include "mpi/doubling.h"

#include <stdbool.h>

#include "base/minmax.h"
#include "mpi/exchange.h"

/* The value of the rank that is `distance` higher, which may be negative. */
static int64_t shift(leap_comm *comm, int64_t distance, int64_t value, int64_t absent)
{
    const int64_t size = leap_comm_size(comm);
    const int64_t to = leap_comm_rank(comm) - distance, from = leap_comm_rank(comm) + distance;
    const bool sends = to >= 0 && to < size, receives = from >= 0 && from < size;
    if (sends || receives)
        leap_comm_exchange(comm, (int)to, &value, sends ? sizeof value : 0, (int)from, &absent,
                           receives ? sizeof absent : 0);
    return absent;
}

static int64_t find_greatest(leap_comm *comm, int64_t direction, int64_t value)
{
    int64_t greatest = shift(comm, direction, value, INT64_MIN);
    for (int64_t distance = 1; distance < leap_comm_size(comm); distance *= 2)
        greatest = leap_max(greatest, shift(comm, direction * distance, greatest, INT64_MIN));
    return greatest;
}

int64_t leap_comm_max_before(leap_comm *comm, int64_t value)
{
    return find_greatest(comm, -1, value);
}

int64_t leap_comm_max_after(leap_comm *comm, int64_t value)
{
    return find_greatest(comm, 1, value);
}

void leap_comm_combine(leap_comm *comm, leap_items items, leap_combiner *combine)
{
    const int64_t rank = leap_comm_rank(comm), size = leap_comm_size(comm);
    const size_t n_bytes = items.count * items.item_bytes;
    int64_t distance = 1;
    for (; !(rank & distance) && rank + distance < size; distance *= 2) {
        leap_comm_receive(comm, items.spare, n_bytes, (int)(rank + distance));
        for (size_t at = 0; at < n_bytes; at += items.item_bytes)
            combine((char *)items.list + at, (char *)items.spare + at, items.item_bytes);
    }
    if (rank > 0)
        leap_comm_send(comm, items.list, n_bytes, (int)(rank & (rank - 1)));
}
