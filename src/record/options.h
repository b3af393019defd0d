/* The options that say which file a command writes, and which variables go into it. */
#ifndef LEAP_RECORD_OPTIONS_H
#define LEAP_RECORD_OPTIONS_H

#include <stdbool.h>

#include "io/data_options.h"

typedef struct {
    const char *path; /* NULL if it was not given */
    bool overwrite;
    leap_words keep, drop, summarise; /* one name each */
} leap_output_options;

#endif
