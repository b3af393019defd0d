/* Text files that appear whole or not at all. Local. */
#ifndef LEAP_IO_OUTPUT_TEXT_FILE_H
#define LEAP_IO_OUTPUT_TEXT_FILE_H

#include <stdio.h>

#include "io/output/claim.h"

/* Starts zeroed. It may have companions: files that take their places together with it. */
typedef struct {
    leap_output_claim claim;
    FILE *stream;
    FILE *companion_stream; /* of the last that was added */
    size_t n_companions;
    struct leap_text_companion *companions;
} leap_text_file;

/* A file at the path may be replaced if overwrite is set, or if it starts with mark, which may be
 * NULL; but never one in HDF5, which may be a trace. */
leap_status leap_text_file_open(leap_text_file *file, const char *path, bool overwrite,
                                const char *mark, leap_error *err);
/* Whether a companion may be written at the path. */
leap_status leap_text_file_check(const char *path, bool overwrite, leap_error *err);
/* Ends any companion before it, and opens companion_stream for one whose path has been checked. */
leap_status leap_text_file_add(leap_text_file *file, const char *path, leap_error *err);
/* Names a companion of the older file, which is to go with it. */
leap_status leap_text_file_drop(leap_text_file *file, const char *path, leap_error *err);
/* Puts the files in place if st is LEAP_OK, and otherwise discards them and returns st. All the old
 * ones go before a new one comes, so a crash never leaves some of each. Accepts a file that is not
 * open. */
leap_status leap_text_file_close(leap_text_file *file, leap_status st, leap_error *err);

#endif
