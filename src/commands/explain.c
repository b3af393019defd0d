/* Says how a program will run, or prints the code that is made for it. */
#include "base/console.h"
#include "commands/commands.h"
#include "commands/explain_reparam.h"
#include "jit/program.h"
#include "job/inputs.h"
#include "job/job.h"
#include "job/sampler_memory.h"
#include "sample/algorithms.h"
#include "sample/settings.h"

static leap_sampler_settings choose_sampler(const void *settings, int64_t n_parameters,
                                            const leap_parameter_layout *layout)
{
    return leap_settings_for_kernels(settings, n_parameters, layout, 0);
}

/* The size of SMC's state follows from options that only `sample` has. */
static leap_status explain_sampler(const leap_run_options *options, leap_job_request request,
                                   const leap_program *program, const leap_data *data,
                                   const leap_build_options *build, int n_shards, leap_error *err)
{
    leap_sampler_options sampler = options->sampler;
    sampler.n_superchains = LEAP_AUTO;
    leap_run_settings settings;
    leap_footprint f;
    if (!leap_algorithm_has(leap_algorithm_at(options->sampler.algorithm), LEAP_HAS_WARMUP))
        return LEAP_OK;
    leap_status st = leap_settings_resolve(&sampler, &request, &settings, err);
    if (st == LEAP_OK)
        st = leap_program_measure(program, data, build, true, &f, err);
    if (st != LEAP_OK || !(f.n_parameters > 0))
        return st;
    request.choose_sampler = choose_sampler;
    const leap_sampler_bytes bytes = leap_sampler_measure(&request, &settings, &f);
    const double chain =
        leap_bytes_of_shard(bytes.state, n_shards) + leap_bytes_of_shard(bytes.host, n_shards);
    const double resident = chain - leap_bytes_of_shard(bytes.reused, n_shards);
    const double n_own = f.n_parameters - f.n_local_parameters + f.n_local_parameters / n_shards;
    fprintf(
        leap_results(),
        "sampler: at most %.0f bytes for each chain on a shard, which is %.0f for each parameter "
        "there; the memory check reserves %.0f for each chain, and %.0f more in warm-up\n",
        resident, resident / n_own, chain, leap_bytes_of_shard(bytes.warmup, n_shards));
    return LEAP_OK;
}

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
    if (st == LEAP_OK && is_summary && data && !request.is_generate_only)
        st = explain_sampler(options, request, program, data, &build, n_shards, err);
    if (st == LEAP_OK && is_summary && !options->sampler.no_reparam && !request.is_generate_only &&
        leap_algorithm_has(leap_algorithm_at(options->sampler.algorithm), LEAP_HAS_TRANSFORM))
        leap_explain_reparam(program, data, &build, leap_results());
    leap_data_destroy(data);
    leap_program_destroy(program);
    return st;
}
