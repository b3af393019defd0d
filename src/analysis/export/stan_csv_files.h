/* The files that share a stem of Stan CSV: STEM_1.csv and so on, and their STEM_1_config.json.
 * Local. */
#ifndef LEAP_ANALYSIS_EXPORT_STAN_CSV_FILES_H
#define LEAP_ANALYSIS_EXPORT_STAN_CSV_FILES_H

#include <stdint.h>

#include "io/output/text_file.h"

#define LEAP_STAN_CSV_CHAIN ".csv"
#define LEAP_STAN_CSV_CONFIG "_config.json"
/* Comments that tell an exported chain from others. */
#define LEAP_STAN_CSV_MODEL "# model = leapshard_model\n"
#define LEAP_STAN_CSV_ID "# id = %" PRId64 "\n"

typedef struct {
    int64_t number; /* of the chain, from 1 */
    bool is_config;
    char path[PATH_MAX];
} leap_stan_csv_file;

leap_stan_csv_file leap_stan_csv_name(const char *stem, int64_t number, bool is_config);

/* Visits each such file that exists, until one visit fails. */
typedef leap_status leap_stan_csv_visit(void *context, const leap_stan_csv_file *file,
                                        leap_error *err);
leap_status leap_stan_csv_list(const char *stem, leap_stan_csv_visit *visit, void *context,
                               leap_error *err);

/* Sets config so that writing n_chains new files also removes what an older export left beyond
 * them. Refuses any other Stan CSV file whose name would make it look like one more chain. */
leap_status leap_stan_csv_drop_older(leap_text_file *config, const char *stem, int64_t n_chains,
                                     bool overwrite, leap_error *err);

#endif
