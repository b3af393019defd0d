/* Writes indented lines to a stream, which remembers the first error. */
#ifndef LEAP_BASE_WRITER_H
#define LEAP_BASE_WRITER_H

#include <stdio.h>

#include "base/status.h"

typedef struct {
    FILE *stream;
    int depth;
} leap_writer;

void leap_writer_line(leap_writer *w, const char *format, ...) LEAP_PRINTF(2, 3);
/* A line that ends in an opening brace. Later lines are indented until leap_writer_close. */
void leap_writer_open(leap_writer *w, const char *format, ...) LEAP_PRINTF(2, 3);
/* The closing brace, followed by suffix. */
void leap_writer_close(leap_writer *w, const char *suffix);

#endif
