/* Maximises a log density by limited-memory BFGS, as a state machine:
 *
 *     leap_lbfgs_begin(lbfgs, position, result);
 *     while (lbfgs->outcome == LEAP_ASCENT_RUNNING)
 *         leap_lbfgs_advance(lbfgs, the log density and gradient at lbfgs->trial);
 *
 * Many rows make the log density so large that its differences near a mode are rounding. The slopes
 * keep their precision, so they judge both the steps and convergence. Every processor gives the
 * same bits. With local parameters, the calls are collective over the shards. */
#ifndef LEAP_OPTIMIZE_LBFGS_H
#define LEAP_OPTIMIZE_LBFGS_H

#include <stdbool.h>
#include <stdint.h>

#include "job/job.h"

enum { LEAP_LBFGS_HISTORY = 20 };
/* After this many steps that contradict their slopes, the gradient is not to be trusted. */
enum { LEAP_MAX_CONTRADICTIONS = 3 };

typedef enum {
    LEAP_ASCENT_RUNNING,
    LEAP_ASCENT_CONVERGED,
    LEAP_ASCENT_EXHAUSTED, /* it has used all its iterations */
    LEAP_ASCENT_BLOCKED,   /* the density rises up to points where it is not finite */
    LEAP_ASCENT_UNBOUNDED, /* it rises as far as numbers reach, or into a spike */
} leap_ascent_outcome;

/* A point on the line that is being searched. */
typedef struct {
    double step, slope;
} leap_line_point;

typedef struct {
    int64_t n, max_iterations;
    leap_comm *shards;     /* that hold the other parameters, or NULL */
    int64_t first_counted; /* in a sum over the shards, so that each parameter counts once */
    int n_history;
    leap_ascent_outcome outcome;
    int64_t n_iterations, n_gradients;
    double lp;
    double *position, *gradient; /* [n], of the last point that was accepted */
    double *variances;           /* [n], the diagonal that the history corrects */
    double *trial;               /* [n]. Once blocked, a point that was not finite */

    double *direction;
    double *steps, *changes; /* [n_history][n], of the position and of -gradient */
    double curvatures[LEAP_LBFGS_HISTORY];
    int64_t n_pairs; /* since the history was last cleared */
    double step, first_slope;
    leap_line_point near, far; /* a bracket: too short a step, and too long a one */
    int n_trials, n_idle;
    int n_contradictions; /* short steps that rose far less than their slopes promised */
    bool has_met_edge, is_probing;
    double min_steepness;
} leap_lbfgs;

/* The optimiser lasts as long as the memory, whose status the caller checks. */
void leap_lbfgs_init(leap_lbfgs *lbfgs, leap_allocations *memory, const leap_job *job,
                     int64_t max_iterations);

/* A result is the log density and then its gradient. The first is finite. An optimiser may be begun
 * again. */
void leap_lbfgs_begin(leap_lbfgs *lbfgs, const double *position, const double *result);
void leap_lbfgs_advance(leap_lbfgs *lbfgs, const double *result);

#endif
