/* The positions of the draws by which a group's chains may be ahead of the run's slowest chain, as
 * far as this shard holds them. The trace is cut to the draws that all chains have, so a checkpoint
 * keeps these. The newest are in memory, and any others in a file without a name, in the trace's
 * folder. Local. */
#ifndef LEAP_RECORD_BACKLOG_H
#define LEAP_RECORD_BACKLOG_H

#include "job/job.h"
#include "record/checkpoint_fields.h"

/* A zeroed one is empty, and takes no draws. */
typedef struct {
    size_t row_bytes; /* a leap_ahead_draw, and then its position */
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
/* Visits the draws in the order in which they were added. */
typedef void leap_backlog_visitor(void *context, leap_ahead_draw *draw, double *position);
leap_status leap_backlog_visit(const leap_backlog *backlog, leap_backlog_visitor *visit,
                               void *context, leap_error *err);

#endif
