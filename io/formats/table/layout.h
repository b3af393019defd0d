/* Finds a table's delimiter and header from its first rows. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_LAYOUT_H
#define LEAP_IO_FORMATS_TABLE_LAYOUT_H

#include "io/formats/table/rows.h"

typedef struct {
    leap_dialect dialect;
    int64_t header_line;
    bool has_row_names; /* in a first column for which the header has no cell, as R writes them */
    bool has_hash; /* the header begins with a # that is no part of a name, as NumPy writes it */
} leap_table_layout;

/* The header's name for a column of the rows below it: "" if it has none, and NULL past its end. */
const char *leap_table_name(const leap_table_layout *layout, const leap_row *header, int column);

/* Looks at the first piece of the text, and does not advance it. */
leap_status leap_table_find_layout(const leap_text *text, const leap_data_options *options,
                                   leap_table_layout *layout, leap_error *err);

#endif
