#include "record/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/file.h"

enum { BLOCK_BYTES = 1 << 20 };

static size_t bytes_of(const leap_backlog *backlog, int64_t n_rows)
{
    return (size_t)n_rows * backlog->row_bytes;
}

void leap_backlog_open(leap_backlog *backlog, leap_job *job, const leap_output_claim *claim)
{
    *backlog = (leap_backlog){.claim = claim, .rank = leap_comm_rank(job->grid.world)};
    backlog->row_bytes = sizeof(leap_ahead_draw) + (size_t)job->info->n_parameters * sizeof(double);
    backlog->capacity = (int64_t)(BLOCK_BYTES / backlog->row_bytes) + 1;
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
    memcpy(row, draw, sizeof *draw);
    memcpy(row + sizeof *draw, position, backlog->row_bytes - sizeof *draw);
    return LEAP_OK;
}

/* Reads the filed block that begins at that row into the spare one. Returns its rows, or -1. */
static int64_t read_block(const leap_backlog *backlog, int64_t first, int64_t n_filed)
{
    const int64_t count = leap_min(backlog->capacity, n_filed - first);
    return leap_file_read(backlog->file, backlog->spare, bytes_of(backlog, count),
                          (off_t)bytes_of(backlog, first))
               ? count
               : -1;
}

/* Returns the rows that are left. */
static int64_t prune_block(const leap_backlog *backlog, char *rows, int64_t count, int64_t n_draws)
{
    int64_t n_left = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *row = rows + bytes_of(backlog, i);
        if (((const leap_ahead_draw *)row)->draw >= n_draws)
            memmove(rows + bytes_of(backlog, n_left++), row, backlog->row_bytes);
    }
    return n_left;
}

leap_status leap_backlog_prune(leap_backlog *backlog, int64_t n_draws, leap_error *err)
{
    backlog->n_newest = prune_block(backlog, backlog->newest, backlog->n_newest, n_draws);
    const int64_t n_before = backlog->n_filed;
    backlog->n_filed = 0;
    for (int64_t first = 0; first < n_before; first += backlog->capacity) {
        const int64_t count = read_block(backlog, first, n_before);
        if (count < 0 || !file_rows(backlog, backlog->spare,
                                    prune_block(backlog, backlog->spare, count, n_draws)))
            return fail(backlog, err);
    }
    return LEAP_OK;
}

int64_t leap_backlog_count(const leap_backlog *backlog)
{
    return backlog->n_filed + backlog->n_newest;
}

static void visit_block(const leap_backlog *backlog, char *rows, int64_t count,
                        leap_backlog_visitor *visit, void *context)
{
    for (int64_t i = 0; i < count; i++) {
        leap_ahead_draw *draw = (leap_ahead_draw *)(rows + bytes_of(backlog, i));
        visit(context, draw, (double *)(draw + 1));
    }
}

leap_status leap_backlog_visit(const leap_backlog *backlog, leap_backlog_visitor *visit,
                               void *context, leap_error *err)
{
    for (int64_t first = 0; first < backlog->n_filed; first += backlog->capacity) {
        const int64_t count = read_block(backlog, first, backlog->n_filed);
        if (count < 0)
            return fail(backlog, err);
        visit_block(backlog, backlog->spare, count, visit, context);
    }
    visit_block(backlog, backlog->newest, backlog->n_newest, visit, context);
    return LEAP_OK;
}
