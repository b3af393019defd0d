/* What one cell of a table holds. Private to io/. */
#ifndef LEAP_IO_FORMATS_TABLE_CELL_H
#define LEAP_IO_FORMATS_TABLE_CELL_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    LEAP_CELL_MISSING, /* nothing, or NA in one of its spellings */
    LEAP_CELL_NUMBER,
    LEAP_CELL_WORD, /* one that has a value: TRUE, FALSE, NaN, Inf */
    LEAP_CELL_TEXT,
} leap_cell_kind;

typedef struct {
    leap_cell_kind kind;
    double value;
    /* The decimal mark that the number's spelling implies, or LEAP_DECIMAL_AUTO if none. It is in
     * doubt where it could also separate thousands, as in 1,234. */
    int decimal;
    bool is_in_doubt;
    bool is_grouped; /* the other mark certainly separates its thousands */
} leap_cell;

/* The sign that stands before or after an amount. */
enum { LEAP_UNIT_NONE, LEAP_UNIT_PERCENT, LEAP_UNIT_FIRST_CURRENCY };

/* A zero byte must follow the text. decimal is a LEAP_DECIMAL_ value. */
leap_cell leap_cell_read(const char *text, size_t length, int decimal);
/* The same for a number that may have a percent or currency sign, as in 5%, -$1,200 and 3,50 €.
 * Each currency has a *unit of its own. */
leap_cell leap_cell_read_amount(const char *text, size_t length, int decimal, int *unit);

#endif
