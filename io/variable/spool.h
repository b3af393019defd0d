/* Numbers parsed from text, kept until they are read: the first few megabytes in memory, and the
 * rest in a temporary file that has no name. Private to io/. */
#ifndef LEAP_IO_VARIABLE_SPOOL_H
#define LEAP_IO_VARIABLE_SPOOL_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

/* Start with {0}, or with a folder for when TMPDIR is not set, which must outlive the spool. */
typedef struct {
    const char *folder;
    char *memory;
    int64_t n_bytes;
    int descriptor;
    bool has_file;
} leap_spool;

void leap_spool_clear(leap_spool *spool);
const char *leap_spool_folder(const leap_spool *spool);
/* Makes an empty file in the spool's folder. The caller unlinks it, and frees *path. */
leap_status leap_spool_make_file(const leap_spool *spool, char **path, int *descriptor,
                                 leap_error *err);

enum { LEAP_SERIES_BLOCK = 8192 };

typedef struct {
    int64_t offset;
    int value_bytes; /* 1, 2 or 4 for integers, 8 for doubles */
} leap_series_block;

/* A sequence of numbers. Start with {.spool = ..., .block_size = ...}, append, flush, then read. */
typedef struct {
    leap_spool *spool;
    int block_size; /* at most LEAP_SERIES_BLOCK: so many values may wait in memory */
    int64_t count;
    int value_bytes; /* the most of any block, or 0 */
    double *waiting;
    int n_waiting, capacity;
    leap_series_block *blocks;
    int64_t n_blocks;
} leap_series;

leap_status leap_series_append(leap_series *series, double value, leap_error *err);
leap_status leap_series_flush(leap_series *series, leap_error *err);
leap_status leap_series_read(const leap_series *series, int64_t first, int64_t count,
                             double *values, leap_error *err);
/* Gives its memory and its part of the file back. */
void leap_series_clear(leap_series *series);

/* The bytes of the narrowest signed integer that holds value, or 8. */
int leap_narrowest_bytes(double value);

#endif
