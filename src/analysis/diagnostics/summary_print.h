/* A summary's rows as text. Local. The stream remembers any error. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_SUMMARY_PRINT_H
#define LEAP_ANALYSIS_DIAGNOSTICS_SUMMARY_PRINT_H

#include "analysis/diagnostics/summary.h"

enum { LEAP_SUMMARY_MAX_COLUMNS = 16 };

/* Starts with its format and stream. A table's columns widen if a later page needs that. */
typedef struct {
    leap_summary_format format;
    FILE *stream;
    bool has_begun;
    int name_width, widths[LEAP_SUMMARY_MAX_COLUMNS];
} leap_summary_printer;

/* Only the last page may be empty. */
void leap_summary_print_page(leap_summary_printer *printer, const leap_summary *page, bool is_last);

/* Walks the first per_variable rows of each variable, up to max_rows in all. */
typedef struct {
    const leap_summary *summary;
    int64_t per_variable, max_rows;
    int64_t next, n_of_variable, n_given;
} leap_summary_cursor;

/* Takes as many of each variable as fit in n_rows, but at least one. */
leap_summary_cursor leap_summary_firsts(const leap_summary *summary, int64_t n_rows,
                                        int64_t most_per_variable);
/* NULL after the last. */
const leap_summary_row *leap_summary_next_row(leap_summary_cursor *s);

/* A table of at most max_rows rows, the first few of each variable, and a line that counts the
 * scalars left out, if any are. */
void leap_summary_print_brief(const leap_summary *summary, int64_t max_rows, FILE *stream);

typedef struct {
    char text[32];
} leap_summary_text;

/* The last column, nested R-hat, is shown only for a run with superchains. */
size_t leap_summary_count_columns(const leap_summary *summary);
/* A column's name. */
const char *leap_summary_column(size_t column);
/* As a table shows it. */
leap_summary_text leap_summary_cell(const leap_summary_row *row, size_t column);

#endif
