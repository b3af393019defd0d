/* The commands that give one trace another form: summary, report and export. */
#include "analysis/diagnostics/summary.h"
#include "analysis/export/stan_csv.h"
#include "analysis/report/report.h"
#include "commands/commands.h"
#include "commands/paths.h"
#include "io/output/text_file.h"
#include "resources/cores.h"

leap_status leap_run_summary(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    const leap_summary_options wanted = {
        .keep = options->output.keep,
        .drop = options->output.drop,
        .n_threads = leap_cores_choose_alone(options->layout.n_threads),
    };
    return leap_summary_write(options->traces.paths[0], &wanted, options->summary.format,
                              leap_results(), err);
}

leap_status leap_run_report(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    const leap_report_options wanted = {
        .show = options->report.show,
        .keep = options->output.keep,
        .drop = options->output.drop,
        .n_threads = leap_cores_choose_alone(options->layout.n_threads),
    };
    const leap_path_text path = leap_paths_name_output(options, LEAP_WRITES_REPORT);
    leap_trace_reader *reader = NULL;
    leap_text_file file = {0};
    const char *verdict = "";
    leap_status st = leap_trace_reader_open(options->traces.paths[0], &reader, err);
    if (st == LEAP_OK)
        st =
            leap_text_file_open(&file, path.text, options->output.overwrite, LEAP_REPORT_MARK, err);
    if (st == LEAP_OK)
        st = leap_report_write(reader, &wanted, file.stream, &verdict, err);
    st = leap_text_file_close(&file, st, err);
    if (st == LEAP_OK)
        fprintf(leap_results(), "%s: %s\n", path.text, verdict);
    leap_trace_reader_destroy(reader);
    return st;
}

leap_status leap_run_export(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    const leap_path_text stem = leap_paths_name_output(options, LEAP_WRITES_STAN_CSV);
    const leap_stan_csv_options wanted = {stem.text, options->output.overwrite,
                                          options->output.keep, options->output.drop};
    leap_trace_reader *reader = NULL;
    leap_status st = leap_trace_reader_open(options->traces.paths[0], &reader, err);
    if (st == LEAP_OK)
        st = leap_stan_csv_write(reader, &wanted, leap_results(), err);
    if (st == LEAP_OK && leap_trace_reader_state(reader) != LEAP_TRACE_WHOLE)
        fprintf(leap_messages(),
                "warning: the run has not finished, so each file has its %lld draws so far\n",
                (long long)leap_trace_reader_contents(reader)->n_draws);
    leap_trace_reader_destroy(reader);
    return st;
}
