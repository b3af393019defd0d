/* A variable as the test drivers' command lines give it: TYPE:NAME[:SIZE...]. */
#ifndef LEAP_TESTS_IO_DECLARATION_H
#define LEAP_TESTS_IO_DECLARATION_H

#include <stdlib.h>
#include <string.h>

#include "base/shape.h"

typedef struct {
    const char *type, *name;
    leap_shape shape;
} declaration;

/* The result points into text, which is cut up. */
static inline declaration parse_declaration(char *text)
{
    declaration result = {.type = strsep(&text, ":")};
    result.name = strsep(&text, ":");
    while (text)
        result.shape.dims[result.shape.rank++] = strtoll(strsep(&text, ":"), NULL, 10);
    return result;
}

#endif
