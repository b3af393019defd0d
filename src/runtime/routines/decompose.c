/* Symmetric eigenvalues, QR, singular values and the pseudo-inverse. */
#include <float.h>
#include <math.h>

#include "runtime/routines/dense.h"

/* Values that coincide do no harm while nothing depends on their vectors. */
static double ratio(double numerator, double denominator)
{
    return numerator == 0 ? 0 : numerator / denominator;
}

static void eigen(leap_dense *d)
{
    int n = d->a.rows;
    leap_matrix v = leap_matrix_over(d->results + n, n, n);
    leap_matrix_copy(v, d->a);
    leap_blas_eigen(&d->pool, v, d->results);
    if (isnan(d->results[0]))
        leap_matrix_fill(v, NAN);
}

static void reverse_eigen(leap_dense *d)
{
    int n = d->a.rows;
    const double *values = d->results;
    leap_matrix v = leap_matrix_over(d->results + n, n, n);
    leap_matrix inner = leap_blas_product(&d->pool, leap_matrix_transpose(v),
                                          leap_matrix_over(d->d_results + n, n, n));
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            LEAP_AT(inner, i, j) =
                i == j ? d->d_results[i] : ratio(LEAP_AT(inner, i, j), values[j] - values[i]);
    leap_blas_multiply(d->d_a, 0, 1, leap_blas_product(&d->pool, v, inner),
                       leap_matrix_transpose(v));
}

const leap_dense_routine leap_dense_routine_eigen = {eigen, reverse_eigen, 2, true};

typedef struct {
    leap_matrix q, r;
} qr_parts;

static qr_parts split_qr(const leap_dense *d, double *words)
{
    int m = d->a.rows, n = d->a.cols;
    return (qr_parts){leap_matrix_over(words, m, n),
                      leap_matrix_over(words + (int64_t)m * n, n, n)};
}

static void qr(leap_dense *d)
{
    int n = d->a.cols;
    qr_parts p = split_qr(d, d->results);
    leap_matrix_copy(p.q, d->a);
    leap_blas_qr(&d->pool, p.q, p.r);
    for (int i = 0; i < n; i++) {
        if (LEAP_AT(p.r, i, i) >= 0)
            continue;
        leap_matrix_scale_column(p.q, i, -1);
        for (int j = i; j < n; j++)
            LEAP_AT(p.r, i, j) *= -1;
    }
}

/* dA = (dQ + Q M) / R', where the symmetric M has the lower triangle of R dR' - dQ' Q. */
static void reverse_qr(leap_dense *d)
{
    qr_parts p = split_qr(d, d->results), bar = split_qr(d, d->d_results);
    leap_matrix_keep(bar.r, LEAP_UPPER);
    leap_matrix inner = leap_blas_product(&d->pool, p.r, leap_matrix_transpose(bar.r));
    leap_blas_multiply(inner, 1, -1, leap_matrix_transpose(bar.q), p.q);
    leap_matrix_mirror(inner);
    leap_matrix_copy(d->d_a, bar.q);
    leap_blas_multiply(d->d_a, 1, 1, p.q, inner);
    leap_blas_divide_right(d->d_a, leap_matrix_transpose(p.r), LEAP_UPPER);
}

const leap_dense_routine leap_dense_routine_qr = {qr, reverse_qr, 1, true};

typedef struct {
    leap_matrix u, v;
    double *values;
} svd_parts;

static svd_parts split_svd(const leap_dense *d, double *words)
{
    int m = d->a.rows, n = d->a.cols, k = m < n ? m : n;
    double *values = words + (int64_t)m * k;
    return (svd_parts){leap_matrix_over(words, m, k), leap_matrix_over(values + k, n, k), values};
}

static void svd(leap_dense *d)
{
    svd_parts p = split_svd(d, d->results);
    leap_blas_svd(&d->pool, d->a, p.u, p.values, p.v);
}

