#include "runtime/table.h"

#include <string.h>

#include "runtime/storage.h"

/* Rows pass through buffers of about this many values. */
enum { SLAB_VALUES = 1 << 17 };

leap_table leap_table_of(const leap_array *array, void *memory)
{
    leap_table t = {array, memory, array->rank ? array->dims[0] : 1, 1, 1};
    for (int d = 1; d < array->rank; d++)
        t.n_columns = leap_size(t.n_columns, array->dims[d]);
    t.slab_rows = leap_at_least_one(SLAB_VALUES / leap_at_least_one(t.n_columns));
    return t;
}

bool leap_table_allocate(leap_workspace *w, leap_table *t)
{
    const int64_t padding = t->array->tile > 1 ? t->array->tile : 0;
    const int64_t length = leap_at_least_one(leap_size(t->n_rows + padding, t->n_columns));
    t->memory = leap_storage_allocate(&w->context, leap_words_of(length, t->array->bytes));
    /* Compiled code may read the first element of an empty array, and ignore it. */
    if (t->memory)
        memset(t->memory, 0, sizeof(double));
    return t->memory != NULL;
}

void leap_table_put(char *place, int bytes, int64_t bits)
{
    if (bytes == 1)
        *(int8_t *)place = (int8_t)bits;
    else if (bytes == 2)
        *(int16_t *)place = (int16_t)bits;
    else if (bytes == 4)
        *(int32_t *)place = (int32_t)bits;
    else
        memcpy(place, &bits, sizeof bits);
}

char *leap_table_copy_row(const leap_table *t, int64_t row, char *buffer, bool is_outward)
{
    const size_t bytes = (size_t)t->array->bytes;
    for (int64_t column = 0; column < t->n_columns; column++, buffer += bytes) {
        char *place = leap_table_at(t, row, column);
        memcpy(is_outward ? buffer : place, is_outward ? place : buffer, bytes);
    }
    return buffer;
}
