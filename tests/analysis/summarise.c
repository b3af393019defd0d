/* Prints a summary, for the tests to read.
 *     summarise TRACE table|csv|json [THIN]
 *     summarise TRACE brief MAX_ROWS SHOWN_ROWS    as a run's closing summary, then its findings */
#include <stdbool.h>

#include "analysis/diagnostics/summary_print.h"
#include "tests/support/check.h"

static const char *name_of(const leap_summary_row *row)
{
    return row ? row->name : "none";
}

int main(int argc, char **argv)
{
    bool is_brief = argc == 5;
    CHECK(argc >= 3 && argc <= 5);
    leap_summary_options options = {.max_rows = is_brief ? strtoll(argv[3], NULL, 10) : 0,
                                    .thin = argc == 4 ? strtoll(argv[3], NULL, 10) : 1};
    leap_summary *summary = NULL;
    leap_error err;
    leap_summary_format format = LEAP_SUMMARY_TABLE;
    if (strcmp(argv[2], "table") != 0)
        format = strcmp(argv[2], "csv") == 0 ? LEAP_SUMMARY_CSV : LEAP_SUMMARY_JSON;
    leap_status status = is_brief ? leap_summary_create(argv[1], &options, &summary, &err)
                                  : leap_summary_write(argv[1], &options, format, stdout, &err);
    if (status != LEAP_OK) {
        fprintf(stderr, "%s\n", err.message);
    } else if (is_brief) {
        leap_summary_print_brief(summary, strtoll(argv[4], NULL, 10), stdout);
        printf("%s %s %s\n", name_of(summary->worst_r_hat), name_of(summary->least_ess_bulk),
               name_of(summary->least_ess_tail));
    }
    leap_summary_destroy(summary);
    return (int)status;
}
