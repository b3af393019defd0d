/* Holds the draws of a block of a trace's scalars, for threads or ranks to work on. Local, unless a
 * call says otherwise. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_SCALARS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_SCALARS_H

#include "analysis/diagnostics/statistics.h"
#include "io/trace/reader.h"

enum { LEAP_SCALARS_MOST = 2048 }; /* in a block */

typedef struct leap_scalars leap_scalars;

/* A block takes about n_bytes, or one scalar if that is more. The reader has draws, and must
 * outlive the result, which is NULL when memory is exhausted. */
leap_scalars *leap_scalars_create(leap_trace_reader *reader, const leap_division *division,
                                  int64_t n_bytes, int n_threads);
void leap_scalars_destroy(leap_scalars *scalars);
/* The most scalars in a block. */
int64_t leap_scalars_capacity(const leap_scalars *scalars);

/* Collective over the division, and agreed. Reads the entry's elements from first on: *count of
 * them, from 1 to max_count. */
leap_status leap_scalars_read(leap_scalars *scalars, const leap_trace_entry *entry, int64_t first,
                              int64_t max_count, int64_t *count, leap_error *err);

/* Collective over the division, on whose first rank the result holds. Gives the statistics of the
 * block's elements[count], until the next call. n_superchains may be 0. */
const leap_statistics *leap_scalars_estimate(leap_scalars *scalars, const int64_t *elements,
                                             int64_t count, int64_t n_superchains);

/* The fewest draws that a chain's summary covers, in the last block that was estimated. It must be
 * of a summarised variable. */
int64_t leap_scalars_count_summarised(const leap_scalars *scalars);

/* draws is [n_chains][n_draws]. Several threads call this at once, each with its own estimator. */
typedef void leap_scalar_work(void *context, int64_t i, leap_estimator *estimator,
                              const double *draws);

/* Works on the block's element elements[i], or i if elements is NULL, for each i below count.
 * The block has draws, of all the chains. */
void leap_scalars_visit(leap_scalars *scalars, const int64_t *elements, int64_t count,
                        leap_scalar_work *work, void *context);

#endif
