/* --until-ess. The sync points that judge the ESS come after fixed numbers of draws, so the clock
 * never decides where a run ends. Local, but for the last call. */
#ifndef LEAP_SAMPLE_UNTIL_ESS_H
#define LEAP_SAMPLE_UNTIL_ESS_H

#include "record/record.h"

/* Refuses the option for a job without parameters, which has no sync points, or that writes nothing
 * to judge. */
leap_status leap_until_ess_check(const leap_record *record, const leap_job *job, leap_error *err);

/* The first iteration after this one at which the draws are judged, or INT64_MAX without the
 * option. */
int64_t leap_until_ess_next_sync(const leap_record *record, int64_t n_chains, int64_t iteration);

/* The draws that a chain at this iteration may have by the next sync point. The trace grows by only
 * that much, since a file does not shrink when it is cut. */
int64_t leap_until_ess_count_room(const leap_record *record, int64_t n_chains, int64_t iteration);

/* Collective, and agreed. Judges the committed draws of the run's trace. Shards that divide the
 * parameters divide its values too. */
leap_status leap_until_ess_judge(const leap_record *record, const leap_job *job, bool *is_reached,
                                 leap_error *err);

#endif
