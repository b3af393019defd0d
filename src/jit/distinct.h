/* Estimates, from a sample, how many distinct rows some variables of the data have. Local. */
#ifndef LEAP_JIT_DISTINCT_H
#define LEAP_JIT_DISTINCT_H

#include "compiler/tree/plan.h"

/* As leap_data_view.count_distinct, for a leap_data. Equal data give equal answers. Where a
 * variable cannot be read, every row counts as distinct: its error comes when the program reads it.
 */
leap_estimate leap_count_distinct(const void *data, int n_names, const char *const *names,
                                  int64_t n_rows);

#endif
