/* The report command: a trace as one HTML page. */
#include "analysis/report/report.h"
#include "commands/commands.h"
#include "commands/paths.h"
#include "io/output/text_file.h"
#include "resources/cores.h"
#include "sample/algorithms.h"

leap_status leap_run_report(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    const leap_report_options wanted = {.show = options->report.show,
                                        .keep = options->output.keep,
                                        .drop = options->output.drop,
                                        .n_threads =
                                            leap_cores_choose_alone(options->layout.n_threads),
                                        .find_traits = leap_algorithm_find_traits};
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
