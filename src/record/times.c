#include "record/times.h"

#include <math.h>
#include <omp.h>

void leap_times_describe(const leap_times *times, const leap_job *job, leap_attribute *figures)
{
    double steps[LEAP_N_STEP_PARTS];
    leap_engine_times(job->engine, steps);
    double seconds[LEAP_N_TIMES] = {
        [LEAP_TIME_SETUP] = times->setup_s,
        [LEAP_TIME_KERNEL] = steps[LEAP_STEP_KERNEL],
        [LEAP_TIME_SAMPLER] = steps[LEAP_STEP_SAMPLER] + times->sync_s,
        [LEAP_TIME_REDUCE] = steps[LEAP_STEP_REDUCE],
        [LEAP_TIME_VALUES] = times->values_s,
        [LEAP_TIME_OUTPUT] = times->output_s,
    };
    double rest_s = omp_get_wtime() - times->begin_s;
    for (int part = 0; part < LEAP_N_TIMES; part++)
        rest_s -= seconds[part];
    seconds[LEAP_TIME_WAITING] = fmax(rest_s, 0);
    for (leap_time_part part = 0; part < LEAP_N_TIMES; part++)
        figures[part] =
            (leap_attribute){leap_time_name(part), .integer = llround(seconds[part] * 1e6)};
}
