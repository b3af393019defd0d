/* The columns of a CSV or TSV file, as spreadsheets, R and pandas save them. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_TABLE_H
#define LEAP_IO_FORMATS_TABLE_TABLE_H

#include "io/text/text.h"
#include "io/variable/variable.h"

/* Adds each column that has a name. A column of text gets labels, in order of first appearance. */
leap_status leap_table_read(leap_text *text, const leap_data_options *options,
                            leap_variables *variables, leap_error *err);

#endif
