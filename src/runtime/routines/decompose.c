/* Symmetric eigenvalues, QR, singular values and the pseudo-inverse. */
#include <float.h>
#include <math.h>

#include "runtime/routines/dense.h"

static void scale_column(leap_matrix m, int j, double factor)
{
    for (int i = 0; i < m.rows; i++)
        LEAP_AT(m, i, j) *= factor;
}

/* The sign of a unit vector's first element that is clear of rounding error. LAPACK's own choice
 * can differ between the CPUs of one job. */
static double leading_sign(leap_matrix m, int j)
{
    int i = 0;
    while (i + 1 < m.rows && fabs(LEAP_AT(m, i, j)) < 1e-6)
        i++;
    return LEAP_AT(m, i, j) < 0 ? -1 : 1;
}

/* Values that coincide do no harm while nothing depends on their vectors. */
static double ratio(double numerator, double denominator)
{
    return numerator == 0 ? 0 : numerator / denominator;
}

static void eigen(leap_dense *d)
{
    int n = d->a.rows, n_ints = 5 * n + 3, *ints = leap_dense_ints(d, n_ints);
    int room = leap_dense_room(d), info = 0;
    leap_matrix v = leap_matrix_over(d->results + n, n, n);
    leap_matrix_copy(v, d->a);
    d->blas->dsyevd_("V", "L", &n, v.words, &n, d->results, d->spare, &room, ints, &n_ints, &info,
                     1, 1);
    for (int j = 0; j < n; j++)
        scale_column(v, j, leading_sign(v, j));
    if (info != 0)
        leap_matrix_fill(leap_matrix_over(d->results, n, n + 1), NAN);
}

static void reverse_eigen(leap_dense *d)
{
    int n = d->a.rows;
    const double *values = d->results;
    leap_matrix v = leap_matrix_over(d->results + n, n, n);
    leap_matrix inner =
        leap_dense_product(d, leap_matrix_transpose(v), leap_matrix_over(d->d_results + n, n, n));
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            LEAP_AT(inner, i, j) =
                i == j ? d->d_results[i] : ratio(LEAP_AT(inner, i, j), values[j] - values[i]);
    leap_dense_multiply(d, d->d_a, 0, 1, leap_dense_product(d, v, inner), leap_matrix_transpose(v));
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
    int m = d->a.rows, n = d->a.cols, info = 0;
    qr_parts p = split_qr(d, d->results);
    double *scales = leap_dense_new(d, n, 1).words;
    int room = leap_dense_room(d);
    leap_matrix_copy(p.q, d->a);
    d->blas->dgeqrf_(&m, &n, p.q.words, &m, scales, d->spare, &room, &info);
    leap_matrix_copy(p.r, p.q);
    d->blas->dorgqr_(&m, &n, &n, p.q.words, &m, scales, d->spare, &room, &info);
    for (int i = 0; i < n; i++) {
        if (LEAP_AT(p.r, i, i) >= 0)
            continue;
        scale_column(p.q, i, -1);
        for (int j = i; j < n; j++)
            LEAP_AT(p.r, i, j) *= -1;
    }
    leap_matrix_keep(p.r, CblasUpper);
}

