#include "runtime/routines/sundials_algebra.h"

#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdint.h>
#include <sunmatrix/sunmatrix_dense.h>

enum { MAX_TERMS = 8 };

/* Inlined where count is a constant, the inner loop unrolls and the outer one takes vectors. */
__attribute__((always_inline)) static inline void combine(int count, const double *c, N_Vector *x,
                                                          N_Vector z)
{
    const double *from[MAX_TERMS];
    double weights[MAX_TERMS], *to = NV_DATA_S(z);
#pragma GCC unroll MAX_TERMS
    for (int k = 0; k < count; k++) {
        from[k] = NV_DATA_S(x[k]);
        weights[k] = c[k];
    }
    int64_t length = NV_LENGTH_S(z);
#pragma omp simd
    for (int64_t i = 0; i < length; i++) {
        double sum = weights[0] * from[0][i];
#pragma GCC unroll MAX_TERMS
        for (int k = 1; k < count; k++)
            sum += weights[k] * from[k][i];
        to[i] = sum;
    }
}

static void scale(double c, N_Vector x, N_Vector z)
{
    combine(1, &c, &x, z);
}

static void linear_sum(double a, N_Vector x, double b, N_Vector y, N_Vector z)
{
    combine(2, (double[]){a, b}, (N_Vector[]){x, y}, z);
}

static int linear_combination(int count, double *c, N_Vector *x, N_Vector z)
{
#define TERMS(n)             \
    case n:                  \
        combine(n, c, x, z); \
        return 0
    switch (count) {
        TERMS(1);
        TERMS(2);
        TERMS(3);
        TERMS(4);
        TERMS(5);
        TERMS(6);
        TERMS(7);
    default:
        combine(MAX_TERMS, c, x, z);
    }
#undef TERMS
    for (int k = MAX_TERMS; k < count; k++)
        linear_sum(1, z, c[k], x[k], z);
    return 0;
}

static void fill(double c, N_Vector z)
{
    for (sunindextype i = 0; i < NV_LENGTH_S(z); i++)
        NV_Ith_S(z, i) = c;
}

static int scale_add_many(int count, double *a, /* NOLINT(readability-non-const-parameter) */
                          N_Vector x, N_Vector *y, N_Vector *z)
{
    for (int k = 0; k < count; k++)
        linear_sum(a[k], x, 1, y[k], z[k]);
    return 0;
}

/* Each element alone must meet the tolerances, so this takes the place of the root mean square. It
 * is infinite for NaN, which asks for a shorter step. */
static double greatest_weighted(N_Vector x, N_Vector weights)
{
    double greatest = 0;
    for (sunindextype i = 0; i < NV_LENGTH_S(x); i++) {
        double term = fabs(NV_Ith_S(x, i) * NV_Ith_S(weights, i));
        if (!(term <= greatest))
            greatest = isnan(term) ? INFINITY : term;
    }
    return greatest;
}

void leap_sundials_start_vector(N_Vector vector)
{
    vector->ops->nvlinearsum = linear_sum;
    vector->ops->nvlinearcombination = linear_combination;
    vector->ops->nvscale = scale;
    vector->ops->nvconst = fill;
    vector->ops->nvscaleaddmulti = scale_add_many;
    vector->ops->nvwrmsnorm = greatest_weighted;
    fill(0, vector);
}

int leap_sundials_solve_blocks(SUNLinearSolver linear, SUNMatrix lu, N_Vector x, N_Vector b,
                               double tolerance)
{
    (void)tolerance;
    const sunindextype n = SM_ROWS_D(lu);
    const sunindextype *pivots = ((SUNLinearSolverContent_Dense)linear->content)->pivots;
    scale(1, b, x);
    for (double *y = NV_DATA_S(x); y < NV_DATA_S(x) + NV_LENGTH_S(x); y += n) {
        for (sunindextype k = 0; k < n; k++) {
            double displaced = y[k];
            y[k] = y[pivots[k]];
            y[pivots[k]] = displaced;
        }
        for (sunindextype k = 0; k < n; k++)
            for (sunindextype i = k + 1; i < n; i++)
                y[i] -= SM_ELEMENT_D(lu, i, k) * y[k];
        for (sunindextype k = n - 1; k >= 0; k--) {
            y[k] /= SM_ELEMENT_D(lu, k, k);
            for (sunindextype i = 0; i < k; i++)
                y[i] -= SM_ELEMENT_D(lu, i, k) * y[k];
        }
    }
    return 0;
}
