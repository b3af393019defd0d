/* The routines of dense algebra, each with its reverse. dense.c dispatches to them, and solve.c and
 * decompose.c define them. The adjoints are those of Giles (2008), where no other is cited. */
#ifndef LEAP_RUNTIME_ROUTINES_DENSE_H
#define LEAP_RUNTIME_ROUTINES_DENSE_H

#include "linalg/blas.h"

/* One sweep of one routine. a is not empty. A reverse must leave a, b and results as they are; it
 * may change d_results, and finds d_a and d_b zeroed. */
typedef struct {
    leap_matrix a, b, d_a, d_b;
    double *results, *d_results;
    leap_matrix_pool pool;
} leap_dense;

typedef struct {
    void (*forward)(leap_dense *d);
    void (*reverse)(leap_dense *d);
    int pool_size; /* as a multiple of the words of its arguments and results */
    /* An argument that is not finite gives NaN without a call, as LAPACK may not end on one. */
    bool iterates;
} leap_dense_routine;

extern const leap_dense_routine leap_dense_routine_product, leap_dense_routine_cholesky,
    leap_dense_routine_solve_lower, leap_dense_routine_solve_upper, leap_dense_routine_solve,
    leap_dense_routine_determinant, leap_dense_routine_eigen, leap_dense_routine_qr,
    leap_dense_routine_svd, leap_dense_routine_pseudo_inverse;

#endif
