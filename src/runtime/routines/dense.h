/* Dense algebra through OpenBLAS, with adjoints: what dense.c, solve.c and
 * decompose.c share. The adjoints are those of Giles (2008), where no other is cited. */
#ifndef LEAP_RUNTIME_ROUTINES_DENSE_H
#define LEAP_RUNTIME_ROUTINES_DENSE_H

#include <cblas.h>
#include <lapack.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/dynload.h"

#define LEAP_BLAS_FUNCTIONS(X) \
    X(cblas_dgemm)             \
    X(cblas_dtrsm)             \
    X(dpotrf_)                 \
    X(dgetrf_)                 \
    X(dgetrs_)                 \
    X(dsyevd_)                 \
    X(dgeqrf_)                 \
    X(dorgqr_)                 \
    X(dgesdd_)

typedef struct {
    LEAP_BLAS_FUNCTIONS(LEAP_LIBRARY_MEMBER)
    void (*openblas_set_num_threads)(int n_threads);
    int (*openblas_get_parallel)(void);
} leap_blas;

/* NULL if the library is missing, with a message that says that `user` needs it. */
const leap_blas *leap_blas_open(const char *user, leap_error *err);

/* A view of words that are stored by column, or its transpose. */
typedef struct {
    double *words;
    int rows, cols, stride; /* as stored */
    bool is_transposed;
} leap_matrix;

#define LEAP_AT(m, i, j) ((m).words[(int64_t)(j) * (m).stride + (i)])

/* One sweep of one routine. a is not empty. A reverse must leave a, b and results as they are; it
 * may change d_results, and finds d_a and d_b zeroed. */
typedef struct {
    const leap_blas *blas;
    leap_matrix a, b, d_a, d_b;
    double *results, *d_results;
    double *spare, *spare_end;
} leap_dense;

leap_matrix leap_matrix_over(double *words, int rows, int cols);
leap_matrix leap_matrix_block(leap_matrix m, int row, int col, int rows, int cols);
leap_matrix leap_matrix_transpose(leap_matrix m);
void leap_matrix_fill(leap_matrix m, double value);
void leap_matrix_copy(leap_matrix to, leap_matrix from);
/* Zeroes what lies outside one triangle. */
void leap_matrix_keep(leap_matrix m, CBLAS_UPLO triangle);
/* Overwrites the upper triangle with the lower. */
void leap_matrix_mirror(leap_matrix m);

/* These take spare words. */
leap_matrix leap_dense_new(leap_dense *d, int rows, int cols);
leap_matrix leap_dense_clone(leap_dense *d, leap_matrix m);
leap_matrix leap_dense_product(leap_dense *d, leap_matrix x, leap_matrix y);
int *leap_dense_ints(leap_dense *d, int count);
/* How many are left, for LAPACK's work. */
int leap_dense_room(const leap_dense *d);

/* to = keep * to + scale * x y */
void leap_dense_multiply(const leap_dense *d, leap_matrix to, double keep, double scale,
                         leap_matrix x, leap_matrix y);
/* x = t \ x, or x / t on the right, from the stored triangle of t. */
void leap_dense_divide(const leap_dense *d, leap_matrix x, CBLAS_SIDE side, leap_matrix t,
                       CBLAS_UPLO triangle);

typedef struct {
    void (*forward)(leap_dense *d);
    void (*reverse)(leap_dense *d);
    int spare; /* as a multiple of the words of its arguments and results */
    /* An argument that is not finite gives NaN without a call, as LAPACK may not end on one. */
    bool iterates;
} leap_dense_routine;

extern const leap_dense_routine leap_dense_routine_product, leap_dense_routine_cholesky,
    leap_dense_routine_solve_lower, leap_dense_routine_solve_upper, leap_dense_routine_solve,
    leap_dense_routine_determinant, leap_dense_routine_eigen, leap_dense_routine_qr,
    leap_dense_routine_svd, leap_dense_routine_pseudo_inverse;

#endif
