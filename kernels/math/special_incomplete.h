/* Logarithms of the regularised incomplete gamma and beta functions, and their derivatives,
 * for host and device.
 *
 * The smaller tail is a power term over a continued fraction, and the larger is its complement, so
 * both keep their relative accuracy. Each formula is written once, on numbers that carry a
 * derivative. The result is NaN outside the domain. Near the mean a fraction takes about as many
 * terms as the root of the shape, and its derivative has a relative error of 1e-15 times the shape,
 * so for large shapes an expansion about the normal distribution takes over. */
#ifndef LEAP_KERNELS_MATH_SPECIAL_INCOMPLETE_H
#define LEAP_KERNELS_MATH_SPECIAL_INCOMPLETE_H

#include <stdbool.h>

#include "kernels/math/special.h"

#define LEAP_FRACTION_MAX_TERMS 200000
/* The expansion serves from this shape on, within this many standard deviations of the mean. */
#define LEAP_NEARLY_NORMAL_SHAPE 5e7
#define LEAP_NEARLY_NORMAL_SCORE 3.0

typedef struct {
    double value;
    double slope;
} leap_dual;

LEAP_HD leap_dual leap_dual_make(double value, double slope)
{
    leap_dual result = {value, slope};
    return result;
}

LEAP_HD leap_dual leap_dual_add(leap_dual a, leap_dual b)
{
    return leap_dual_make(a.value + b.value, a.slope + b.slope);
}

/* factor a + term */
LEAP_HD leap_dual leap_dual_affine(double factor, leap_dual a, double term)
{
    return leap_dual_make(factor * a.value + term, factor * a.slope);
}

LEAP_HD leap_dual leap_dual_multiply(leap_dual a, leap_dual b)
{
    return leap_dual_make(a.value * b.value, a.slope * b.value + a.value * b.slope);
}

LEAP_HD leap_dual leap_dual_divide(leap_dual a, leap_dual b)
{
    double ratio = a.value / b.value;
    return leap_dual_make(ratio, (a.slope - ratio * b.slope) / b.value);
}

/* The logarithm of a tail, and its derivatives by a shape and by the logarithm of the argument. */
typedef struct {
    double value;
    double by_shape;
    double by_log;
} leap_tail;

LEAP_HD leap_tail leap_tail_make(double value, double by_shape, double by_log)
{
    leap_tail result = {value, by_shape, by_log};
    return result;
}

LEAP_HD leap_tail leap_tail_complement(leap_tail t)
{
    if (t.value >= 0.0)
        return leap_tail_make(-INFINITY, 0.0, 0.0);
    double value = t.value > -LEAP_LOG_2 ? log(-expm1(t.value)) : log1p(-exp(t.value));
    double factor = -exp(t.value - value);
    return leap_tail_make(value, factor * t.by_shape, factor * t.by_log);
}

/* 1 / (b0 + a1 / (b1 + a2 / ...)) by Steed's method, as a sum of ever smaller steps. */
typedef struct {
    leap_dual sum;
    leap_dual step;
    leap_dual denominator; /* of this convergent, over that of the one before */
} leap_fraction;

LEAP_HD leap_fraction leap_fraction_start(leap_dual b0)
{
    leap_dual first = leap_dual_divide(leap_dual_make(1.0, 0.0), b0);
    leap_fraction fraction = {first, first, b0};
    return fraction;
}

/* Takes in a / b, and returns whether the fraction has converged. */
LEAP_HD bool leap_fraction_extend(leap_fraction *f, leap_dual a, leap_dual b)
{
    leap_dual carried = leap_dual_divide(a, f->denominator);
    f->denominator = leap_dual_add(b, carried);
    leap_dual shrink = leap_dual_affine(-1.0, leap_dual_divide(carried, f->denominator), 0.0);
    f->step = leap_dual_multiply(f->step, shrink);
    f->sum = leap_dual_add(f->sum, f->step);
    return !(fabs(f->step.value) > 0x1p-54 * fabs(f->sum.value) ||
             fabs(f->step.slope) > 0x1p-54 * fabs(f->sum.slope));
}

/* The tail that is e^power times the fraction. Its derivative by the log argument is `sign`
 * e^power, so the power, which may be huge, cancels on paper. */
LEAP_HD leap_tail leap_fraction_tail(const leap_fraction *f, leap_dual power, double sign)
{
    return leap_tail_make(power.value + log(f->sum.value),
                          power.slope + f->sum.slope / f->sum.value, sign / f->sum.value);
}

