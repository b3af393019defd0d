/* The datasets of the group `adaptation`, for its writer and its reader. */
#ifndef LEAP_IO_TRACE_ADAPTATION_IMPL_H
#define LEAP_IO_TRACE_ADAPTATION_IMPL_H

#include "io/trace/adaptation.h"
#include "io/trace/layout.h"

#define LEAP_TUNED_GROUP "adaptation"

/* A local variable's first, n_runs and stride. */
enum { LEAP_TUNED_VARIABLE_WORDS = 3 };

leap_trace_array leap_tuned_describe(const leap_tuned *tuned, leap_tuned_part part);
/* In all the chains. A part without values has no dataset. */
int64_t leap_tuned_count(const leap_tuned *tuned, leap_tuned_part part);

#endif
