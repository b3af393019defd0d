/* Prints a summary, for the tests to read.
 *     summarise TRACE table|csv|json [THIN]
 *     summarise TRACE brief MAX_ROWS SHOWN_ROWS    as a run's closing summary, then its findings
 *     summarise TRACE divided    as json, from ranks that divide the chains, and then the counts */
#include <stdbool.h>

#include "analysis/diagnostics/diagnosis.h"
#include "analysis/diagnostics/summary_print.h"
#include "tests/support/check.h"
#include "tests/support/world.h"

static const char *name_of(const leap_summary_row *row)
{
    return row ? row->name : "none";
}

static int summarise_divided(const char *path)
{
    leap_comm *world = begin_world();
    leap_trace_reader *reader = NULL;
    leap_summary *summary = NULL;
    leap_diagnosis d = {0};
    leap_error err;
    CHECK(leap_trace_reader_open(path, &reader, &err) == LEAP_OK);
    CHECK(leap_diagnosis_read(reader, world, NULL, &d, &err) == LEAP_OK);
    CHECK(leap_summary_read(reader, &(leap_summary_options){.comm = world}, &summary, &err) ==
          LEAP_OK);
    if (leap_comm_rank(world) == 0) {
        leap_summary_print_page(&(leap_summary_printer){LEAP_SUMMARY_JSON, .stream = stdout},
                                summary, true);
        printf("%d %d %d\n", (int)d.n_divergent, (int)d.n_stuck, (int)d.n_low_bfmi);
    }
    leap_summary_destroy(summary);
    leap_diagnosis_clear(&d);
    leap_trace_reader_destroy(reader);
    end_world(world);
    return 0;
}

int main(int argc, char **argv)
{
    bool is_brief = argc == 5;
    CHECK(argc >= 3 && argc <= 5);
    if (strcmp(argv[2], "divided") == 0)
        return summarise_divided(argv[1]);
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
