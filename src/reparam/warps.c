#include "reparam/warps.h"

#include <math.h>

#include "linalg/moments.h"

/* The grid. Centres and widths are in standard deviations of the records. */
static const double skews[] = {-0.8, -0.65, -0.5, -0.3, 0.3, 0.5, 0.65, 0.8};
static const double centres[] = {-1.5, -0.75, 0.0, 0.75, 1.5}, widths[] = {0.5, 1.0, 2.0};
/* The least that a warp must lower the misfit by. */
static const double least_gain = 0.04;

typedef struct {
    const double *parameters, *gradients;
    int64_t count, stride;
} sample;

/* Minus the logarithm of the share of the gradient's variance that a line explains. */
static double find_misfit(const sample *s, const leap_transform_warp *warp)
{
    double means[3] = {0}, variances[3] = {0};
    for (int64_t k = 0; k < s->count; k++) {
        const leap_warped warped = leap_warp_from_parameter(warp, s->parameters[k * s->stride]);
        const double x = (warped.coordinate - warp->centre) / warp->width;
        const double g = warp->width * leap_warp_gradient(warped, s->gradients[k * s->stride]);
        leap_moments_add(k, (const double[]){x, g, x * g}, 3, means, variances);
    }
    const double covariance = means[2] - means[0] * means[1];
    return covariance < 0.0 ? log(variances[0] * variances[1] / (covariance * covariance))
                            : INFINITY;
}

/* Its skew is 0 if none gains. */
static leap_transform_warp search(const sample *s, int64_t parameter)
{
    double mean = 0.0, variance = 0.0;
    for (int64_t k = 0; k < s->count; k++)
        leap_moments_add(k, &s->parameters[k * s->stride], 1, &mean, &variance);
    leap_transform_warp best = {(double)parameter, mean, sqrt(variance), 0.0};
    double least = find_misfit(s, &best) - least_gain;
    for (size_t k = 0; isfinite(least) && k < LEAP_COUNT(skews); k++) {
        for (size_t i = 0; i < LEAP_COUNT(centres) * LEAP_COUNT(widths); i++) {
            const leap_transform_warp warp = {
                best.parameter, mean + centres[i / LEAP_COUNT(widths)] * sqrt(variance),
                widths[i % LEAP_COUNT(widths)] * sqrt(variance), skews[k]};
            const double misfit = find_misfit(s, &warp);
            if (misfit < least) {
                least = misfit;
                best = warp;
            }
        }
    }
    return best;
}

void leap_warps_fit(const leap_fit *fit, const double *values, int64_t n_records)
{
    const leap_structure *s = fit->structure;
    for (int64_t h = 0; h < s->n_hypers; h++) {
        const sample own = {values + 2 * h, values + 2 * h + 1, n_records,
                            2 * (int64_t)s->n_hypers};
        leap_transform_warp warp = search(&own, s->hypers[h].index);
        leap_prober_share(fit->prober, &warp, sizeof warp);
        if (warp.skew != 0.0)
            leap_words_add_warp(&fit->writer, warp);
    }
}
