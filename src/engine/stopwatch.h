/* Estimates how the time of a step divides. Reading the clock costs as much as a small model's
 * step, so where steps are short only some are timed, and each of those stands for the ones
 * skipped. */
#ifndef LEAP_ENGINE_STOPWATCH_H
#define LEAP_ENGINE_STOPWATCH_H

#include <omp.h>
#include <stdint.h>

typedef enum {
    LEAP_STEP_KERNEL,  /* the log density and its gradient */
    LEAP_STEP_REDUCE,  /* the all-reduce, with its wait for the slowest shard */
    LEAP_STEP_SAMPLER, /* the last part of a step */
    LEAP_N_STEP_PARTS,
} leap_step_part;

/* Starts zeroed. */
typedef struct {
    int64_t n_to_skip, n_skipped;
    double start_s, lap_s;
    double seconds[LEAP_N_STEP_PARTS];
} leap_stopwatch;

void leap_stopwatch_read_lap(leap_stopwatch *watch, leap_step_part part);

static inline void leap_stopwatch_start(leap_stopwatch *watch)
{
    if (watch->n_to_skip == 0)
        watch->start_s = watch->lap_s = omp_get_wtime();
}

/* Counts the time since the start or the last lap. */
static inline void leap_stopwatch_lap(leap_stopwatch *watch, leap_step_part part)
{
    if (watch->n_to_skip == 0)
        leap_stopwatch_read_lap(watch, part);
    else if (part == LEAP_STEP_SAMPLER)
        watch->n_to_skip--;
}

#endif
