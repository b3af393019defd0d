/* Finds the mode of a job's log density: each chain runs L-BFGS from its own start. */
#ifndef LEAP_OPTIMIZE_MODE_H
#define LEAP_OPTIMIZE_MODE_H

#include "job/job.h"

/* The same on every rank. */
typedef struct {
    double lp;
    double *position;  /* [n_parameters] */
    double *variances; /* [n_parameters], the optimiser's rough estimates */
    int64_t n_iterations;
    int64_t n_gradients;                   /* over all the chains */
    int64_t n_lost_starts, n_lower_starts; /* that found no mode, and that found a lower one */
} leap_mode;

/* Collective, and agreed. Gives the highest mode that a chain reached.
 * Fails, saying why, if none did. The mode lasts as long as the job. */
leap_status leap_mode_find(leap_job *job, int64_t max_iterations, leap_mode *mode, leap_error *err);

#endif
