#include "engine/stopwatch.h"

#include <math.h>
#include <omp.h>

/* One step is timed in about this long. Its four readings take about 0.1 microseconds. */
static const double interval_s = 100e-6;
static const double shortest_step_s = 0.1e-6;

/* A timed lap also counts for the skipped steps, but for at most interval_s each: a far longer one
 * was interrupted, and they were not.
 */
void leap_stopwatch_read_lap(leap_stopwatch *watch, leap_step_part part)
{
    const double now_s = omp_get_wtime();
    const double spent_s = now_s - watch->lap_s;
    watch->seconds[part] += spent_s + fmin(spent_s, interval_s) * (double)watch->n_skipped;
    watch->lap_s = now_s;
    if (part == LEAP_STEP_SAMPLER)
        watch->n_to_skip = watch->n_skipped =
            (int64_t)(interval_s / fmax(now_s - watch->start_s, shortest_step_s));
}
