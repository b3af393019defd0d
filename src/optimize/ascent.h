/* Maximises the log density from each of a group's starting points, by one L-BFGS for each chain.
 * The chains share each pass over the data.
 *
 * Where an ODE is stiff, the solver's errors can drown the gradient, so that an optimiser and a
 * sampler would both stay there. A chain whose gradient proves wrong takes another random start. */
#ifndef LEAP_OPTIMIZE_ASCENT_H
#define LEAP_OPTIMIZE_ASCENT_H

#include "job/job.h"
#include "optimize/lbfgs.h"

typedef struct {
    leap_job *job;
    leap_lbfgs *optimisers;   /* [the group's chains] */
    leap_probe *probes;       /* [the group's chains] */
    double *trials, *results; /* as the job's positions and results, of the last pass */
    int64_t n_gradients;
} leap_ascent;

/* Collective, and agreed. The ascent lasts as long as the memory. Fails if any allocation from that
 * has failed, the caller's own included. */
leap_status leap_ascent_init(leap_ascent *ascent, leap_job *job, leap_allocations *memory,
                             int64_t max_iterations, leap_error *err);

/* Is called after each step of a chain's ascent, and says whether it may take another. */
typedef bool leap_ascent_observer(void *context, int64_t chain);

/* Collective over the group, and agreed there. Starts from the job's positions and results. */
leap_status leap_ascent_run(leap_ascent *ascent, leap_ascent_observer *observe, void *context,
                            leap_error *err);

#endif
