// C has no selection, and its sort makes a call for each comparison.
extern "C" {
#include "analysis/diagnostics/order.h"
}

#include <algorithm>

void leap_sort(double *values, int64_t count)
{
    std::sort(values, values + count);
}

void leap_select(double *values, int64_t count, int64_t nth)
{
    std::nth_element(values, values + nth, values + count);
}

int64_t leap_count_below(const double *sorted, int64_t count, double bound)
{
    return std::lower_bound(sorted, sorted + count, bound) - sorted;
}
