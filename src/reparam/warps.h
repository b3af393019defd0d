/* Fits the warps (kernels/sampler/transform/warp.h) of a transform's hyperparameters to the chains'
 * records. Collective, as in prober.h. */
#ifndef LEAP_REPARAM_WARPS_H
#define LEAP_REPARAM_WARPS_H

#include "reparam/fit.h"

/* Adds them to the fit's words, where they bring a hyperparameter nearer to a normal.
 * values[n_records][n_hypers][2] has each one's value under the fit, and its gradient. */
void leap_warps_fit(const leap_fit *fit, const double *values, int64_t n_records);

#endif
