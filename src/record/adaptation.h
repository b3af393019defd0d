/* Carries what warm-up has learnt from the chains to the trace, and from a trace to new chains.
 * Local, unless a call says otherwise. */
#ifndef LEAP_RECORD_ADAPTATION_H
#define LEAP_RECORD_ADAPTATION_H

#include "job/job.h"

/* Fills *tuned from all the chains of a run, once they have warmed up. A chain for which find_point
 * gives NULL keeps its position from the warm start, if there was one. The caller frees the values.
 */
leap_status leap_record_adaptation_collect(leap_tuned *tuned, const leap_chain *chains,
                                           int64_t n_chains,
                                           const double *(*find_point)(const leap_chain *chain),
                                           const leap_tuned *warm_start, leap_error *err);

/* Collective, and agreed. Reads and checks the trace of --warm-start, into the job. */
leap_status leap_record_adaptation_read(leap_job *job, const char *path, bool has_warmup,
                                        leap_error *err);
/* Gives new chains the metrics and step sizes of a warm start, at their first sync point. Chain c
 * takes those of the old chain c modulo their number. */
void leap_record_adaptation_seed(const leap_tuned *tuned, bool keeps_step_size, bool may_split,
                                 const leap_chain *chains, int64_t n_chains, leap_comm *shards);

#endif
