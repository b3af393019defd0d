/* Householder reflections (Golub and Van Loan, Matrix Computations, section 5.2). Each sum has one
 * order, whatever the CPU and its vector width, so groups of ranks get the same summary. */
#include "linalg/streaming_qr.h"

#include <float.h>
#include <math.h>

static void add_multiple(double *restrict to, const double *restrict from, double factor,
                         int64_t count)
{
#pragma omp simd
    for (int64_t k = 0; k < count; k++)
        to[k] += factor * from[k];
}

/* Moves the rows' first column into *top. Both have n_left more columns, and rows are n apart. */
static void reflect(double *top, double *rows, int64_t n_rows, int64_t n, int64_t n_left,
                    double *work)
{
    double largest = 0, sum = 0;
    for (int64_t i = 0; i < n_rows; i++)
        largest = fabs(rows[i * n]) > largest ? fabs(rows[i * n]) : largest;
    if (largest < DBL_MIN)
        return;
    const double scale = fabs(*top) > largest ? fabs(*top) : largest, shrink = 1 / scale;
    for (int64_t i = 0; i < n_rows; i++)
        sum += rows[i * n] * shrink * (rows[i * n] * shrink);
    const double norm = scale * sqrt(sum + *top * shrink * (*top * shrink));
    const double head = *top + copysign(norm, *top), tau = fabs(head) / norm, to_unit = 1 / head;
    *top = -copysign(norm, *top);
    for (int64_t k = 0; k < n_left; k++)
        work[k] = top[1 + k];
    for (int64_t i = 0; i < n_rows; i++)
        add_multiple(work, rows + i * n + 1, rows[i * n] * to_unit, n_left);
    add_multiple(top + 1, work, -tau, n_left);
    for (int64_t i = 0; i < n_rows; i++)
        add_multiple(rows + i * n + 1, work, -tau * (rows[i * n] * to_unit), n_left);
}

void leap_streaming_qr_add(double *triangle, int64_t n, double *rows, int64_t n_rows, double *work)
{
    for (int64_t j = 0; j < n; j++)
        reflect(triangle + j * n + j, rows + j, n_rows, n, n - j - 1, work);
}