/* Returns x' bar, and leaves in bar what lies outside the span of x, over the singular values. */
static leap_matrix project(leap_dense *d, leap_matrix x, leap_matrix bar, const double *values)
{
    leap_matrix inside = leap_blas_product(&d->pool, leap_matrix_transpose(x), bar);
    leap_blas_multiply(bar, 1, -1, x, inside);
    for (int j = 0; j < bar.cols; j++)
        for (int i = 0; i < bar.rows; i++)
            LEAP_AT(bar, i, j) = x.rows == x.cols ? 0 : ratio(LEAP_AT(bar, i, j), values[j]);
    return inside;
}

/* Townsend (2016), "Differentiating the singular value decomposition". */
static void reverse_svd(leap_dense *d)
{
    svd_parts p = split_svd(d, d->results), bar = split_svd(d, d->d_results);
    const double *s = p.values;
    leap_matrix left = project(d, p.u, bar.u, s), right = project(d, p.v, bar.v, s);
    leap_matrix inner = leap_matrix_new(&d->pool, left.rows, left.cols);
    for (int j = 0; j < inner.cols; j++) {
        for (int i = 0; i < inner.rows; i++) {
            double turn = (LEAP_AT(left, i, j) - LEAP_AT(left, j, i)) * s[j] +
                          (LEAP_AT(right, i, j) - LEAP_AT(right, j, i)) * s[i];
            LEAP_AT(inner, i, j) =
                i == j ? bar.values[i] : ratio(turn, (s[j] - s[i]) * (s[j] + s[i]));
        }
    }
    leap_blas_multiply(bar.u, 1, 1, p.u, inner);
    leap_blas_multiply(d->d_a, 0, 1, bar.u, leap_matrix_transpose(p.v));
    leap_blas_multiply(d->d_a, 1, 1, p.u, leap_matrix_transpose(bar.v));
}

const leap_dense_routine leap_dense_routine_svd = {svd, reverse_svd, 4, true};

static void pseudo_inverse(leap_dense *d)
{
    int m = d->a.rows, n = d->a.cols;
    svd_parts p = split_svd(d, leap_matrix_new(&d->pool, m + 1 + n, n).words);
    leap_blas_svd(&d->pool, d->a, p.u, p.values, p.v);
    for (int j = 0; j < n; j++)
        leap_matrix_scale_column(
            p.v, j, p.values[j] <= m * DBL_EPSILON * p.values[0] ? 0 : 1 / p.values[j]);
    leap_blas_multiply(leap_matrix_over(d->results, n, m), 0, 1, p.v, leap_matrix_transpose(p.u));
}

/* At constant rank (Golub and Pereyra, 1973), for the inverse P and with G = dP':
 * dA = -P' dP P' + (I - A P) G P P' + P' P G (I - P A). */
static void reverse_pseudo_inverse(leap_dense *d)
{
    leap_matrix p = leap_matrix_over(d->results, d->a.cols, d->a.rows);
    leap_matrix bar = leap_matrix_over(d->d_results, d->a.cols, d->a.rows);
    leap_matrix pt = leap_matrix_transpose(p), g = leap_matrix_transpose(bar);
    leap_blas_multiply(d->d_a, 0, 1, g, leap_blas_product(&d->pool, p, pt));
    leap_blas_multiply(d->d_a, 1, -1, d->a, leap_blas_product(&d->pool, p, d->d_a));
    leap_blas_multiply(d->d_a, 1, -1, pt, leap_blas_product(&d->pool, bar, pt));
    leap_matrix pg = leap_blas_product(&d->pool, p, g), inner = leap_matrix_clone(&d->pool, pg);
    leap_blas_multiply(inner, 1, -1, pg, leap_blas_product(&d->pool, p, d->a));
    leap_blas_multiply(d->d_a, 1, 1, pt, inner);
}

const leap_dense_routine leap_dense_routine_pseudo_inverse = {pseudo_inverse,
                                                              reverse_pseudo_inverse, 5, true};
