/* Dense matrices as views of memory that the caller owns, and a pool to take them from. Local. */
#ifndef LEAP_LINALG_MATRIX_H
#define LEAP_LINALG_MATRIX_H

#include <stdbool.h>
#include <stdint.h>

/* A view of words that are stored by column, or its transpose. */
typedef struct {
    double *words;
    int rows, cols, stride; /* as stored */
    bool is_transposed;
} leap_matrix;

#define LEAP_AT(m, i, j) ((m).words[(int64_t)(j) * (m).stride + (i)])

typedef enum { LEAP_LOWER, LEAP_UPPER } leap_triangle;

leap_matrix leap_matrix_over(double *words, int rows, int cols);
leap_matrix leap_matrix_block(leap_matrix m, int row, int col, int rows, int cols);
leap_matrix leap_matrix_transpose(leap_matrix m);
/* The sizes of the view, which are the stored ones exchanged if it is transposed. */
int leap_matrix_rows(leap_matrix m);
int leap_matrix_cols(leap_matrix m);

double leap_matrix_sum_squares(leap_matrix m);

void leap_matrix_fill(leap_matrix m, double value);
void leap_matrix_copy(leap_matrix to, leap_matrix from);
void leap_matrix_scale_column(leap_matrix m, int j, double factor);
/* Zeroes what lies outside one triangle. */
void leap_matrix_keep(leap_matrix m, leap_triangle triangle);
/* Overwrites the upper triangle with the lower. */
void leap_matrix_mirror(leap_matrix m);

/* Free words, which matrices are taken from in order. Its owner sizes it beforehand, and to run out
 * is a bug. What is taken from a copy of a pool is free again once the copy is dropped. */
typedef struct {
    double *next, *end;
} leap_matrix_pool;

/* The elements are not initialised. */
leap_matrix leap_matrix_new(leap_matrix_pool *pool, int rows, int cols);
leap_matrix leap_matrix_clone(leap_matrix_pool *pool, leap_matrix m);

#endif
