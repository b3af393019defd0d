#include "io/variable/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"

/* Offsets below this are in memory, so that everyday data need no file. */
#ifndef LEAP_SPOOL_MEMORY_BYTES /* small when fuzzing */
#define LEAP_SPOOL_MEMORY_BYTES (4 << 20)
#endif
enum { MEMORY_BYTES = LEAP_SPOOL_MEMORY_BYTES };

typedef union {
    int8_t bytes[LEAP_SERIES_BLOCK];
    int16_t shorts[LEAP_SERIES_BLOCK];
    int32_t ints[LEAP_SERIES_BLOCK];
} narrow_block;

void leap_spool_clear(leap_spool *spool)
{
    free(spool->memory);
    if (spool->has_file)
        close(spool->descriptor);
    *spool = (leap_spool){.folder = spool->folder};
}

const char *leap_spool_folder(const leap_spool *spool)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen)
        return chosen;
    /* Unlike /tmp, this is rarely in memory. */
    return spool->folder ? spool->folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static leap_status fail_file(const leap_spool *spool, const char *verb, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED,
                     "cannot %s a temporary file in %s: %s; set TMPDIR to a folder with room for "
                     "the data",
                     verb, leap_spool_folder(spool), strerror(errno));
}

leap_status leap_spool_make_file(const leap_spool *spool, char **path, int *descriptor,
                                 leap_error *err)
{
    if (asprintf(path, "%s/leapshard-XXXXXX", leap_spool_folder(spool)) < 0)
        return LEAP_OUT_OF_MEMORY(err);
    *descriptor = mkostemp(*path, O_CLOEXEC);
    if (*descriptor >= 0)
        return LEAP_OK;
    const leap_status status = fail_file(spool, "make", err);
    free(*path);
    return status;
}

static leap_status open_file(leap_spool *spool, leap_error *err)
{
    char *path = NULL;
    const leap_status status = leap_spool_make_file(spool, &path, &spool->descriptor, err);
    if (status != LEAP_OK)
        return status;
    unlink(path);
    free(path);
    spool->has_file = true;
    spool->n_bytes = MEMORY_BYTES;
    return LEAP_OK;
}

static leap_status store(leap_spool *spool, const char *bytes, int64_t n_bytes, int64_t *offset,
                         leap_error *err)
{
    if (!spool->memory)
        spool->memory = malloc(MEMORY_BYTES);
    if (!spool->memory)
        return LEAP_OUT_OF_MEMORY(err);
    if (!spool->has_file && spool->n_bytes + n_bytes > MEMORY_BYTES) {
        const leap_status status = open_file(spool, err);
        if (status != LEAP_OK)
            return status;
    }
    *offset = spool->n_bytes;
    spool->n_bytes += n_bytes;
    if (!spool->has_file) {
        memcpy(spool->memory + *offset, bytes, (size_t)n_bytes);
        return LEAP_OK;
    }
    if (!leap_file_write(spool->descriptor, bytes, (size_t)n_bytes, *offset))
        return fail_file(spool, "write", err);
    return LEAP_OK;
}

static leap_status fetch(const leap_spool *spool, int64_t offset, int64_t n_bytes, void *bytes,
                         leap_error *err)
{
    if (offset < MEMORY_BYTES)
        memcpy(bytes, spool->memory + offset, (size_t)n_bytes);
    else if (!leap_file_read(spool->descriptor, bytes, (size_t)n_bytes, offset))
        return fail_file(spool, "read", err);
    return LEAP_OK;
}

int leap_narrowest_bytes(double value)
{
    if (!(value >= INT32_MIN && value <= INT32_MAX))
        return 8;
    const int32_t whole = (int32_t)value;
    if (whole != value || (whole == 0 && signbit(value)))
        return 8;
    return whole == (int8_t)whole ? 1 : whole == (int16_t)whole ? 2 : 4;
}

static leap_status store_waiting(leap_series *series, leap_error *err)
{
    const bool is_full = (series->n_blocks & (series->n_blocks - 1)) == 0; /* at powers of two */
    if (is_full) {
        void *blocks =
            reallocarray(series->blocks, 2 * (size_t)series->n_blocks + 1, sizeof *series->blocks);
        if (!blocks)
            return LEAP_OUT_OF_MEMORY(err);
        series->blocks = blocks;
    }
    const double *values = series->waiting;
    const int count = series->n_waiting;
    int width = 1;
    for (int i = 0; i < count && width < 8; i++) {
        const int needed = leap_narrowest_bytes(values[i]);
        width = needed > width ? needed : width;
    }
    narrow_block narrow;
    for (int i = 0; i < count && width < 8; i++) {
        if (width == 1)
            narrow.bytes[i] = (int8_t)values[i];
        else if (width == 2)
            narrow.shorts[i] = (int16_t)values[i];
        else
            narrow.ints[i] = (int32_t)values[i];
    }
    leap_series_block *block = &series->blocks[series->n_blocks++];
    *block = (leap_series_block){.value_bytes = width};
    series->value_bytes = width > series->value_bytes ? width : series->value_bytes;
    series->n_waiting = 0;
    return store(series->spool, width == 8 ? (const char *)values : (const char *)&narrow,
                 (int64_t)count * width, &block->offset, err);
}

leap_status leap_series_append(leap_series *series, double value, leap_error *err)
{
    if (series->n_waiting == series->capacity) {
        const int doubled = 2 * series->capacity + 1;
        const int capacity = doubled < series->block_size ? doubled : series->block_size;
        double *waiting = reallocarray(series->waiting, (size_t)capacity, sizeof *waiting);
        if (!waiting)
            return LEAP_OUT_OF_MEMORY(err);
        series->waiting = waiting;
        series->capacity = capacity;
    }
    series->waiting[series->n_waiting++] = value;
    series->count++;
    return series->n_waiting == series->block_size ? store_waiting(series, err) : LEAP_OK;
}

leap_status leap_series_flush(leap_series *series, leap_error *err)
{
    const leap_status status = series->n_waiting > 0 ? store_waiting(series, err) : LEAP_OK;
    free(series->waiting);
    series->waiting = NULL;
    series->capacity = 0;
    return status;
}

leap_status leap_series_read(const leap_series *series, int64_t first, int64_t count,
                             double *values, leap_error *err)
{
    while (count > 0) {
        const leap_series_block *block = &series->blocks[first / series->block_size];
        const int64_t skipped = first % series->block_size, left = series->block_size - skipped;
        const int64_t n = count < left ? count : left;
        const int width = block->value_bytes;
        narrow_block narrow;
        const leap_status status = fetch(series->spool, block->offset + skipped * width, n * width,
                                         width == 8 ? (void *)values : (void *)&narrow, err);
        if (status != LEAP_OK)
            return status;
        for (int64_t i = 0; i < n && width < 8; i++)
            values[i] = width == 1   ? narrow.bytes[i]
                        : width == 2 ? narrow.shorts[i]
                                     : narrow.ints[i];
        first += n;
        values += n;
        count -= n;
    }
    return LEAP_OK;
}

void leap_series_clear(leap_series *series)
{
    /* The folder may be in memory. Where holes cannot be made, the room comes back on closing. */
    for (int64_t i = 0; i + 1 < series->n_blocks; i++) {
        const leap_series_block *block = &series->blocks[i];
        if (block->offset >= MEMORY_BYTES &&
            fallocate(series->spool->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      block->offset, (off_t)series->block_size * block->value_bytes) != 0)
            break;
    }
    free(series->waiting);
    free(series->blocks);
    *series = (leap_series){.spool = series->spool, .block_size = series->block_size};
}
