#include "mpi/transfer.h"

#include <assert.h>
#include <string.h>

#include "mpi/native.h"

enum { TRANSFER_TAG = 23 };

static_assert(sizeof(MPI_Request) <= sizeof(void *), "a request must fit in a transfer");

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it loses a request that is stored */
static void start(leap_comm *comm, leap_transfer *t)
{
    const bool is_words = t->n_bytes % sizeof(int64_t) == 0;
    const int count = (int)(is_words ? t->n_bytes / sizeof(int64_t) : t->n_bytes);
    MPI_Datatype type = is_words ? MPI_INT64_T : MPI_BYTE;
    MPI_Comm native = leap_comm_native(comm);
    MPI_Request request = MPI_REQUEST_NULL;
    if (count > 0 && t->is_outward)
        leap_comm_check(MPI_Isend(t->bytes, count, type, t->peer, TRANSFER_TAG, native, &request));
    else if (count > 0)
        leap_comm_check(MPI_Irecv(t->bytes, count, type, t->peer, TRANSFER_TAG, native, &request));
    memcpy(&t->request, &request, sizeof(MPI_Request));
}

void leap_comm_transfer(leap_comm *comm, leap_transfer *transfers, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        start(comm, &transfers[i]);
    for (int64_t i = 0; i < count; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        memcpy(&request, &transfers[i].request, sizeof(MPI_Request));
        leap_comm_check(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
