/* Tests whether a row is a margin (a total, a mean or another statistic of the rows above it), from
 * its numbers, its label and its shape. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_MARGIN_TEST_H
#define LEAP_IO_FORMATS_TABLE_MARGIN_TEST_H

#include "io/formats/table/statistic.h"
#include "io/formats/table/table_impl.h"

/* What is known of one column, from the rows read so far. */
typedef struct {
    leap_moments moments, before_last;
    int64_t last_row;    /* that had a number */
    unsigned statistics; /* a bit for each that its cells have named */
    bool has_gaps, has_repeats;
    leap_labels texts; /* until one is repeated */
} leap_history;

/* A row with a word such as Total or Mean. */
typedef struct {
    leap_row *row;
    int column; /* the one with the word, or -1 */
    leap_statistic statistic;
    int n_words; /* cells with that word for a total */
} leap_named_row;

typedef struct {
    const leap_table *table;
    leap_history *histories; /* [n_columns] */
    bool is_small;           /* otherwise only the wanted columns' moments are up to date */
} leap_rows_above;

typedef enum { LEAP_ROW_OBSERVATION, LEAP_ROW_IN_DOUBT, LEAP_ROW_MARGIN } leap_row_kind;

typedef struct {
    leap_row_kind kind;
    bool is_proved_by_numbers;
    bool may_accompany; /* it may be a margin, if another row beside it is proved to be one */
} leap_margin_test;

/* The cell of any column, wanted or not. */
leap_cell leap_margin_read_cell(const leap_table *table, const leap_row *row, int column);
/* is_new says that no other row has its label. */
leap_margin_test leap_margin_test_named(const leap_rows_above *rows, const leap_named_row *r,
                                        bool is_new);
/* Whether the last row read is a margin, as a spreadsheet's may be with any label or none. */
bool leap_margin_test_last(const leap_rows_above *rows, bool is_suspect);

#endif
