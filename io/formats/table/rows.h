/* Cuts delimited text into rows of cells, through libcsv. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_ROWS_H
#define LEAP_IO_FORMATS_TABLE_ROWS_H

#include "io/text/text.h"

typedef struct {
    int64_t line;         /* on which it begins, from 1 */
    int n_cells;          /* 0 for an empty line */
    int extent;           /* the cells up to the last that is not empty */
    bool is_ended;        /* by a line break, and not by the end of the text */
    const char *bytes;    /* the cells, less the spaces around them, each followed by a zero byte */
    const size_t *begins; /* [n_cells + 1], in bytes */
    const bool *is_quoted; /* [n_cells] */
} leap_row;

static inline const char *leap_row_text(const leap_row *row, int cell)
{
    return row->bytes + row->begins[cell];
}

static inline size_t leap_row_length(const leap_row *row, int cell)
{
    return row->begins[cell + 1] - row->begins[cell] - 1;
}

/* A copy that outlives the visit, which the caller frees. NULL when memory is exhausted. */
leap_row *leap_row_copy(const leap_row *row);

typedef struct {
    char delimiter;
    bool is_aligned; /* a run of delimiters counts as one, as with spaces that line columns up */
} leap_dialect;

/* Any result but LEAP_OK ends the parse. */
typedef leap_status leap_row_visitor(void *context, const leap_row *row, leap_error *err);

leap_status leap_rows_parse(leap_text *text, leap_dialect dialect, leap_row_visitor *visit,
                            void *context, leap_error *err);

#endif
