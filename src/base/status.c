#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void leap_error_set(leap_error *err, const char *format, ...)
{
    leap_error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *err = fresh;
}
