/* The summary command: a trace's estimates and diagnostics, as a table, CSV or JSON. */
#include "analysis/diagnostics/summary.h"
#include "commands/commands.h"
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
