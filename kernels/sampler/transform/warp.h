/* The posterior of a log scale is often skewed: steep above, and nearly flat toward a scale of 0.
 * No one step size suits both sides. A warp (words.h) makes the sampler's coordinate
 * cross the flat side faster and the steep one slower. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_WARP_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_WARP_H

#include "kernels/sampler/transform/factor.h"

typedef struct {
    double coordinate, parameter;
    double slope; /* of the parameter by the coordinate */
    double bend;  /* its logarithm's derivative by the coordinate */
} leap_warped;

LEAP_HD leap_warped leap_warp_from_coordinate(const leap_transform_warp *warp, double coordinate)
{
    const double u = leap_transform_clamp((coordinate - warp->centre) / warp->width, -1e100, 1e100);
    const double root = sqrt(1.0 + u * u), slope = 1.0 - warp->skew * u / root;
    const leap_warped warped = {coordinate, coordinate + warp->width * warp->skew * (1.0 - root),
                                slope, -warp->skew / (root * root * root * warp->width * slope)};
    return warped;
}

LEAP_HD leap_warped leap_warp_from_parameter(const leap_transform_warp *warp, double parameter)
{
    const double v = (parameter - warp->centre) / warp->width - warp->skew;
    const double rest = 1.0 - warp->skew * warp->skew;
    return leap_warp_from_coordinate(
        warp, warp->centre + warp->width * (v + warp->skew * sqrt(v * v + rest)) / rest);
}

/* The derivative by the coordinate, Jacobian included, from that by the parameter. */
LEAP_HD double leap_warp_gradient(leap_warped warped, double by_parameter)
{
    return by_parameter * warped.slope + warped.bend;
}

LEAP_HD const leap_transform_warp *leap_warp_at(const double *words, int64_t index)
{
    return (const leap_transform_warp *)(words + (int64_t)leap_transform_head_of(words)->warps) +
           index;
}

#endif
