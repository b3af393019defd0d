/* Cuts delimited text into rows of cells, through libcsv. Private to io/. */
#ifndef LEAP_IO_TABLE_ROWS_H
#define LEAP_IO_TABLE_ROWS_H

#include "io/text.h"

typedef struct {
    int64_t line;         /* on which it begins, from 1 */
    const char *start;    /* its bytes in the text, if it begins in the first piece */
    int n_cells;          /* 0 for an empty line */
    int extent;           /* the cells up to the last that is not empty */
    bool is_ended;        /* by a line break, and not by the end of the text */
    const char *bytes;    /* the cells, less the spaces around them, each followed by a zero byte */
    const size_t *begins; /* [n_cells + 1], in bytes */
} leap_row;

static inline const char *leap_row_text(const leap_row *row, int cell)
{
    return row->bytes + row->begins[cell];
}

static inline size_t leap_row_length(const leap_row *row, int cell)
{
    return row->begins[cell + 1] - row->begins[cell] - 1;
}

/* Any result but LEAP_OK ends the parse. */
typedef leap_status leap_row_visitor(void *context, const leap_row *row, leap_error *err);

leap_status leap_rows_parse(leap_text *text, char delimiter, leap_row_visitor *visit, void *context,
                            leap_error *err);

#endif
