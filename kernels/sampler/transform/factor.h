/* The entries of a prior's Cholesky factor, as functions of the position (words.h). */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_FACTOR_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_FACTOR_H

#include "kernels/math/fixed_math.h"
#include "kernels/sampler/transform/words.h"

/* A scale stays between this and its inverse, so that no sum of squares overflows. */
#define LEAP_LEAST_SCALE 1e-30

/* Also makes NaN a number. */
LEAP_HD double leap_transform_clamp(double x, double low, double high)
{
    return x > low ? (x < high ? x : high) : low;
}

/* The term's value. *slope becomes its derivative by the parameter x. */
LEAP_HD double leap_transform_term_at(const leap_transform_term *term, double x, double *slope)
{
    const double t = leap_transform_clamp(term->rate * x, -700.0, 700.0);
    double exponent = term->slope * t, logistic = 0.0;
    if (term->bend != 0.0 || term->sign == LEAP_SIGN_TANH) {
        const double power = leap_fixed_exp(t);
        exponent += term->bend * leap_fixed_log(1.0 + power);
        logistic = power / (1.0 + power);
    }
    double sign = 1.0, sign_slope = 0.0;
    if (term->sign == LEAP_SIGN_TANH) {
        sign = 2.0 * logistic - 1.0;
        sign_slope = 2.0 * logistic * (1.0 - logistic);
    } else if (term->sign == LEAP_SIGN_LINEAR) {
        sign = t;
        sign_slope = 1.0;
    }
    const double size = leap_fixed_exp(exponent);
    *slope = term->rate * size * (sign_slope + sign * (term->slope + term->bend * logistic));
    return sign * size;
}

LEAP_HD const leap_transform_term *leap_transform_terms_of(const double *words,
                                                           const leap_transform_factor *factor)
{
    return (const leap_transform_term *)(words + (int64_t)factor->terms);
}

/* The factor's value or, unless `by` is -1, its derivative by the parameter of that term. */
LEAP_HD double leap_transform_multiply(const leap_transform_term *terms, int64_t n_terms,
                                       double constant, const double *position, int64_t by)
{
    double product = constant;
    for (int64_t k = 0; k < n_terms; k++) {
        double slope;
        const double value =
            leap_transform_term_at(&terms[k], position[(int64_t)terms[k].parameter], &slope);
        product *= k == by ? slope : value;
    }
    return product;
}

LEAP_HD double leap_transform_factor_value(const double *words, const leap_transform_factor *factor,
                                           const double *position, int64_t by)
{
    return leap_transform_multiply(leap_transform_terms_of(words, factor), (int64_t)factor->n_terms,
                                   factor->constant, position, by);
}

/* The last of the block's factors, which is its effects' prior standard deviation. */
LEAP_HD double leap_transform_scale(const double *words, const leap_transform_block *block,
                                    const double *position)
{
    const leap_transform_factor *factor =
        leap_transform_factor_at(words, block, (int64_t)block->n_earlier);
    return leap_transform_clamp(leap_transform_factor_value(words, factor, position, -1),
                                LEAP_LEAST_SCALE, 1.0 / LEAP_LEAST_SCALE);
}

#endif
