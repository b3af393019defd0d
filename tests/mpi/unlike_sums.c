/* Preloaded into one rank, gives it slightly other sums than the rest, as a faulty network might.
 */
#include <mpi.h>

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    const int result = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    if (datatype == MPI_DOUBLE && op == MPI_SUM && count > 1)
        *(double *)recvbuf *= 1 + 1e-9;
    return result;
}
