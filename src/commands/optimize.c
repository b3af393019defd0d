/* The optimize command: finds the mode of the log density, and prints the values of a draw there.
 */

#include "analysis/diagnostics/findings.h"
#include "commands/commands.h"
#include "io/text/json_print.h"
#include "job/gather_draw.h"
#include "model/values_json.h"
#include "optimize/hessian.h"

/* With more, checking the mode would cost several times as much as finding it. */
enum { MAX_CHECKED_PARAMETERS = 200 };

/* Collective, and agreed. Refuses a saddle, and warns of a flat direction. A kink counts as a mode.
 */
static leap_status check_mode(leap_job *job, const leap_mode *mode, leap_error *err)
{
    if (job->info->n_parameters > MAX_CHECKED_PARAMETERS)
        return LEAP_OK;
    leap_hessian hessian;
    leap_status st = leap_hessian_measure(job, mode, &hessian, err);
    if (st == LEAP_OK && hessian.shape == LEAP_HESSIAN_SADDLE)
        st = LEAP_FAIL(err, LEAP_FAILED, "%s", hessian.flaw.message);
    else if (st == LEAP_OK && hessian.shape == LEAP_HESSIAN_FLAT)
        leap_job_warn(job, "%s", hessian.flaw.message);
    leap_hessian_free(&hessian);
    return leap_comm_agree(job->grid.world, st, err);
}

/* Collective over the first group. */
static leap_status print(leap_job *job, const leap_mode *mode, leap_error *err)
{
    leap_gathered_draw draw;
    bool is_rejected = false;
    leap_status st =
        leap_comm_agree(job->grid.group, leap_gathered_draw_init(&draw, job, err), err);
    if (st == LEAP_OK)
        st = leap_gathered_draw_write(&draw, job, mode->position, 0, &is_rejected, err);
    if (st == LEAP_OK && leap_job_is_root(job)) {
        if (is_rejected)
            leap_job_warn(job,
                          "the program rejected the generated quantities, which are all "
                          "NaN:\n%s",
                          err->message);
        FILE *stream = leap_results();
        fputs("{\"lp__\": ", stream);
        leap_json_print_number(stream, mode->lp);
        leap_values_print_members(stream, job->program, &draw.info, draw.values, ",\n ", ",\n ");
        fputs("}\n", stream);
    }
    return st;
}

static void warn_of_other_starts(const leap_job *job, const leap_mode *mode)
{
    const leap_finding findings[] = {
        leap_finding_of_lost_starts(mode->n_lost_starts, job->n_chains),
        leap_finding_of_lower_starts(mode->n_lower_starts, job->n_chains),
    };
    for (size_t i = 0; leap_job_is_root(job) && i < LEAP_COUNT(findings); i++)
        leap_finding_print(&findings[i], leap_messages());
}

static leap_status optimize(leap_job *job, void *context, leap_error *err)
{
    const int64_t *max_iterations = context;
    leap_mode mode;
    leap_status st = leap_mode_find(job, *max_iterations, &mode, err);
    if (st == LEAP_OK) {
        warn_of_other_starts(job, &mode);
        st = check_mode(job, &mode, err);
    }
    if (st == LEAP_OK && job->grid.group_index == 0)
        st = print(job, &mode, err);
    return st;
}

leap_status leap_run_optimize(const leap_command_call *call, leap_error *err)
{
    leap_job_request request = leap_command_request_job(call);
    request.build.without_jacobian = !call->options->optimize.with_jacobian;
    int64_t max_iterations = call->options->optimize.max_iterations;
    return leap_job_run(call->world, &request, optimize, &max_iterations, err);
}
