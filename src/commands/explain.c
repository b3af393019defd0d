/* Says how a program will run, or prints the code that is made for it. */
#include "base/console.h"
#include "commands/commands.h"
#include "jit/program.h"
#include "job/inputs.h"
#include "job/job.h"

leap_status leap_run_explain(const leap_run_options *options, leap_error *err)
{
    leap_program *program = NULL;
    leap_data *data = NULL;
    leap_status st = leap_program_create(options->input, &program, err);
    if (st == LEAP_OK && options->is_generate_only)
        st = leap_program_slice(program, options->keep, options->drop, err);
    if (st == LEAP_OK && leap_inputs_are_given(options))
        st = leap_inputs_open(options, program, &data, err);
    const leap_build_options build = leap_job_choose_build(
        options, (int)options->n_chains, options->explain_form == LEAP_EXPLAIN_CUDA);
    if (st == LEAP_OK)
        st = leap_program_explain(program, data, &build, (leap_explain_form)options->explain_form,
                                  options->n_shards == LEAP_AUTO ? 1 : (int)options->n_shards,
                                  leap_results(), err);
    leap_data_destroy(data);
    leap_program_destroy(program);
    return st;
}
