#include "io/text/csv_print.h"

#include <math.h>

#include "io/text/text.h"

const char *leap_spell_not_finite(double value)
{
    if (isnan(value))
        return "NaN";
    return value > 0 ? "Inf" : "-Inf";
}

void leap_csv_print_number(FILE *stream, double value)
{
    char text[LEAP_NUMBER_BYTES];
    if (isfinite(value))
        fwrite(text, 1, leap_text_from_number(value, text), stream);
    else
        fputs(leap_spell_not_finite(value), stream);
}

void leap_csv_print_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputc('"', stream);
}
