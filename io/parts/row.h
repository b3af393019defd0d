/* Walks along one row of a table, to write this shard's part of it, read that, or
 * measure it. The file has every vector over the parameters in the program's order. Local. */
#ifndef LEAP_IO_PARTS_ROW_H
#define LEAP_IO_PARTS_ROW_H

#include <stddef.h>

#include "io/parts/columns.h"
#include "kernels/model/parameters.h"

typedef struct {
    leap_columns *file; /* NULL to measure */
    const char *table;
    int64_t index;
    const leap_parameter_layout *layout;
    bool moves_shared; /* what all shards have alike. Each reads that, but only one writes it */
    int64_t at;        /* the values of the field that have been passed */
} leap_row;

/* Goes to the start of a field. */
void leap_row_begin(leap_row *row, const char *field);

/* Each moves the next values of the field. */

/* Those that are the same on every shard. */
void leap_row_move_shared(leap_row *row, void *values, int64_t count);
/* One for each parameter, from a vector in the shard's order. */
void leap_row_move_parameters(leap_row *row, double *vector);
/* The same, for values of any size. */
void leap_row_move_vector(leap_row *row, void *values, size_t value_bytes);
/* One for each local parameter. */
void leap_row_move_locals(leap_row *row, void *values, size_t value_bytes);

#endif
