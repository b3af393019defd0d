/* What asks a run to stop early: a signal to any rank, the library's caller or the time limit.
 * Signals belong to the process, so only one run at a time may use this. */
#ifndef LEAP_SAMPLE_STOP_H
#define LEAP_SAMPLE_STOP_H

#include <stdatomic.h>
#include <stdbool.h>

#include "mpi/comm.h"

typedef struct {
    double deadline_s;  /* on the clock of omp_get_wtime, with a margin; may be infinite */
    bool is_from_slurm; /* and not from --time-limit */
} leap_stop;

/* Some work cannot poll for a signal. The process therefore gives up if it is
 * still starting a few seconds after one or, after SIGTERM or SIGINT, still sampling a minute
 * later. */
typedef enum { LEAP_STOP_STARTING, LEAP_STOP_SAMPLING, LEAP_STOP_ENDING } leap_stop_stage;

/* Local, before each run, which *is_asked stops as a signal would. Unless give_up is NULL, the run
 * may catch signals, and their handler calls it to end the process. */
void leap_stop_prepare(const atomic_bool *is_asked, void (*give_up)(void));

/* Collective, and agreed. Catches the signals from now on, and finds the time limit. */
leap_status leap_stop_begin(leap_stop *stop, leap_comm *world, const char *time_limit,
                            leap_error *err);

/* The calls below are local. */

void leap_stop_enter(leap_stop_stage stage);
/* The number of a signal, or 0, for the heartbeat (mpi/heartbeat.h) to pass round: a rank in a slow
 * solver takes part in no collective that could tell it. */
atomic_int *leap_stop_share_signal(void);
/* The name of a signal that this rank or another has received, or NULL. */
const char *leap_stop_signal(void);
/* Whether that signal means that the user or the launcher will not wait. */
bool leap_stop_is_urgent(void);
/* The reason to stop now, given that stopping may take needed_s, or NULL. */
const char *leap_stop_reason(const leap_stop *stop, double needed_s);

#endif
