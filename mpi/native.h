/* The MPI communicator behind a leap_comm, for mpi/ itself and for the C library's caller. */
#ifndef LEAP_MPI_NATIVE_H
#define LEAP_MPI_NATIVE_H

#include <mpi.h>

#include "mpi/comm.h"

/* Collective. Gives a copy of the caller's communicator, so that neither its messages nor its error
 * handler are disturbed. A process joins one at a time. *out is NULL on failure. */
leap_status leap_comm_join(MPI_Comm given, leap_comm **out, leap_error *err);
/* Collective. Accepts NULL. */
void leap_comm_leave(leap_comm *world);

/* Local. The comm keeps ownership. */
MPI_Comm leap_comm_native(const leap_comm *comm);

/* Local. Aborts the job unless code, the result of an MPI call, is a success. */
void leap_comm_check(int code);

/* Local. The two halves of leap_comm_abort. */
void leap_comm_report(const char *message);
_Noreturn void leap_comm_end_job(void);

#endif
