/* A table while it is read, and the steps that say what its cells mean. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_TABLE_IMPL_H
#define LEAP_IO_FORMATS_TABLE_TABLE_IMPL_H

#include "io/formats/table/cell.h"
#include "io/formats/table/layout.h"
#include "io/variable/variable.h"

/* Where a cell is, and what it holds. line is 0 if there is none. */
typedef struct {
    int64_t line, row;
    leap_excerpt excerpt;
} leap_place;

/* What the first rows of a column hold. */
typedef struct {
    int n_numbers, n_texts, n_missing;
    int n_codes;  /* texts of two capital letters, such as EU */
    int n_hashed; /* cells that begin with # */
    bool has_bare_number, has_quoted_number;
    bool has_quoted_na, has_other_missing;
    bool begins_with_text;
} leap_profile;

/* What the numbers of a column show about the decimal mark. The arrays are by mark. */
typedef struct {
    int evidence[LEAP_DECIMAL_COMMA + 1];    /* the strongest that it is the decimal one */
    bool has_doubt[LEAP_DECIMAL_COMMA + 1];  /* it stands before three last digits, as in 1,234 */
    bool is_grouped[LEAP_DECIMAL_COMMA + 1]; /* the other mark certainly separates thousands */
    bool is_code;                            /* its name or a cell shows that it holds no amounts */
    /* Of the numbers with a point: 1.10, 1.5, 1.25, 0.5, and any unlike 24.12. */
    bool has_last_zero, has_one_decimal, has_two_decimals, has_fraction_alone, has_other_than_day;
    size_t grouped_length; /* of the last number whose thousands are separated */
} leap_marks;

typedef struct {
    const char *name;        /* "" if it has none */
    leap_variable *variable; /* NULL unless it is wanted */
    bool is_named;           /* by the program or an option */
    bool is_factor;
    leap_profile profile;
    leap_marks marks;
    int decimal; /* the mark with which it is read, if an option or the first rows have settled it
                  */
    /* The rest is for a column that is wanted. */
    int unit;
    bool has_label_na; /* "NA" in quotes is a label */
    bool lists_na;     /* --levels lists NA, so it is a label without quotes too */
    double value;      /* in the row that was read last, or NaN if that is no number */
    leap_place first;
    leap_place *marked; /* NULL, or by decimal mark the first number that implies it */
    bool is_sure;       /* one of its numbers shows the mark beyond doubt */
} leap_column;

typedef struct {
    const char *path;
    const leap_data_options *options;
    leap_variables *variables;
    leap_table_layout layout;
    leap_row *header;
    leap_column *columns; /* with the row names, and up to the last that has a name */
    int n_columns;
    int *wanted; /* the indices of those columns */
    int n_wanted;
    int n_cells;         /* of the header, with the row names */
    int64_t n_rows;      /* that have been read */
    int64_t n_left_out;  /* among them, by a further reading */
    int n_profiled_rows; /* in the profiles */
    int64_t first_line;  /* of a row */
    int n_in_doubt;      /* wanted columns whose own numbers leave the decimal mark open */
} leap_table;

/* profile.c. Reads the header, and goes over the first rows without advancing the text. */
leap_status leap_table_profile(leap_table *table, const leap_text *text, leap_error *err);
/* Whether a row that is not blank is a comment, a decoration, or the header again. */
bool leap_table_skips(const leap_table *table, const leap_row *row);

static inline bool leap_profile_is_numeric(const leap_profile *profile)
{
    return profile->n_numbers > profile->n_texts;
}

/* decimal.c. Takes a cell of a column as evidence of the decimal mark. */
void leap_decimal_observe(leap_column *column, const char *text, leap_cell cell, int unit);
/* Takes the name of a column as evidence. */
void leap_decimal_begin(leap_column *column);
/* After the first rows are profiled: chooses the mark of each column whose numbers are ambiguous.
 */
void leap_decimal_settle(leap_table *table);
/* Notes the mark of a number that has been read from a wanted column. */
leap_status leap_decimal_note(leap_table *table, int column, const leap_row *row, leap_cell cell,
                              leap_error *err);
/* Takes evidence from the columns of a row that are not wanted. */
void leap_decimal_observe_unwanted(leap_table *table, const leap_row *row);
/* After the last row: rejects the columns whose mark is in doubt. */
leap_status leap_decimal_check(const leap_table *table, leap_error *err);

/* margins.c. Rows pass through on their way to `read`, but for the totals, means and the like
 * at the end. Those within the table, and those in doubt, are refused. */
typedef struct leap_margins leap_margins;
typedef leap_status leap_row_reader(leap_table *table, const leap_row *row, leap_error *err);

/* NULL when memory is exhausted. */
leap_margins *leap_margins_create(leap_table *table, leap_row_reader *read);
/* The row has a cell for each column. */
leap_status leap_margins_pass(leap_margins *margins, const leap_row *row, leap_error *err);
/* How many rows have passed, and are not yet read. */
int leap_margins_waiting(const leap_margins *margins);
leap_status leap_margins_finish(leap_margins *margins, leap_error *err);
void leap_margins_destroy(leap_margins *margins);

/* table.c */
leap_place leap_table_place(const leap_table *table, const leap_row *row, int column);
/* Marks the column's variable as unusable. `why` completes "row 3 of column x ...". */
leap_status leap_column_reject(const leap_column *column, leap_place at, const char *why,
                               leap_error *err);

#endif
