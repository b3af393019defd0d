/* Sorting and selection of numbers, none of them NaN. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_ORDER_H
#define LEAP_ANALYSIS_DIAGNOSTICS_ORDER_H

#include <stdint.h>

void leap_sort(double *values, int64_t count);
/* Puts at values[nth] what sorting would, with nothing greater before it and nothing less after. */
void leap_select(double *values, int64_t count, int64_t nth);
/* How many of the sorted values are below the bound. */
int64_t leap_count_below(const double *sorted, int64_t count, double bound);

#endif
