/* The export command: a trace as CmdStan's CSV files. */
#include "analysis/export/stan_csv.h"
#include "commands/commands.h"
#include "commands/paths.h"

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
