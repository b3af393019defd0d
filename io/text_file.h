/* A text file that appears whole or not at all. Local. */
#ifndef LEAP_IO_TEXT_FILE_H
#define LEAP_IO_TEXT_FILE_H

#include <stdio.h>

#include "io/trace_claim.h"

/* Starts zeroed. */
typedef struct {
    leap_trace_claim claim;
    FILE *stream;
} leap_text_file;

/* A file at the path may be replaced if overwrite is set, or if it starts with mark, which may be
 * NULL; but never one in HDF5, which may be a trace. */
leap_status leap_text_file_open(leap_text_file *file, const char *path, bool overwrite,
                                const char *mark, leap_error *err);
/* Puts the file in place if st is LEAP_OK, and otherwise discards it and returns st. Accepts a
 * file that is not open. */
leap_status leap_text_file_close(leap_text_file *file, leap_status st, leap_error *err);
/* Whether leap_text_file_open would succeed without a mark. */
leap_status leap_text_file_check(const char *path, bool overwrite, leap_error *err);

#endif
