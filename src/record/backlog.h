/* The positions of the draws by which a group's chains may be ahead of the run's slowest chain. The
 * trace is cut to the draws that all chains have, so a checkpoint keeps these. The newest are in
 * memory, and any others in a file without a name, in the trace's folder. Local. */
#ifndef LEAP_RECORD_BACKLOG_H
#define LEAP_RECORD_BACKLOG_H

#include "job/job.h"
#include "record/checkpoint_fields.h"

/* A zeroed one is empty, and takes no draws. */
typedef struct {
    leap_fields_layout layout;
    const leap_output_claim *claim;
    int rank;
    char *newest, *spare; /* blocks of rows */
    int64_t capacity, n_newest, n_filed;
    bool has_file;
    int file;
} leap_backlog;

/* Allocates from the job's memory, whose status the caller checks. The claim must outlive the
 * backlog. */
void leap_backlog_open(leap_backlog *backlog, leap_job *job, const leap_output_claim *claim);
void leap_backlog_close(leap_backlog *backlog);

leap_status leap_backlog_add(leap_backlog *backlog, const leap_ahead_draw *draw,
                             const double *position, leap_error *err);
/* Drops each chain's first n_draws. */
leap_status leap_backlog_prune(leap_backlog *backlog, int64_t n_draws, leap_error *err);

int64_t leap_backlog_count(const leap_backlog *backlog);
/* Copies rows of the layout's table, in the order in which they were added. */
leap_status leap_backlog_read(const leap_backlog *backlog, int64_t first, int64_t count, void *rows,
                              leap_error *err);

#endif
