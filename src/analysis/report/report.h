/* A trace as one HTML page, which has no scripts and loads nothing. Local. */
#ifndef LEAP_ANALYSIS_REPORT_REPORT_H
#define LEAP_ANALYSIS_REPORT_REPORT_H

#include <stdio.h>

#include "analysis/diagnostics/diagnosis.h"
#include "io/data_options.h"
#include "io/trace/reader.h"

/* How every report starts. */
#define LEAP_REPORT_MARK "<!DOCTYPE html>\n<!-- leapshard report -->\n"

typedef struct {
    leap_words
        show; /* the scalars that come first, as analysis/diagnostics/selection.h reads them */
    leap_words keep, drop; /* those that are checked */
    int n_threads;
    leap_traits_finder *find_traits;
} leap_report_options;

/* The trace may be unfinished, and may have no draws yet. *headline receives the page's headline,
 * which is static. The stream remembers any error. */
leap_status leap_report_write(leap_trace_reader *reader, const leap_report_options *options,
                              FILE *stream, const char **headline, leap_error *err);

#endif
