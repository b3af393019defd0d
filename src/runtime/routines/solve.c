/* Products, Cholesky factors, linear systems and determinants. */
#include <math.h>

#include "runtime/routines/dense.h"

enum { CHOLESKY_BLOCK = 64 };

static void product(leap_dense *d)
{
    leap_blas_multiply(leap_matrix_over(d->results, d->a.rows, d->b.cols), 0, 1, d->a, d->b);
}

static void reverse_product(leap_dense *d)
{
    leap_matrix d_c = leap_matrix_over(d->d_results, d->a.rows, d->b.cols);
    leap_blas_multiply(d->d_a, 0, 1, d_c, leap_matrix_transpose(d->b));
    leap_blas_multiply(d->d_b, 0, 1, leap_matrix_transpose(d->a), d_c);
}

const leap_dense_routine leap_dense_routine_product = {product, reverse_product, 0, false};

static void cholesky(leap_dense *d)
{
    leap_matrix l = leap_matrix_over(d->results, d->a.rows, d->a.rows);
    leap_matrix_copy(l, d->a);
    if (!leap_blas_cholesky(l))
        leap_matrix_fill(l, NAN);
}

static void symmetrise(leap_matrix m)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < j; i++)
            LEAP_AT(m, i, j) = LEAP_AT(m, j, i) = 0.5 * (LEAP_AT(m, i, j) + LEAP_AT(m, j, i));
}

/* Murray (2016), "Differentiation of the Cholesky decomposition": by blocks, from the last. Around
 * a diagonal block D lie R to its left, C below it, and B below R. */
static void reverse_cholesky(leap_dense *d)
{
    int n = d->a.rows;
    leap_matrix l = leap_matrix_over(d->results, n, n), bar = d->d_a;
    leap_matrix_copy(bar, leap_matrix_over(d->d_results, n, n));
    leap_matrix_keep(bar, LEAP_LOWER);
    const leap_matrix_pool unused = d->pool;
    for (int end = n, start = 0; end > 0; end = start, d->pool = unused) {
        start = end > CHOLESKY_BLOCK ? end - CHOLESKY_BLOCK : 0;
        int size = end - start, below = n - end;
        leap_matrix r = leap_matrix_block(l, start, 0, size, start);
        leap_matrix diagonal = leap_matrix_block(l, start, start, size, size);
        leap_matrix r_bar = leap_matrix_block(bar, start, 0, size, start);
        leap_matrix d_bar = leap_matrix_block(bar, start, start, size, size);
        leap_matrix c_bar = leap_matrix_block(bar, end, start, below, size);
        leap_blas_divide_right(c_bar, diagonal, LEAP_LOWER);
        leap_blas_multiply(leap_matrix_block(bar, end, 0, below, start), 1, -1, c_bar, r);
        c_bar = leap_matrix_transpose(c_bar);
        leap_blas_multiply(d_bar, 1, -1, c_bar, leap_matrix_block(l, end, start, below, size));
        leap_matrix_keep(d_bar, LEAP_LOWER);

        leap_matrix both = leap_blas_product(&d->pool, leap_matrix_transpose(diagonal), d_bar);
        leap_matrix_mirror(both);
        leap_blas_divide_left(both, leap_matrix_transpose(diagonal), LEAP_LOWER);
        leap_blas_divide_right(both, diagonal, LEAP_LOWER);
        /* The solves' rounding errors cancel in a gradient only if both triangles are counted. For
         * a nearly singular matrix, one triangle alone is wrong in the leading digits. */
        symmetrise(both);
        leap_blas_multiply(r_bar, 1, -1, c_bar, leap_matrix_block(l, end, 0, below, start));
        leap_blas_multiply(r_bar, 1, -1, both, r);
        for (int j = 0; j < size; j++)
            for (int i = j; i < size; i++)
                LEAP_AT(d_bar, i, j) = LEAP_AT(both, i, j) * (i == j ? 0.5 : 1);
    }
}

const leap_dense_routine leap_dense_routine_cholesky = {cholesky, reverse_cholesky, 1, false};

/* Starts the solution as the right-hand side. */
static leap_matrix start_solution(leap_dense *d)
{
    leap_matrix x = leap_matrix_over(d->results, d->b.rows, d->b.cols);
    leap_matrix_copy(x, d->b);
    return x;
}

static leap_matrix start_reverse_solution(leap_dense *d)
{
    leap_matrix_copy(d->d_b, leap_matrix_over(d->d_results, d->b.rows, d->b.cols));
    return d->d_b;
}

static void finish_reverse_solution(leap_dense *d)
{
    leap_matrix x = leap_matrix_over(d->results, d->b.rows, d->b.cols);
    leap_blas_multiply(d->d_a, 0, -1, d->d_b, leap_matrix_transpose(x));
}

static void solve_lower(leap_dense *d)
{
    leap_blas_divide_left(start_solution(d), d->a, LEAP_LOWER);
}

static void solve_upper(leap_dense *d)
{
    leap_blas_divide_left(start_solution(d), d->a, LEAP_UPPER);
}

static void reverse_triangular(leap_dense *d, leap_triangle triangle)
{
    leap_blas_divide_left(start_reverse_solution(d), leap_matrix_transpose(d->a), triangle);
    finish_reverse_solution(d);
    leap_matrix_keep(d->d_a, triangle);
}

static void reverse_lower(leap_dense *d)
{
    reverse_triangular(d, LEAP_LOWER);
}

static void reverse_upper(leap_dense *d)
{
    reverse_triangular(d, LEAP_UPPER);
}

const leap_dense_routine leap_dense_routine_solve_lower = {solve_lower, reverse_lower, 0, false};
const leap_dense_routine leap_dense_routine_solve_upper = {solve_upper, reverse_upper, 0, false};

static void solve(leap_dense *d)
{
    leap_blas_solve_lu(start_solution(d), leap_blas_factor_lu(&d->pool, d->a));
}

static void divide_by_transpose(leap_dense *d, leap_matrix x)
{
    leap_blas_lu lu = leap_blas_factor_lu(&d->pool, d->a);
    lu.factors = leap_matrix_transpose(lu.factors);
    leap_blas_solve_lu(x, lu);
}

static void reverse_solve(leap_dense *d)
{
    divide_by_transpose(d, start_reverse_solution(d));
    finish_reverse_solution(d);
}

const leap_dense_routine leap_dense_routine_solve = {solve, reverse_solve, 1, true};

static void determinant(leap_dense *d)
{
    const leap_blas_lu lu = leap_blas_factor_lu(&d->pool, d->a);
    double logarithm = 0, sign = 1;
    for (int i = 0; i < d->a.rows; i++) {
        logarithm += log(fabs(LEAP_AT(lu.factors, i, i)));
        if ((LEAP_AT(lu.factors, i, i) < 0) != (lu.pivots[i] != i + 1))
            sign = -sign;
    }
    d->results[0] = logarithm;
    d->results[1] = sign;
}

static void reverse_determinant(leap_dense *d)
{
    for (int i = 0; i < d->a.rows; i++)
        LEAP_AT(d->d_a, i, i) = d->d_results[0];
    divide_by_transpose(d, d->d_a);
}

const leap_dense_routine leap_dense_routine_determinant = {determinant, reverse_determinant, 1,
                                                           true};
