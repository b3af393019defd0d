/* Carries what warm-up has learnt from the chains to the trace. Each rank writes its own part of
 * its own chains, straight from them. */
#ifndef LEAP_RECORD_ADAPTATION_H
#define LEAP_RECORD_ADAPTATION_H

#include "job/job.h"

/* A zeroed one is empty. */
typedef struct {
    leap_tuned_source source; /* for closing the trace */
    /* On rank 0, for messages: the first chain's scalars and stretches, and the transform's words.
     * The owner frees its values. */
    leap_tuned first;
    const leap_job *job;
    const double *(*find_point)(const leap_chain *chain);
} leap_adaptation_record;

/* Collective, and agreed, once the chains have warmed up and will take no further step. Closing the
 * trace then overwrites their trajectories. A chain for which find_point gives NULL keeps its
 * position from the warm start, if there was one. The record must stay at its address. */
leap_status leap_record_adaptation_collect(leap_adaptation_record *record, const leap_job *job,
                                           const double *(*find_point)(const leap_chain *chain),
                                           leap_error *err);

#endif