/* dA = (dQ + Q M) / R', where the symmetric M has the lower triangle of R dR' - dQ' Q. */
static void reverse_qr(leap_dense *d)
{
    qr_parts p = split_qr(d, d->results), bar = split_qr(d, d->d_results);
    leap_matrix_keep(bar.r, CblasUpper);
    leap_matrix inner = leap_dense_product(d, p.r, leap_matrix_transpose(bar.r));
    leap_dense_multiply(d, inner, 1, -1, leap_matrix_transpose(bar.q), p.q);
    leap_matrix_mirror(inner);
    leap_matrix_copy(d->d_a, bar.q);
    leap_dense_multiply(d, d->d_a, 1, 1, p.q, inner);
    leap_dense_divide(d, d->d_a, CblasRight, leap_matrix_transpose(p.r), CblasUpper);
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

static void decompose(leap_dense *d, svd_parts p)
{
    int k = p.u.cols, *ints = leap_dense_ints(d, 8 * k);
    leap_matrix a = leap_dense_clone(d, d->a), vt = leap_dense_new(d, k, a.cols);
    int room = leap_dense_room(d), info = 0;
    d->blas->dgesdd_("S", &a.rows, &a.cols, a.words, &a.stride, p.values, p.u.words, &p.u.stride,
                     vt.words, &vt.stride, d->spare, &room, ints, &info, 1);
    leap_matrix_copy(p.v, leap_matrix_transpose(vt));
    for (int j = 0; j < k; j++) {
        double sign = info == 0 ? leading_sign(p.v, j) : NAN;
        scale_column(p.u, j, sign);
        scale_column(p.v, j, sign);
        p.values[j] *= fabs(sign);
    }
}

static void svd(leap_dense *d)
{
    decompose(d, split_svd(d, d->results));
}

/* Returns x' bar, and leaves in bar what lies outside the span of x, over the singular values. */
static leap_matrix project(leap_dense *d, leap_matrix x, leap_matrix bar, const double *values)
{
    leap_matrix inside = leap_dense_product(d, leap_matrix_transpose(x), bar);
    leap_dense_multiply(d, bar, 1, -1, x, inside);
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
    leap_matrix inner = leap_dense_new(d, left.rows, left.cols);
    for (int j = 0; j < inner.cols; j++) {
        for (int i = 0; i < inner.rows; i++) {
            double turn = (LEAP_AT(left, i, j) - LEAP_AT(left, j, i)) * s[j] +
                          (LEAP_AT(right, i, j) - LEAP_AT(right, j, i)) * s[i];
            LEAP_AT(inner, i, j) =
                i == j ? bar.values[i] : ratio(turn, (s[j] - s[i]) * (s[j] + s[i]));
        }
    }
    leap_dense_multiply(d, bar.u, 1, 1, p.u, inner);
    leap_dense_multiply(d, d->d_a, 0, 1, bar.u, leap_matrix_transpose(p.v));
    leap_dense_multiply(d, d->d_a, 1, 1, p.u, leap_matrix_transpose(bar.v));
}

const leap_dense_routine leap_dense_routine_svd = {svd, reverse_svd, 4, true};

static void pseudo_inverse(leap_dense *d)
{
    int m = d->a.rows, n = d->a.cols;
    svd_parts p = split_svd(d, leap_dense_new(d, m + 1 + n, n).words);
    decompose(d, p);
    for (int j = 0; j < n; j++)
        scale_column(p.v, j, p.values[j] <= m * DBL_EPSILON * p.values[0] ? 0 : 1 / p.values[j]);
    leap_dense_multiply(d, leap_matrix_over(d->results, n, m), 0, 1, p.v,
                        leap_matrix_transpose(p.u));
}

/* At constant rank (Golub and Pereyra, 1973), for the inverse P and with G = dP':
 * dA = -P' dP P' + (I - A P) G P P' + P' P G (I - P A). */
static void reverse_pseudo_inverse(leap_dense *d)
{
    leap_matrix p = leap_matrix_over(d->results, d->a.cols, d->a.rows);
    leap_matrix bar = leap_matrix_over(d->d_results, d->a.cols, d->a.rows);
    leap_matrix pt = leap_matrix_transpose(p), g = leap_matrix_transpose(bar);
    leap_dense_multiply(d, d->d_a, 0, 1, g, leap_dense_product(d, p, pt));
    leap_dense_multiply(d, d->d_a, 1, -1, d->a, leap_dense_product(d, p, d->d_a));
    leap_dense_multiply(d, d->d_a, 1, -1, pt, leap_dense_product(d, bar, pt));
    leap_matrix pg = leap_dense_product(d, p, g), inner = leap_dense_clone(d, pg);
    leap_dense_multiply(d, inner, 1, -1, pg, leap_dense_product(d, p, d->a));
    leap_dense_multiply(d, d->d_a, 1, 1, pt, inner);
}

const leap_dense_routine leap_dense_routine_pseudo_inverse = {pseudo_inverse,
                                                              reverse_pseudo_inverse, 5, true};