/* lgamma(1 + a) for a in [0, 7], and its derivative. */
LEAP_HD leap_dual leap_lgamma1p(double a)
{
    return leap_dual_make(a * (a - 1.0) * LEAP_LGAMMA_NUMERATOR(a) / LEAP_LGAMMA_DENOMINATOR(a),
                          leap_digamma_rest(1.0 + a) + log1p(a));
}

/* log(y^a e^-y / Gamma(a)) at y = a + excess, and its derivative by a at fixed y. `log_ratio` is
 * log(y / a), which is used only away from the peak. */
LEAP_HD leap_dual leap_gamma_power(double a, double excess, double log_ratio)
{
    double f = excess / a;
    double fall = a * log_ratio - excess;
    if (f > -0.25 && f < 0.5) {
        /* a (log(1 + f) - f), as in log_shortfall of kernels/simd/math.h. */
        double s = f / (2.0 + f);
        double z = s * s;
        fall = -a * s * (f - z * LEAP_LOG_FIT(z));
        log_ratio = log1p(f);
    }
    return leap_dual_make(fall + 0.5 * log(a) - LEAP_LOG_SQRT_2_PI - leap_lgamma_rest(a),
                          log_ratio - leap_digamma_rest(a));
}

/* log P(a, x) for a and x below 1, from DLMF 8.7.1. Every term is a multiple of a, so the
 * complement stays accurate when a is tiny. */
LEAP_HD leap_tail leap_gamma_series(double a, double x)
{
    double power = 1.0;
    double sum = 0.0;
    double slope = 0.0;
    for (int n = 1; n <= 18; n++) {
        power *= -x / n;
        sum += power * a / (a + n);
        slope += power * n / ((a + n) * (a + n));
    }
    leap_dual lgamma1p = leap_lgamma1p(a);
    return leap_tail_make(a * log(x) - lgamma1p.value + log1p(sum),
                          log(x) - lgamma1p.slope + slope / (1.0 + sum), a * exp(-x) / (1.0 + sum));
}

/* log Q(a, x) if `upper`, which needs x >= a - 1, or else log P(a, x), which needs x < a + 1:
 *   Gamma(a, x) = x^a e^-x / (x - a + 1 + 1 (a - 1) / (x - a + 3 + 2 (a - 2) / ...))
 *   gamma(a, x) = x^a e^-x / (a - x + 1 x / (a - x + 1 + 2 x / ...)) for x < a */
LEAP_HD leap_tail leap_gamma_fraction(double a, double x, bool upper)
{
    leap_dual b = upper ? leap_dual_make(x - a + 1.0, -1.0) : leap_dual_make(a - x, 1.0);
    leap_fraction fraction = leap_fraction_start(b);
    for (int n = 1; n < LEAP_FRACTION_MAX_TERMS; n++) {
        leap_dual numerator = upper ? leap_dual_make(n * (a - n), n) : leap_dual_make(n * x, 0.0);
        if (leap_fraction_extend(&fraction, numerator,
                                 leap_dual_affine(1.0, b, upper ? 2 * n : n))) {
            leap_dual power = leap_gamma_power(a, x - a, log(x) - log(a));
            return leap_fraction_tail(&fraction, power, upper ? -1.0 : 1.0);
        }
    }
    return leap_tail_make(NAN, NAN, NAN);
}

/* The normal quantile that has the distribution function of log(A / B), where A and B are gamma
 * with the large shapes 1 / p and 1 / q, at `offset` from log(q / p). B is constant if q is 0. This
 * is Cornish and Fisher's expansion (Abramowitz and Stegun 26.2.49), whose error is of order (p +
 * q)^(3/2), with the cumulants from the series of the polygamma functions. */
LEAP_HD leap_dual leap_normal_score(leap_dual offset, leap_dual p, leap_dual q)
{
    leap_dual gap = leap_dual_add(q, leap_dual_affine(-1.0, p, 0.0));
    leap_dual squares = leap_dual_add(leap_dual_multiply(p, p), leap_dual_multiply(q, q));
    leap_dual variance = leap_dual_add(leap_dual_add(p, q), leap_dual_affine(0.5, squares, 0.0));
    leap_dual sd =
        leap_dual_make(sqrt(variance.value), 0.5 * variance.slope / sqrt(variance.value));
    leap_dual z = leap_dual_divide(leap_dual_add(offset, leap_dual_affine(-0.5, gap, 0.0)), sd);
    leap_dual z2 = leap_dual_multiply(z, z);
    leap_dual skew = leap_dual_divide(gap, sd);
    /* The excess kurtosis is twice the sum of skew^2 and this. */
    leap_dual shared = leap_dual_multiply(p, leap_dual_divide(q, variance));
    leap_dual first = leap_dual_multiply(skew, leap_dual_affine(-1.0 / 6, z2, 1.0 / 6));
    leap_dual second =
        leap_dual_add(leap_dual_multiply(leap_dual_multiply(skew, skew),
                                         leap_dual_affine(1.0 / 36, z2, 1.0 / 18)),
                      leap_dual_multiply(shared, leap_dual_affine(-1.0 / 12, z2, 0.25)));
    return leap_dual_add(leap_dual_add(z, first), leap_dual_multiply(z, second));
}

