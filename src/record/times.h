/* Where each rank's time went in one job, as the trace lists it. */
#ifndef LEAP_RECORD_TIMES_H
#define LEAP_RECORD_TIMES_H

#include "io/trace/format.h"
#include "io/trace/trace.h"
#include "job/job.h"

/* What a driver measures on its rank. The engine measures the steps, and the rest is waiting. */
typedef struct {
    double begin_s;  /* on omp_get_wtime's clock */
    double setup_s;  /* from then to the first step */
    double sync_s;   /* after that, on adaptation */
    double values_s; /* turning draws into the program's values */
    double output_s; /* on the trace and checkpoints */
} leap_times;

/* Local. Fills figures[LEAP_N_TIMES] with this rank's microseconds. */
void leap_times_describe(const leap_times *times, const leap_job *job, leap_attribute *figures);

#endif
