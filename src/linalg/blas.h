/* Products, triangular systems and factorisations, through OpenBLAS's BLAS and LAPACK. Local, and
 * safe on any thread.
 *
 * Each call runs on the calling thread alone, so no result depends on a count of threads. It may
 * depend on the CPU, and on the alignment of the matrices. A factorisation may never end if its
 * matrix is not finite. Those that take a pool use all that is left of it as LAPACK's workspace. */
#ifndef LEAP_LINALG_BLAS_H
#define LEAP_LINALG_BLAS_H

#include "linalg/matrix.h"

enum { LEAP_BLAS_BUFFER_BYTES = 128 << 20 };

/* Under ulimit -v or -d, has OpenBLAS map its buffer, of which it touches little. False if they
 * leave no room for that, and then any other call would never return. */
bool leap_blas_prepare(void);

/* to = keep * to + scale * x y */
void leap_blas_multiply(leap_matrix to, double keep, double scale, leap_matrix x, leap_matrix y);
/* x y, as a new matrix. */
leap_matrix leap_blas_product(leap_matrix_pool *pool, leap_matrix x, leap_matrix y);
/* x = t \ x and x = x / t, from the stored triangle of t. */
void leap_blas_divide_left(leap_matrix x, leap_matrix t, leap_triangle triangle);
void leap_blas_divide_right(leap_matrix x, leap_matrix t, leap_triangle triangle);

/* Overwrites m with its lower Cholesky factor. False if it is not positive definite. */
bool leap_blas_cholesky(leap_matrix m);

/* Least squares by the normal equations: sets weights, and overwrites y with y - x weights. gram is
 * a square of x's columns, to work in. False if those depend on each other. */
bool leap_blas_regress(leap_matrix x, leap_matrix y, leap_matrix weights, leap_matrix gram);

/* L and U in one matrix, and the row that each was exchanged with, counted from 1. */
typedef struct {
    leap_matrix factors;
    int *pivots;
} leap_blas_lu;

leap_blas_lu leap_blas_factor_lu(leap_matrix_pool *pool, leap_matrix a);
/* x = a \ x, or a' \ x if the factors are transposed. */
void leap_blas_solve_lu(leap_matrix x, leap_blas_lu lu);

/* Overwrites q, which is not wide, with the thin Q of its QR decomposition, and r with R. */
void leap_blas_qr(leap_matrix_pool *pool, leap_matrix q, leap_matrix r);

/* These two make the first clear element of each eigenvector, and of each column of v, positive.
 * If the iteration fails, the values are NaN. */

/* Overwrites a symmetric m, given by its lower triangle, with its eigenvectors. The values rise. */
void leap_blas_eigen(leap_matrix_pool *pool, leap_matrix m, double *values);
/* The thin decomposition a = u diag(values) v'. The values fall. */
void leap_blas_svd(leap_matrix_pool *pool, leap_matrix a, leap_matrix u, double *values,
                   leap_matrix v);

#endif
