#include "commands/commands.h"

#include "model/callback.h"
#include "sample/algorithms.h"

/* A caller with a density has divided its data and placed them, so little is left to choose. */
static leap_layout_options lay_out_callback(const leap_command_call *call)
{
    const leap_layout_options *asked = &call->options->layout;
    const bool is_on_host = call->callback->where == LEAP_DENSITY_ON_HOST;
    return (leap_layout_options){
        .n_chains = asked->n_chains,
        .n_shards = asked->n_shards == LEAP_AUTO ? leap_comm_size(call->world) : asked->n_shards,
        .n_threads = 1,
        .device = is_on_host ? LEAP_DEVICE_CPU : LEAP_DEVICE_CUDA,
        .reduce = asked->reduce,
    };
}

leap_job_request leap_command_request_job(const leap_command_call *call)
{
    const leap_run_options *options = call->options;
    const leap_build_options build = {
        .without_jacobian = options->code.no_jacobian,
        .without_gradient =
            !leap_algorithm_has(leap_algorithm_at(options->sampler.algorithm), LEAP_HAS_GRADIENT),
        .collapsing = options->code.no_collapse ? LEAP_COLLAPSE_NEVER : LEAP_COLLAPSE_AUTO,
        .keep = options->output.keep,
        .drop = options->output.drop,
    };
    return (leap_job_request){
        .program_name = call->callback ? LEAP_CALLBACK_NAME : options->input.program,
        .callback = call->callback,
        .data = &options->input.data,
        .seed = options->input.seed,
        .start = {options->input.initial, .remedy = "pass other values with --init"},
        .layout = call->callback ? lay_out_callback(call) : options->layout,
        .build = build,
        .is_generate_only = options->code.for_generate,
    };
}
