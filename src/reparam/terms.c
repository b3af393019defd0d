#include "reparam/terms.h"

#include <math.h>

#include "linalg/blas.h"

const double leap_term_points[LEAP_TERM_POINTS] = {0.5, -3.0, -1.75, -0.5, 1.75};

enum { N_WEIGHTS = 3 }; /* of a constant, the slope and the bend */
/* Exponents this near to a quarter are taken to be exact, since a scale that very many rows depend
 * on must be. */
static const double snap = 1e-4;
static const double exact_misfit = 1e-12;

static double snapped(double exponent)
{
    const double nearest = round(4.0 * exponent) / 4.0;
    return fabs(exponent - nearest) < snap ? nearest : exponent;
}

/* Fits the slope and the bend by least squares, and returns the misfit. */
static double fit_exponents(const double *values, leap_transform_term *term)
{
    double design[N_WEIGHTS * LEAP_TERM_POINTS], logs[LEAP_TERM_POINTS];
    double gram[N_WEIGHTS * N_WEIGHTS], weights[N_WEIGHTS];
    const leap_matrix x = leap_matrix_over(design, LEAP_TERM_POINTS, N_WEIGHTS);
    for (int m = 0; m < LEAP_TERM_POINTS; m++) {
        const double t = term->rate * leap_term_points[m];
        const double signs[] = {1.0, tanh(0.5 * t), t};
        logs[m] = log(values[m] / values[0] / signs[(int)term->sign]);
        if (!isfinite(logs[m]))
            return INFINITY;
        LEAP_AT(x, m, 0) = 1.0;
        LEAP_AT(x, m, 1) = t;
        LEAP_AT(x, m, 2) = log1p(exp(t));
    }
    const leap_matrix y = leap_matrix_over(logs, LEAP_TERM_POINTS, 1),
                      w = leap_matrix_over(weights, N_WEIGHTS, 1);
    leap_blas_regress(x, y, w, leap_matrix_over(gram, N_WEIGHTS, N_WEIGHTS));
    term->slope = snapped(weights[1]);
    term->bend = snapped(weights[2]);
    return leap_matrix_sum_squares(y);
}

bool leap_term_fit(int64_t parameter, const double *values, leap_transform_term *term)
{
    double least = INFINITY;
    *term = (leap_transform_term){0};
    for (int sign = 0; sign < LEAP_N_SIGNS; sign++) {
        for (int rate = 1; rate <= 2 && least > exact_misfit; rate++) {
            leap_transform_term trial = {(double)parameter, rate, .sign = sign};
            const double misfit = fit_exponents(values, &trial);
            if (misfit < least) {
                least = misfit;
                *term = trial;
            }
        }
    }
    return term->slope != 0.0 || term->bend != 0.0 || term->sign != LEAP_SIGN_NONE;
}
