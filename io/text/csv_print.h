/* Prints the cells of a CSV file. The stream remembers any error. */
#ifndef LEAP_IO_TEXT_CSV_PRINT_H
#define LEAP_IO_TEXT_CSV_PRINT_H

#include <stdio.h>

/* "NaN", "Inf" or "-Inf". */
const char *leap_spell_not_finite(double value);

/* In the fewest digits that read back as the same number, or spelt as above. */
void leap_csv_print_number(FILE *stream, double value);
/* Quoted. */
void leap_csv_print_string(FILE *stream, const char *text);

#endif
