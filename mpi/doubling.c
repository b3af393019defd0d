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

int64_t leap_comm_max_before(leap_comm *comm, int64_t value)
{
    int64_t greatest = shift(comm, -1, value, INT64_MIN);
    for (int64_t distance = 1; distance < leap_comm_size(comm); distance *= 2)
        greatest = leap_max(greatest, shift(comm, -distance, greatest, INT64_MIN));
    return greatest;
}

void leap_comm_look_ahead(leap_comm *comm, int64_t value, int64_t absent,
                          int64_t ahead[LEAP_DOUBLINGS])
{
    for (int s = 0; s < LEAP_DOUBLINGS; s++)
        ahead[s] = shift(comm, (int64_t)1 << s, value, absent);
}
