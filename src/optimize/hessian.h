/* The Hessian of the log density at a mode, from differences of its gradient, and whether the mode
 * is a quadratic peak. All the groups' chains divide the columns. */
#ifndef LEAP_OPTIMIZE_HESSIAN_H
#define LEAP_OPTIMIZE_HESSIAN_H

#include "job/parameter_name.h"
#include "optimize/mode.h"

typedef enum {
    LEAP_CURVATURE_PEAK,
    LEAP_CURVATURE_FLAT,   /* along a ridge, or toward a bound */
    LEAP_CURVATURE_SADDLE, /* or a minimum */
    LEAP_CURVATURE_KINK,
} leap_curvature_shape;

typedef struct {
    leap_curvature_shape shape;
    leap_error flaw; /* on rank 0, unless it is a peak: what is wrong, and with which parameters */
    int64_t n;
    /* [n][n]. For a peak, its lower triangle is L, where L L' is minus the Hessian. */
    double *factor;
    int64_t n_gradients; /* over all the groups */
} leap_curvature;

/* Collective, and agreed. Takes about 4 gradients for each parameter. The caller frees the
 * curvature, after a failure too. */
leap_status leap_curvature_measure(leap_job *job, const leap_mode *mode, leap_curvature *curvature,
                                   leap_error *err);
/* Collective, and agreed. For a mode that was measured, and is no peak: makes the factor diagonal,
 * from how far the density reaches along each axis. */
leap_status leap_curvature_span_axes(leap_job *job, const leap_mode *mode,
                                     leap_curvature *curvature, leap_error *err);
void leap_curvature_free(leap_curvature *curvature);

/* Local. Solves L' x = vector in place, which turns standard normals into deviations from the peak.
 */
void leap_curvature_colour(const leap_curvature *curvature, double *vector);

#endif
