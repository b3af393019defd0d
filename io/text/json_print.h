/* Prints JSON values. The stream remembers any error. */
#ifndef LEAP_IO_TEXT_JSON_PRINT_H
#define LEAP_IO_TEXT_JSON_PRINT_H

#include <stdint.h>
#include <stdio.h>

/* In 17 digits, so whole numbers have no point; or as the string "NaN", "Inf" or "-Inf". */
void leap_json_print_number(FILE *stream, double value);
/* Quoted and escaped. */
void leap_json_print_string(FILE *stream, const char *text);
/* Row-major values, nested as in Stan's JSON data. Rank 0 prints one number. */
void leap_json_print_array(FILE *stream, const double *values, int rank, const int64_t *dims);

#endif
