/* Reductions whose results depend neither on how the ranks divide the terms nor on their CPUs.
 * Collective. Each count is below 2^31. */
#ifndef LEAP_MPI_SUMS_H
#define LEAP_MPI_SUMS_H

#include "mpi/comm.h"

/* This rank's rows of a table whose columns are to be summed. */
typedef struct {
    const double *values; /* [n_rows][n_columns] */
    int64_t n_rows, n_columns;
    int64_t max_rows; /* that all the ranks have together; the same on each */
} leap_table_part;

/* The terms are added as integers, in units of 2^-62 of max_rows times the column's largest.
 * Infinities and NaN give what they would in any sum. spare has room for 2 n_columns values. sums
 * may be the first row. */
void leap_comm_sum_columns(leap_comm *comm, leap_table_part table, double *sums, int64_t *spare);

/* In place. No value is NaN. */
void leap_comm_greatest(leap_comm *comm, double *values, int64_t count);

/* In place. Each value is 0 on all the ranks but at most one, whose bits they all receive. */
void leap_comm_merge(leap_comm *comm, double *values, int64_t count);

/* In place: the sums over the lower ranks. */
void leap_comm_sum_lower_ranks(leap_comm *comm, int64_t *values, int64_t count);

#endif
