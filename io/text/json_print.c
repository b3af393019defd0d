#include "io/text/json_print.h"

#include <math.h>

void leap_json_print_number(FILE *stream, double value)
{
    if (isnan(value))
        fputs("\"NaN\"", stream);
    else if (isinf(value))
        fputs(value > 0 ? "\"Inf\"" : "\"-Inf\"", stream);
    else
        fprintf(stream, "%.17g", value);
}

void leap_json_print_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\')
            fprintf(stream, "\\%c", *c);
        else if (*c < ' ')
            fprintf(stream, "\\u%04x", *c);
        else
            fputc(*c, stream);
    }
    fputc('"', stream);
}

/* Moves *next past the values that it prints. */
static void print_nested(FILE *stream, const double **next, int rank, const int64_t *dims)
{
    if (rank == 0) {
        leap_json_print_number(stream, *(*next)++);
        return;
    }
    fputc('[', stream);
    for (int64_t i = 0; i < dims[0]; i++) {
        if (i > 0)
            fputs(", ", stream);
        print_nested(stream, next, rank - 1, dims + 1);
    }
    fputc(']', stream);
}

void leap_json_print_array(FILE *stream, const double *values, int rank, const int64_t *dims)
{
    print_nested(stream, &values, rank, dims);
}
