/* A trace's committed draws as the files that CmdStan would have written. Local. */
#ifndef LEAP_ANALYSIS_STAN_CSV_H
#define LEAP_ANALYSIS_STAN_CSV_H

#include <stdio.h>

#include "io/data_options.h"
#include "io/trace_reader.h"

typedef struct {
    const char *stem; /* the files are STEM_1.csv and so on, and STEM_1_config.json */
    bool overwrite;
    leap_words keep, drop; /* whole variables */
} leap_stan_csv_options;

/* Writes nothing if any of the files may not be replaced. Each CSV file's path goes to `listing`,
 * once it is whole. */
leap_status leap_stan_csv_write(leap_trace_reader *reader, const leap_stan_csv_options *options,
                                FILE *listing, leap_error *err);

#endif
