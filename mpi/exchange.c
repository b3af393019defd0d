#include "mpi/exchange.h"

#include <string.h>

#include "mpi/native.h"

enum { EXCHANGE_TAG = 7 };

void leap_comm_exchange(leap_comm *comm, int to, const void *sent, size_t n_sent, int from,
                        void *received, size_t n_received)
{
    if (leap_comm_size(comm) == 1) { /* which may be without MPI */
        memcpy(received, sent, n_sent);
        return;
    }
    leap_comm_check(MPI_Sendrecv(sent, (int)n_sent, MPI_BYTE, n_sent ? to : MPI_PROC_NULL,
                                 EXCHANGE_TAG, received, (int)n_received, MPI_BYTE,
                                 n_received ? from : MPI_PROC_NULL, EXCHANGE_TAG,
                                 leap_comm_native(comm), MPI_STATUS_IGNORE));
}

/* MPI_Exscan passes along the ranks one by one in some libraries. */
int64_t leap_comm_sum_before(leap_comm *comm, int64_t value)
{
    const int rank = leap_comm_rank(comm), size = leap_comm_size(comm);
    int64_t sum = value;
    for (int64_t distance = 1; distance < size; distance *= 2) {
        int64_t earlier = 0;
        leap_comm_exchange(comm, (int)((rank + distance) % size), &sum,
                           rank + distance < size ? sizeof sum : 0, (int)(rank - distance),
                           &earlier, rank >= distance ? sizeof earlier : 0);
        sum += earlier;
    }
    return sum - value;
}
