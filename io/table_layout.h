/* Finds a table's delimiter and header from its first rows. Private to io/. */
#ifndef LEAP_IO_TABLE_LAYOUT_H
#define LEAP_IO_TABLE_LAYOUT_H

#include "io/text.h"

typedef struct {
    char delimiter;
    int64_t header_line;
    bool has_row_names; /* in a first column for which the header has no cell, as R writes them */
} leap_table_layout;

/* Looks at the first piece of the text, and does not advance it. */
leap_status leap_table_find_layout(const leap_text *text, const leap_data_options *options,
                                   leap_table_layout *layout, leap_error *err);

#endif