/* Whether a variable that is 1 + excess times its typical value is within reach of the expansion.
 */
LEAP_HD bool leap_is_nearly_normal(double a, double b, double excess)
{
    return fmin(a, b) >= LEAP_NEARLY_NORMAL_SHAPE &&
           fabs(excess) < LEAP_NEARLY_NORMAL_SCORE * sqrt(1.0 / a + 1.0 / b);
}

/* The lower tail there. b is infinite for the gamma distribution. */
LEAP_HD leap_tail leap_nearly_normal_tail(leap_dual a, leap_dual b, double excess)
{
    double p = 1.0 / a.value;
    double q = 1.0 / b.value;
    double offset = log1p(excess);
    leap_dual by_shape =
        leap_normal_score(leap_dual_make(offset, q * b.slope - p * a.slope),
                          leap_dual_make(p, -p * p * a.slope), leap_dual_make(q, -q * q * b.slope));
    leap_dual by_log = leap_normal_score(leap_dual_make(offset, 1.0), leap_dual_make(p, 0.0),
                                         leap_dual_make(q, 0.0));
    double z = by_log.value;
    double beyond = 0.5 * erfc(fabs(z) * sqrt(0.5));
    double value = z < 0.0 ? log(beyond) : log1p(-beyond);
    double slope = exp(-0.5 * z * z - LEAP_LOG_SQRT_2_PI - value);
    return leap_tail_make(value, slope * by_shape.slope, slope * by_log.slope);
}

/* log Q(a, x) if `upper`, or else log P(a, x). */
LEAP_HD_LONG leap_tail leap_gamma_tail(double a, double x, bool upper)
{
    if (!(a > 0.0 && x >= 0.0) || (isinf(a) && isinf(x)))
        return leap_tail_make(NAN, NAN, NAN);
    if (x == 0.0 || isinf(a) || isinf(x))
        return leap_tail_make(upper == (x < a) ? 0.0 : -INFINITY, 0.0, 0.0);
    if (leap_is_nearly_normal(a, INFINITY, (x - a) / a)) {
        leap_tail lower = leap_nearly_normal_tail(leap_dual_make(a, 1.0),
                                                  leap_dual_make(INFINITY, 0.0), (x - a) / a);
        return upper ? leap_tail_complement(lower) : lower;
    }
    /* The lower fraction starts by dividing by a - x, so it stays half a unit away. */
    bool by_series = a < 1.5 && x < 1.0;
    bool from_upper = !by_series && x > a - 0.5;
    leap_tail tail = by_series ? leap_gamma_series(a, x) : leap_gamma_fraction(a, x, from_upper);
    return upper == from_upper ? tail : leap_tail_complement(tail);
}

/* log(x^a y^b / B(a, b)) with y = 1 - x and excess = x (a + b) - a. It is a product of gamma
 * powers at x n and y n, over that of n = a + b at its peak. */
LEAP_HD leap_dual leap_beta_power(leap_dual a, leap_dual b, double x, double y, double excess)
{
    double n = a.value + b.value;
    leap_dual left = leap_gamma_power(a.value, excess, log(x) + log(n) - log(a.value));
    leap_dual right = leap_gamma_power(b.value, -excess, log(y) + log(n) - log(b.value));
    leap_dual whole = leap_gamma_power(n, 0.0, 0.0);
    return leap_dual_make(left.value + right.value - whole.value,
                          a.slope * (left.slope - whole.slope) +
                              b.slope * (right.slope - whole.slope));
}

/* log I_x(a, b) for x <= (a + 1) / (a + b + 2), from the odd part of the fraction DLMF 8.17.22
 * (DiDonato and Morris, 1992). With c = a y - b x + 1 and w_m = m (b - m) x / (a + 2 m - 1),
 *   a_m = w_m x (a + m - 1) (a + b + m - 1) / (a + 2 m - 1)
 *   b_m = m + w_m + (a + m) (c + m (1 + y)) / (a + 2 m + 1) */
