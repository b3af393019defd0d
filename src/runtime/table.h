/* One of generated code's arrays, as rows of columns. Local. */
#ifndef LEAP_RUNTIME_TABLE_H
#define LEAP_RUNTIME_TABLE_H

#include "kernels/model/common.h"
#include "runtime/workspace.h"

typedef struct {
    const leap_array *array;
    char *memory;
    int64_t n_rows, n_columns;
    int64_t slab_rows; /* as many as should pass through a buffer at once */
} leap_table;

leap_table leap_table_of(const leap_array *array, void *memory);
/* Gives the table memory of the workspace's, or records the failure there. */
bool leap_table_allocate(leap_workspace *w, leap_table *t);

static inline char *leap_table_at(const leap_table *t, int64_t row, int64_t column)
{
    return t->memory + leap_tiled(row, column, t->n_columns, t->array->tile) * t->array->bytes;
}

/* Stores the low bytes of an int, or the 8 of a real. */
void leap_table_put(char *place, int bytes, int64_t bits);
/* Copies a row to a buffer, or from it. Returns where it ends there. */
char *leap_table_copy_row(const leap_table *t, int64_t row, char *buffer, bool is_outward);

#endif
