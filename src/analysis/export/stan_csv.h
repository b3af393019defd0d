/* A trace's committed draws as the files that CmdStan would have written. Local. */
#ifndef LEAP_ANALYSIS_EXPORT_STAN_CSV_H
#define LEAP_ANALYSIS_EXPORT_STAN_CSV_H

#include <stdio.h>

#include "io/data_options.h"
#include "io/trace/reader.h"

typedef struct {
    const char *stem; /* the files are STEM_1.csv and so on, and STEM_1_config.json */
    bool overwrite;
    leap_words keep, drop; /* whole variables */
} leap_stan_csv_options;

/* Replaces all the files of an older fit, or after a failure to write, none. The path of each CSV
 * file then goes to `listing`. */
leap_status leap_stan_csv_write(leap_trace_reader *reader, const leap_stan_csv_options *options,
                                FILE *listing, leap_error *err);

#endif
