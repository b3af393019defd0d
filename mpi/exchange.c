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
