/* The Hessian of the log density at a mode, from differences of its gradient, and whether the mode
 * is a quadratic peak. All the groups' chains divide the columns. */
#ifndef LEAP_OPTIMIZE_HESSIAN_H
#define LEAP_OPTIMIZE_HESSIAN_H

#include "job/parameter_name.h"
#include "optimize/mode.h"

typedef enum {
    LEAP_HESSIAN_PEAK,
    LEAP_HESSIAN_FLAT,   /* along a ridge, or toward a bound */
    LEAP_HESSIAN_SADDLE, /* or a minimum */
    LEAP_HESSIAN_KINK,
} leap_hessian_shape;

typedef struct {
    leap_hessian_shape shape;
    leap_error flaw; /* on rank 0, unless it is a peak: what is wrong, and with which parameters */
    int64_t n;
    /* [n][n]. For a peak, its lower triangle is L, where L L' is minus the Hessian. */
    double *factor;
    int64_t n_gradients; /* over all the groups */
} leap_hessian;

/* Collective, and agreed. Takes about 4 gradients for each parameter. The caller frees the Hessian,
 * after a failure too. */
leap_status leap_hessian_measure(leap_job *job, const leap_mode *mode, leap_hessian *hessian,
                                 leap_error *err);
/* Collective, and agreed. For a mode that was measured, and is no peak: makes the factor diagonal,
 * from how far the density reaches along each axis. */
leap_status leap_hessian_span_axes(leap_job *job, const leap_mode *mode, leap_hessian *hessian,
                                   leap_error *err);
void leap_hessian_free(leap_hessian *hessian);

/* Local. Solves L' x = vector in place, which turns standard normals into deviations from the peak.
 */
void leap_hessian_colour(const leap_hessian *hessian, double *vector);

#endif
