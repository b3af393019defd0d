/* Says how a program will run, or prints the code that is made for it. */
#include "base/console.h"
#include "commands/commands.h"
#include "commands/explain_reparam.h"
#include "jit/program.h"
#include "job/inputs.h"
#include "job/job.h"
#include "sample/algorithms.h"
#include "sample/settings.h"

leap_status leap_run_explain(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    leap_job_request request = leap_command_request_job(call);
    request.may_have_local_parameters = leap_settings_allow_local_parameters(&options->sampler);
    leap_program *program = NULL;
    leap_data *data = NULL;
    leap_status st = leap_inputs_open_program(&request, &program, err);
    if (st == LEAP_OK && leap_inputs_are_given(request.data))
        st = leap_inputs_open_data(&request, program, &data, err);
    const int n_shards = options->layout.n_shards == LEAP_AUTO ? 1 : (int)options->layout.n_shards;
    const leap_build_options build =
        leap_job_choose_build(&request, (int)options->layout.n_chains, n_shards,
                              options->explain.form == LEAP_EXPLAIN_CUDA);
    if (st == LEAP_OK)
        st = leap_program_explain(program, data, &build, options->explain, n_shards, leap_results(),
                                  err);
    const bool is_summary =
        options->explain.form == LEAP_EXPLAIN_SUMMARY && !options->explain.after;
    if (st == LEAP_OK && is_summary && !options->sampler.no_reparam && !request.is_generate_only &&
        leap_algorithm_has(leap_algorithm_at(options->sampler.algorithm), LEAP_HAS_TRANSFORM))
        leap_explain_reparam(program, data, &build, leap_results());
    leap_data_destroy(data);
    leap_program_destroy(program);
    return st;
}
