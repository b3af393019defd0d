#include "linalg/matrix.h"

#include <assert.h>

leap_matrix leap_matrix_over(double *words, int rows, int cols)
{
    return (leap_matrix){words, rows, cols, rows > 0 ? rows : 1, false};
}

leap_matrix leap_matrix_block(leap_matrix m, int row, int col, int rows, int cols)
{
    return (leap_matrix){&LEAP_AT(m, row, col), rows, cols, m.stride, false};
}

leap_matrix leap_matrix_transpose(leap_matrix m)
{
    m.is_transposed = !m.is_transposed;
    return m;
}

int leap_matrix_rows(leap_matrix m)
{
    return m.is_transposed ? m.cols : m.rows;
}

int leap_matrix_cols(leap_matrix m)
{
    return m.is_transposed ? m.rows : m.cols;
}

double leap_matrix_sum_squares(leap_matrix m)
{
    double squares = 0.0;
    for (int j = 0; j < m.cols; j++) {
        for (int i = 0; i < m.rows; i++)
            squares += LEAP_AT(m, i, j) * LEAP_AT(m, i, j);
    }
    return squares;
}

void leap_matrix_fill(leap_matrix m, double value)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < m.rows; i++)
            LEAP_AT(m, i, j) = value;
}

void leap_matrix_copy(leap_matrix to, leap_matrix from)
{
    for (int j = 0; j < to.cols; j++)
        for (int i = 0; i < to.rows; i++)
            LEAP_AT(to, i, j) = from.is_transposed ? LEAP_AT(from, j, i) : LEAP_AT(from, i, j);
}

void leap_matrix_scale_column(leap_matrix m, int j, double factor)
{
    for (int i = 0; i < m.rows; i++)
        LEAP_AT(m, i, j) *= factor;
}

void leap_matrix_keep(leap_matrix m, leap_triangle triangle)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < m.rows; i++)
            if (triangle == LEAP_LOWER ? i < j : i > j)
                LEAP_AT(m, i, j) = 0;
}

void leap_matrix_mirror(leap_matrix m)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < j; i++)
            LEAP_AT(m, i, j) = LEAP_AT(m, j, i);
}

leap_matrix leap_matrix_new(leap_matrix_pool *pool, int rows, int cols)
{
    leap_matrix m = leap_matrix_over(pool->next, rows, cols);
    pool->next += (int64_t)rows * cols;
    assert(pool->next <= pool->end);
    return m;
}

leap_matrix leap_matrix_clone(leap_matrix_pool *pool, leap_matrix m)
{
    leap_matrix clone = leap_matrix_new(pool, leap_matrix_rows(m), leap_matrix_cols(m));
    leap_matrix_copy(clone, m);
    return clone;
}
