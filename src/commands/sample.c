/* Draws from the posterior into a trace. The run itself is in sample/run.h. */
#include "commands/commands.h"
#include "sample/run.h"

leap_status leap_run_sample(const leap_command_call *call, leap_error *err)
{
    const leap_sample_request request = {
        .options = &call->options->sampler,
        .output = &call->options->output,
        .job = leap_command_request_job(call),
        .owns_process = call->owns_process,
    };
    return leap_sample_run(call->world, &request, err);
}
