#include "base/writer.h"

#include <stdarg.h>

static void put(leap_writer *w, const char *format, va_list arguments, const char *end)
{
    fprintf(w->stream, "%*s", 4 * w->depth, "");
    vfprintf(w->stream, format, arguments);
    fputs(end, w->stream);
}

void leap_writer_line(leap_writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(w, format, arguments, "\n");
    va_end(arguments);
}

void leap_writer_open(leap_writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(w, format, arguments, " {\n");
    va_end(arguments);
    w->depth++;
}

void leap_writer_close(leap_writer *w, const char *suffix)
{
    w->depth--;
    leap_writer_line(w, "}%s", suffix);
}
