/* Ends the job when a rank has frozen, died or been cut off. A thread of each rank sends beats to
 * the next, whatever the rank is doing, so slow work is never taken for silence. */
#ifndef LEAP_MPI_HEARTBEAT_H
#define LEAP_MPI_HEARTBEAT_H

#include <stdatomic.h>
#include <stdlib.h>

#include "base/status.h"
#include "mpi/comm.h"

typedef struct leap_heartbeat leap_heartbeat;

#define LEAP_HEARTBEAT_SETTING "LEAPSHARD_RANK_TIMEOUT"
enum { LEAP_HEARTBEAT_USUAL_S = 60, LEAP_HEARTBEAT_MIN_S = 2 };

/* Local. Negative if the setting is not valid. With 0 there is no heartbeat, and MPI need not serve
 * two threads. */
static inline double leap_heartbeat_timeout_s(void)
{
    const char *text = getenv(LEAP_HEARTBEAT_SETTING);
    char *end = "";
    const double timeout_s = text && *text ? strtod(text, &end) : LEAP_HEARTBEAT_USUAL_S;
    return !*end && (timeout_s == 0.0 || timeout_s >= LEAP_HEARTBEAT_MIN_S) ? timeout_s : -1.0;
}

/* Collective, and agreed. *out is NULL on failure, and if no heartbeat is needed. The beats also
 * copy a non-zero *news, which must outlive the heartbeat, to each rank on which it is still 0. */
leap_status leap_heartbeat_create(leap_comm *world, atomic_int *news, leap_heartbeat **out,
                                  leap_error *err);
/* Collective. */
void leap_heartbeat_destroy(leap_heartbeat *heartbeat);

#endif