LEAP_HD leap_tail leap_beta_fraction(leap_dual a, leap_dual b, double x, double y)
{
    leap_dual lambda = leap_dual_add(leap_dual_affine(y, a, 0.0), leap_dual_affine(-x, b, 0.0));
    leap_dual share = leap_dual_divide(a, leap_dual_affine(1.0, a, 1.0));
    leap_fraction fraction =
        leap_fraction_start(leap_dual_multiply(share, leap_dual_affine(1.0, lambda, 1.0)));
    for (int m = 1; m < LEAP_FRACTION_MAX_TERMS; m++) {
        leap_dual odd = leap_dual_affine(1.0, a, 2 * m - 1);
        leap_dual w =
            leap_dual_divide(leap_dual_affine(m * x, leap_dual_affine(1.0, b, -m), 0.0), odd);
        leap_dual reach = leap_dual_affine(x, leap_dual_add(a, b), x * (m - 1));
        leap_dual a_m = leap_dual_multiply(leap_dual_multiply(w, reach), share);
        share = leap_dual_divide(leap_dual_affine(1.0, a, m), leap_dual_affine(1.0, odd, 2.0));
        leap_dual b_m = leap_dual_multiply(share, leap_dual_affine(1.0, lambda, 1 + m * (1 + y)));
        if (leap_fraction_extend(&fraction, a_m, leap_dual_add(b_m, leap_dual_affine(1.0, w, m))))
            return leap_fraction_tail(&fraction, leap_beta_power(a, b, x, y, -lambda.value), 1.0);
    }
    return leap_tail_make(NAN, NAN, NAN);
}

/* log I_x(a, b) in the same range for a < 1/2, from DLMF 8.17.7. As in leap_gamma_series, every
 * term is a multiple of a. */
LEAP_HD leap_tail leap_beta_series(leap_dual a, leap_dual b, double x)
{
    leap_dual power = a;
    leap_dual sum = leap_dual_make(0.0, 0.0);
    for (int n = 1; n < 100; n++) {
        power = leap_dual_multiply(power, leap_dual_affine(-x / n, b, x));
        sum = leap_dual_add(sum, leap_dual_divide(power, leap_dual_affine(1.0, a, n)));
        if (fabs(power.value) < 0x1p-56 * a.value && fabs(power.slope) <= 0x1p-56 * fabs(sum.slope))
            break;
    }
    leap_dual lgamma1p = leap_lgamma1p(a.value);
    double n = a.value + b.value;
    double by_a = log(x) + log(n) + leap_digamma_rest(n) - lgamma1p.slope;
    double by_b = b.slope == 0.0 ? 0.0 : leap_digamma_difference(b.value, a.value);
    return leap_tail_make(a.value * log(x) + leap_lgamma_difference(b.value, a.value) -
                              lgamma1p.value + log1p(sum.value),
                          a.slope * by_a + b.slope * by_b + sum.slope / (1.0 + sum.value),
                          a.value * exp(b.value * log1p(-x)) / (1.0 + sum.value));
}

/* log I_x(a, b) at the odds x / (1 - x), which unlike x keep their digits at both ends. The
 * derivative by a shape is in the direction (da, db). */
LEAP_HD_LONG leap_tail leap_beta_tail(double a, double b, double odds, double da, double db)
{
    if (!(a > 0.0 && b > 0.0 && odds >= 0.0) || isinf(a + b))
        return leap_tail_make(NAN, NAN, NAN);
    if (odds == 0.0 || isinf(odds))
        return leap_tail_make(odds == 0.0 ? -INFINITY : 0.0, 0.0, 0.0);
    double excess = fma(odds, b, -a) / a;
    if (leap_is_nearly_normal(a, b, excess))
        return leap_nearly_normal_tail(leap_dual_make(a, da), leap_dual_make(b, db), excess);
    bool mirrored = odds * (b + 1.0) > a + 1.0;
    leap_dual left = mirrored ? leap_dual_make(b, db) : leap_dual_make(a, da);
    leap_dual right = mirrored ? leap_dual_make(a, da) : leap_dual_make(b, db);
    double x = (mirrored ? 1.0 : odds) / (1.0 + odds);
    double y = (mirrored ? odds : 1.0) / (1.0 + odds);
    leap_tail tail =
        left.value < 0.5 ? leap_beta_series(left, right, x) : leap_beta_fraction(left, right, x, y);
    if (!mirrored)
        return tail;
    tail.by_log = -tail.by_log;
    return leap_tail_complement(tail);
}

#endif
