/* Carries what warm-up has learnt from the chains to the trace, and from a trace to new chains.
 * Local, unless a call says otherwise. */
#ifndef LEAP_RECORD_ADAPTATION_H
#define LEAP_RECORD_ADAPTATION_H

#include "record/record.h"

/* Collective, and agreed. For chains that have warmed up and settled. Fills the record's tuned and
 * n_climbing on rank 0. */
leap_status leap_tuning_collect(leap_record *record, const leap_job *job, leap_error *err);
/* Says in one line what warm-up has learnt. */
void leap_tuning_describe(const leap_tuned *tuned);

/* Collective, and agreed. Reads and checks the trace of --warm-start, into the job. */
leap_status leap_tuning_read(leap_job *job, const char *path, bool has_warmup, leap_error *err);
/* Before the chains' first meeting. They take the old chains in turn. */
void leap_tuning_seed(const leap_tuned *tuned, bool keeps_step_size, const leap_chain *chains,
                      int64_t n_chains);

#endif
