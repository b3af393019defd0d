#include "runtime/message.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "io/text/json_print.h"

/* A container of empty ones can be as long as any other. */
enum { MAX_ITEMS_SHOWN = 32 };

static void print_number(FILE *stream, double value)
{
    if (isnan(value))
        fputs("nan", stream);
    else
        fprintf(stream, "%.15g", value);
}

/* Moves *next past what it prints. Returns false if it left the rest out. */
static bool print_container(FILE *stream, long rank, const double *sizes, const double **next,
                            const double *end)
{
    if (rank == 0) {
        print_number(stream, *(*next)++);
        return true;
    }
    bool is_whole = true;
    fputc('[', stream);
    for (int64_t i = 0; i < (int64_t)sizes[0] && is_whole; i++) {
        fputs(i > 0 ? "," : "", stream);
        is_whole = *next < end && i < MAX_ITEMS_SHOWN;
        if (is_whole)
            is_whole = print_container(stream, rank - 1, sizes + 1, next, end);
        else
            fputs("...", stream);
    }
    fputc(']', stream);
    return is_whole;
}

void leap_message_print(FILE *stream, const char *format, const double *values)
{
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            fputc(*format, stream);
        } else if (*format == 'v') {
            print_number(stream, *values++);
        } else {
            char *rest = NULL;
            long rank = strtol(format + 1, &rest, 10);
            const double *sizes = values, *next = sizes + rank;
            values = next + strtol(rest + 1, &rest, 10);
            print_container(stream, rank, sizes, &next, values);
            format = rest;
        }
    }
}

void leap_message_store(FILE *stream, const char *format, const double *values)
{
    if (strcmp(format, "%=%v") == 0)
        leap_json_print_number(stream, *values);
    else
        fputs(format + strlen("%="), stream);
}
