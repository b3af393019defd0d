/* The end of a sampling run: a short summary, and warnings about what makes it doubtful. */
#ifndef LEAP_RUN_VERDICT_H
#define LEAP_RUN_VERDICT_H

#include "job/job.h"

/* Over all chains, after warm-up. */
typedef struct {
    int64_t n_divergent, n_at_max_depth; /* iterations */
    int64_t n_rejected;                  /* draws, in their generated quantities */
    const leap_error *rejection;         /* why one of those was, if this job saw one */
    bool are_independent;                /* the draws, whose R-hat and ESS then say nothing */
} leap_verdict_counts;

/* Local, on rank 0. Reads the finished trace. */
leap_status leap_verdict_print(const leap_job *job, const leap_verdict_counts *counts,
                               leap_error *err);

/* Local. The part of it about draws whose generated quantities the program rejected. */
void leap_verdict_warn_of_rejections(const leap_job *job, int64_t n_rejected,
                                     const leap_error *reason);

#endif
