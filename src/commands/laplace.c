/* Draws from the normal distribution that has the log density's mode and curvature, on the
 * unconstrained scale, into a trace. */
#include <inttypes.h>
#include <math.h>

#include "commands/commands.h"
#include "kernels/sampler/integrator.h"
#include "optimize/hessian.h"
#include "record/resume.h"
#include "sample/closing_summary.h"

/* Every rank holds the Hessian, and factorises it. */
enum { MAX_PARAMETERS = 2000 };

typedef struct {
    const leap_laplace_options *options;
    const leap_optimize_options *optimizer;
    leap_job *job;
    leap_record record;
    leap_mode mode;
    leap_hessian hessian;
    double *log_q; /* [the group's chains] */
} approximation;

/* Puts a draw at the chain's position, and returns its log density less that of the mode. */
static double propose(const approximation *a, int64_t c, int64_t draw)
{
    const int64_t n = a->hessian.n;
    leap_chain_state state = {.id = (uint64_t)(a->job->grid.chains.first + c), .iteration = draw};
    const leap_chain chain = {&a->record.settings, &state, NULL};
    double *position = a->job->positions + c * n;
    const double log_q =
        -0.5 * leap_integrator_fill_normal(&chain, LEAP_RANDOM_MOMENTUM, 0, 0, n, position);
    leap_hessian_colour(&a->hessian, position);
    for (int64_t i = 0; i < n; i++)
        position[i] += a->mode.position[i];
    return log_q;
}

/* Collective over the group, and agreed there. The next draw of each of its chains. */
static leap_status add_draws(approximation *a, int64_t index, leap_error *err)
{
    leap_job *job = a->job;
    const int64_t n = a->hessian.n;
    for (int64_t c = 0; c < job->grid.chains.count; c++)
        a->log_q[c] = propose(a, c, index);
    leap_status st = a->options->skips_lp
                         ? LEAP_OK
                         : leap_engine_evaluate(job->engine, job->positions, job->results, 1, err);
    for (int c = 0; st == LEAP_OK && c < job->grid.chains.count; c++) {
        const double lp = a->options->skips_lp ? NAN : job->results[c * (n + 1)];
        leap_draw draw = {
            .chain = c,
            .iteration = index + 1,
            .transition = {.log_density = lp,
                           .energy = NAN,
                           .acceptance_rate = NAN,
                           .step_size = NAN},
            .position = job->positions + c * n,
        };
        st = leap_record_compute_draw(&a->record, job, &draw, a->log_q[c], err);
    }
    return leap_comm_agree(job->grid.group,
                           st == LEAP_OK ? leap_record_status(&a->record, err) : st, err);
}

/* Collective, and agreed. */
static leap_status write_trace(approximation *a, leap_error *err)
{
    leap_job *job = a->job;
    leap_status st = leap_record_open(&a->record, job, a->record.n_draws, err);
    if (st != LEAP_OK)
        return st;
    for (int64_t i = 0; st == LEAP_OK && i < a->options->n_draws; i++)
        st = add_draws(a, i, err);
    st = leap_comm_agree(job->grid.world, st, err);
    const int64_t n_gradients = a->mode.n_gradients + a->hessian.n_gradients +
                                !a->options->skips_lp * job->n_chains * a->options->n_draws;
    a->record.n_lost_starts = a->mode.n_lost_starts;
    a->record.n_lower_starts = a->mode.n_lower_starts;
    return leap_record_close(&a->record, job, n_gradients, st == LEAP_OK, st, err);
}

static leap_status laplace(leap_job *job, void *context, leap_error *err)
{
    approximation *a = context;
    a->job = job;
    if (job->info->n_parameters > MAX_PARAMETERS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "laplace takes at most %d unconstrained parameters, since it holds their "
                         "Hessian, and %s has %" PRId64 "; use optimize or sample",
                         MAX_PARAMETERS, job->request->program_name, job->info->n_parameters);
    a->record.settings = (leap_sampler_settings){.seed = job->seed, .thin = 1};
    a->log_q = LEAP_ZEROS(&job->memory, double, job->grid.chains.count);
    leap_status st = leap_job_check_memory(job, err);
    if (st == LEAP_OK)
        st = leap_resume_check_job(&a->record, job, err);
    if (st == LEAP_OK)
        st = leap_record_plan(&a->record, job, err);
    if (st == LEAP_OK)
        st = leap_mode_find(job, a->optimizer->max_iterations, &a->mode, err);
    if (st == LEAP_OK)
        st = leap_hessian_measure(job, &a->mode, &a->hessian, err);
    if (st == LEAP_OK && a->hessian.shape != LEAP_HESSIAN_PEAK)
        st = LEAP_FAIL(err, LEAP_FAILED, "there is no normal approximation: %s",
                       a->hessian.flaw.message);
    if (st == LEAP_OK)
        st = write_trace(a, err);
    return st == LEAP_OK ? leap_closing_summary_print(job, &a->record, err) : st;
}

leap_status leap_run_laplace(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    leap_job_request request = leap_command_request_job(call);
    approximation a = {
        .options = &options->laplace,
        .optimizer = &options->optimize,
        .record = {.output = &options->output,
                   .n_draws = options->laplace.n_draws,
                   .extra_statistic = "log_q",
                   .computes_draws = true},
    };
    leap_identity *identity = &a.record.identity;
    leap_identity_add_text(identity, "algorithm", "--algorithm", "laplace");
    leap_identity_add_integer(identity, "chains", "--chains", options->layout.n_chains);
    leap_identity_add_integer(identity, "jacobian", "--no-jacobian", !options->code.no_jacobian);
    leap_status st = leap_resume_begin(&a.record, call->world, &request.seed, err);
    if (st == LEAP_OK)
        st = leap_job_run(call->world, &request, laplace, &a, err);
    leap_hessian_free(&a.hessian);
    leap_record_release(&a.record);
    return st;
}
