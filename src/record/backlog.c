#include "record/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/file.h"

static size_t bytes_of(const leap_backlog *backlog, int64_t n_rows)
{
    return (size_t)n_rows * backlog->layout.row_bytes;
}

void leap_backlog_open(leap_backlog *backlog, leap_job *job, const leap_output_claim *claim)
{
    *backlog = (leap_backlog){.claim = claim, .rank = leap_comm_rank(job->grid.world)};
    leap_fields_describe_draws(&backlog->layout, job->info->n_parameters);
    backlog->capacity = leap_checkpoint_block_rows(&backlog->layout.table);
    backlog->newest = LEAP_ZEROS(&job->memory, char, bytes_of(backlog, backlog->capacity));
    backlog->spare = LEAP_ZEROS(&job->memory, char, bytes_of(backlog, backlog->capacity));
}

void leap_backlog_close(leap_backlog *backlog)
{
    if (backlog->has_file)
        close(backlog->file);
}

static leap_status fail(const leap_backlog *backlog, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot keep draws for %s from rank %d: %s",
                     backlog->claim->checkpoint_path, backlog->rank, strerror(errno));
}

static bool make_file(leap_backlog *backlog)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s-XXXXXX", backlog->claim->draft_path);
    backlog->file = mkostemp(path, O_CLOEXEC);
    backlog->has_file = backlog->file >= 0;
    return backlog->has_file && unlink(path) == 0;
}

static bool file_rows(leap_backlog *backlog, const char *rows, int64_t count)
{
    const off_t end = (off_t)bytes_of(backlog, backlog->n_filed);
    if (!leap_file_write(backlog->file, rows, bytes_of(backlog, count), end))
        return false;
    backlog->n_filed += count;
    return true;
}

leap_status leap_backlog_add(leap_backlog *backlog, const leap_ahead_draw *draw,
                             const double *position, leap_error *err)
{
    if (backlog->capacity == 0)
        return LEAP_OK;
    if (backlog->n_newest == backlog->capacity) {
        if ((!backlog->has_file && !make_file(backlog)) ||
            !file_rows(backlog, backlog->newest, backlog->n_newest))
            return fail(backlog, err);
        backlog->n_newest = 0;
    }
    char *row = backlog->newest + bytes_of(backlog, backlog->n_newest++);
    leap_fields_pack(&backlog->layout, draw, row);
    char *vector = (char *)leap_fields_vectors(&backlog->layout, row);
    memcpy(vector, position, (size_t)(row + backlog->layout.row_bytes - vector));
    return LEAP_OK;
}

/* Returns the rows that are left. */
static int64_t prune_block(const leap_backlog *backlog, char *rows, int64_t count, int64_t n_draws)
{
    int64_t n_left = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *row = rows + bytes_of(backlog, i);
        leap_ahead_draw draw = {0};
        leap_fields_unpack(&backlog->layout, row, &draw);
        if (draw.draw >= n_draws)
            memmove(rows + bytes_of(backlog, n_left++), row, backlog->layout.row_bytes);
    }
    return n_left;
}

leap_status leap_backlog_prune(leap_backlog *backlog, int64_t n_draws, leap_error *err)
{
    backlog->n_newest = prune_block(backlog, backlog->newest, backlog->n_newest, n_draws);
    const int64_t n_before = backlog->n_filed;
    backlog->n_filed = 0;
    for (int64_t first = 0; first < n_before; first += backlog->capacity) {
        const int64_t count = leap_min(backlog->capacity, n_before - first);
        if (!leap_file_read(backlog->file, backlog->spare, bytes_of(backlog, count),
                            (off_t)bytes_of(backlog, first)) ||
            !file_rows(backlog, backlog->spare,
                       prune_block(backlog, backlog->spare, count, n_draws)))
            return fail(backlog, err);
    }
    return LEAP_OK;
}

int64_t leap_backlog_count(const leap_backlog *backlog)
{
    return backlog->n_filed + backlog->n_newest;
}

leap_status leap_backlog_read(const leap_backlog *backlog, int64_t first, int64_t count, void *rows,
                              leap_error *err)
{
    const int64_t n_filed =
        first < backlog->n_filed ? leap_min(count, backlog->n_filed - first) : 0;
    if (!leap_file_read(backlog->file, rows, bytes_of(backlog, n_filed),
                        (off_t)bytes_of(backlog, first)))
        return fail(backlog, err);
    if (count > n_filed)
        memcpy((char *)rows + bytes_of(backlog, n_filed),
               backlog->newest + bytes_of(backlog, first + n_filed - backlog->n_filed),
               bytes_of(backlog, count - n_filed));
    return LEAP_OK;
}
