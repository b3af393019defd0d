/* Carries what warm-up has learnt from the chains to the trace, and from a trace to new chains.
 * Local, unless a call says otherwise. */
#ifndef LEAP_RECORD_ADAPTATION_H
#define LEAP_RECORD_ADAPTATION_H

#include "job/job.h"

/* Fills *tuned from all the chains of a run, once they have warmed up. A chain for which find_point
 * gives NULL keeps its position from the warm start, if there was one. The caller frees the values.
 */
leap_status leap_tuning_collect(leap_tuned *tuned, const leap_chain *chains, int64_t n_chains,
                                const double *(*find_point)(const leap_chain *chain),
                                const leap_tuned *warm_start, leap_error *err);

/* Collective, and agreed. Reads and checks the trace of --warm-start, into the job. */
leap_status leap_tuning_read(leap_job *job, const char *path, bool has_warmup, leap_error *err);
/* Before the chains' first meeting. They take the old chains in turn. */
void leap_tuning_seed(const leap_tuned *tuned, bool keeps_step_size, const leap_chain *chains,
                      int64_t n_chains);

#endif
