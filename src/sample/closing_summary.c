#include "sample/closing_summary.h"

#include <inttypes.h>

#include "analysis/diagnostics/findings.h"
#include "analysis/diagnostics/summary_print.h"
#include "base/console.h"
#include "base/minmax.h"
#include "sample/algorithms.h"
#include "sample/readers.h"

/* The diagnostics read at most this many numbers and scalars, whatever the model's size. */
enum { CHECKED_NUMBERS = 4 * 1000 * 1000, CHECKED_ROWS = 20000, SHOWN_ROWS = 20 };
/* They hold all the draws of a scalar at once, so they thin a long run: to this many over all the
 * chains, or to this many in each if that is more. */
enum { CHECKED_DRAWS = 40000, CHECKED_CHAIN_DRAWS = 1000 };

static void print_summary(const leap_diagnosis *diagnosis, int64_t thin)
{
    leap_summary_print_brief(diagnosis->checked, SHOWN_ROWS, leap_results());
    fflush(leap_results());
    if (thin > 1)
        fprintf(leap_messages(),
                "this summary uses 1 draw in %" PRId64 "; leapshard summary uses them all\n", thin);
    leap_findings findings;
    leap_findings_list(diagnosis, &findings);
    for (int i = 0; i < findings.count; i++)
        leap_finding_print(&findings.items[i], leap_messages());
}

static leap_status summarise(const leap_job *job, leap_comm *readers, const void *context,
                             leap_error *err)
{
    const leap_record *record = context;
    const int64_t n_most = leap_max(CHECKED_DRAWS / job->n_chains, CHECKED_CHAIN_DRAWS);
    const int64_t thin = (record->n_draws - 1) / n_most + 1;
    const int64_t n_rows = CHECKED_NUMBERS * thin / (job->n_chains * record->n_draws);
    const leap_summary_options options = {
        .max_rows = SHOWN_ROWS + leap_min(n_rows, CHECKED_ROWS), .thin = thin, .comm = readers};
    leap_trace_reader *reader = NULL;
    leap_diagnosis diagnosis = {0};
    leap_summary *summary = NULL;
    leap_status st = leap_trace_reader_open(record->output->path, &reader, err);
    if (readers)
        st = leap_comm_agree(readers, st, err);
    if (st == LEAP_OK)
        st = leap_diagnosis_read(reader, readers, leap_algorithm_find_traits, &diagnosis, err);
    if (st == LEAP_OK)
        st = leap_summary_create(record->output->path, &options, &summary, err);
    diagnosis.checked = summary;
    if (st == LEAP_OK && leap_job_is_root(job))
        print_summary(&diagnosis, thin);
    leap_summary_destroy(summary);
    leap_diagnosis_clear(&diagnosis);
    leap_trace_reader_destroy(reader);
    return st;
}

leap_status leap_closing_summary_print(const leap_job *job, const leap_record *record,
                                       leap_error *err)
{
    if (leap_readers_run(job, 1, summarise, record, err) == LEAP_OK)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_FAILED, "the trace was written, but not read back: %s",
                     err->message);
}
