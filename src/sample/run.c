#include "sample/run.h"

#include <inttypes.h>
#include <omp.h>

#include "kernels/sampler/sampler.h"
#include "mpi/heartbeat.h"
#include "record/resume.h"
#include "record/warm_start.h"
#include "sample/closing_summary.h"
#include "sample/reparam.h"
#include "sample/until_ess.h"

/* A gradient that reads this many numbers takes most of a run's time. */
enum { COSTLY_NUMBERS = 30000 };

/* Collective, and agreed. */
static leap_status collect_adaptation(leap_sampling_run *s, leap_error *err)
{
    const leap_algorithm *algorithm = s->settings.algorithm;
    const leap_job *job = s->job;
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && algorithm->ended_warmup_early && c < job->grid.chains.count;
         c++) {
        leap_chain chain;
        st = leap_engine_lend(job->engine, c, &chain, err);
        s->record.n_nonstationary += st == LEAP_OK && algorithm->ended_warmup_early(&chain);
    }
    leap_comm_sum_int64(job->grid.peers, &s->record.n_nonstationary, 1);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK)
        st = leap_record_adaptation_collect(&s->record.tuned, job, algorithm->find_typical_point,
                                            err);
    return st;
}

/* Collective, and agreed. */
static leap_status sample_and_save(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    const leap_sampler_settings *settings = &s->record.settings;
    const int64_t n_chains = job->n_chains;
    int64_t n_done = s->record.past.has_chains ? s->batch.n_iterations : 0;
    leap_comm_sum_int64(job->grid.peers, &n_done, 1);
    s->progress = leap_progress_begin(n_chains * settings->n_warmup,
                                      n_chains * leap_sampler_count_iterations(settings), n_done);
    s->progress.has_auto_warmup = s->settings.adapt.ends_when_converged;
    if (s->search)
        leap_progress_set_stage(&s->progress, "looking for modes");
    else
        leap_sample_show_stage(s, NULL);
    leap_loop_keep_ticking(s);
    leap_status st = leap_loop_run(s, err);
    leap_stop_enter(LEAP_STOP_ENDING);
    st = leap_loop_checkpoint(s, leap_comm_agree(job->grid.world, st, err), err);
    leap_progress_clear(&s->progress);
    if (s->has_reached_ess)
        s->progress.n_iterations = s->totals.chains.n_iterations;
    if (leap_job_is_root(job))
        leap_progress_end(&s->progress, s->totals.chains.n_iterations,
                          s->totals.chains.n_divergent);
    if (st == LEAP_OK && leap_count_all(settings) > 0 &&
        leap_trace_count_committed(s->record.trace) > 0)
        st = collect_adaptation(s, err);
    return st;
}

/* Collective, and agreed. Says what stopped the run, and how far it had come. */
static leap_status report_stop(const leap_sampling_run *s, int64_t n_committed, leap_error *err)
{
    leap_error_set(err,
                   "by %s, with %" PRId64 " of %" PRId64 " draws in %s; to continue, run the same "
                   "command with --resume",
                   s->stop_reason ? s->stop_reason : "", n_committed, s->record.n_draws,
                   s->record.output->path);
    return leap_comm_agree(s->job->grid.world, s->stop_reason ? LEAP_STOPPED : LEAP_OK, err);
}

/* Collective. Gives the record what the findings need, beyond the draws. */
static void count_for_findings(leap_sampling_run *s, bool is_finished)
{
    if (leap_job_is_root(s->job)) /* the record sums the ranks' */
        s->record.n_rejected = s->all_counts.n_rejected;
    s->record.n_divergent = s->totals.chains.n_divergent;
    s->record.n_at_max_depth = s->totals.chains.n_at_max_depth;
    bool has_reached_ess = !is_finished || s->record.until_ess == 0 || s->has_reached_ess;
    leap_error ignored; /* the closing summary reads the same trace, and reports any failure */
    s->record.lacks_ess =
        !has_reached_ess &&
        leap_until_ess_judge(&s->record, s->job, &has_reached_ess, &ignored) == LEAP_OK &&
        !has_reached_ess;
}

/* Collective, and agreed. */
static leap_status sample_into_trace(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_record *record = &s->record;
    double begin_s = omp_get_wtime();
    s->has_touched_output = true;
    const int64_t n_room = leap_until_ess_count_room(record, job->n_chains, record->past.iteration);
    leap_status st = leap_record_open(record, job, n_room, err);
    if (st != LEAP_OK)
        return st;
    leap_stop_enter(LEAP_STOP_SAMPLING);
    st = record->past.has_chains ? leap_record_checkpoint_restore_draws(record, job, err)
                                 : leap_record_checkpoint_write_empty(record, job, err);
    leap_loop_count_output(s, begin_s);
    if (st == LEAP_OK)
        st = sample_and_save(s, err);
    const int64_t n_committed = leap_trace_count_committed(record->trace);
    const leap_algorithm *algorithm = s->settings.algorithm;
    if (st == LEAP_OK && n_committed == record->n_draws && algorithm->conclude)
        st = algorithm->conclude(job, &s->settings, &record->settings, &s->conclusion, err);
    record->extra_attributes = s->conclusion.attributes;
    record->n_extra_attributes = s->conclusion.n_attributes;
    const bool is_finished = st == LEAP_OK && n_committed == s->record.n_draws;
    if (st == LEAP_OK && !is_finished && leap_loop_has_ended(s))
        st = LEAP_FAIL(err, LEAP_FAILED, "the chains have ended, but %s lacks some of their draws",
                       s->record.output->path);
    count_for_findings(s, is_finished);
    begin_s = omp_get_wtime();
    st = leap_record_close(record, job, s->totals.chains.n_gradients, is_finished, st, err);
    leap_loop_count_output(s, begin_s);
    return st == LEAP_OK && !is_finished ? report_stop(s, n_committed, err) : st;
}

static void describe_warmup(const leap_tuned *tuned)
{
    const int64_t n_iterations = (int64_t)*leap_tuned_at(tuned, LEAP_TUNED_ITERATIONS, 0);
    if (n_iterations == 0)
        return;
    fprintf(leap_messages(),
            "warm-up took %" PRId64
            " iteration%s; the first chain's step size is %.3g, and the metric ",
            n_iterations, leap_plural(n_iterations),
            *leap_tuned_at(tuned, LEAP_TUNED_STEP_SIZE, 0));
    if (tuned->rank == 0)
        fputs("is diagonal\n", leap_messages());
    else
        fprintf(leap_messages(), "corrects its diagonal in %" PRId64 " direction%s\n", tuned->rank,
                leap_plural(tuned->rank));
    const double dynamics = tuned->has_dynamics ? *leap_tuned_at(tuned, LEAP_TUNED_DYNAMICS, 0) : 0;
    if (dynamics != LEAP_DYNAMICS_LEAPFROG)
        fprintf(leap_messages(), "near normal: the integrator follows the normal part exactly%s\n",
                dynamics == LEAP_DYNAMICS_QUARTER_TURN ? ", and each draw takes a quarter turn"
                                                       : "");
}

/* Collective, and agreed. */
static leap_status print_closing_lines(const leap_sampling_run *s, leap_error *err)
{
    const leap_job *job = s->job;
    if (!leap_job_is_root(job))
        return leap_closing_summary_print(job, &s->record, err);
    const leap_algorithm *algorithm = s->settings.algorithm;
    if (s->record.tuned.first.values && leap_algorithm_has(algorithm, LEAP_HAS_WARMUP))
        describe_warmup(&s->record.tuned.first);
    if (s->record.tuned.first.values)
        leap_reparam_describe(s);
    fprintf(leap_messages(),
            "wrote %" PRId64 " chain%s x %" PRId64 " draw%s to %s, from %" PRId64 " %s%s; "
            "the trace and checkpoints took %.3f of %.3f s\n",
            job->n_chains, leap_plural(job->n_chains), s->record.n_draws,
            leap_plural(s->record.n_draws), s->record.output->path, s->totals.chains.n_gradients,
            leap_algorithm_has(algorithm, LEAP_HAS_GRADIENT) ? "gradient" : "evaluation",
            leap_plural(s->totals.chains.n_gradients), s->record.times.output_s,
            omp_get_wtime() - s->record.times.begin_s);
    const leap_status st = leap_closing_summary_print(job, &s->record, err);
    fputs(s->conclusion.line, leap_results());
    fflush(leap_results());
    return st;
}

/* Collective, and agreed. A metric serves only the coordinates that it was learnt in, so a run that
 * cannot take the earlier one's transform takes its positions alone. */
static leap_status read_warm_start(leap_sampling_run *s, leap_error *err)
{
    const leap_sampler_options *options = s->settings.options;
    leap_tuned *tuned = &s->job->warm_start;
    const leap_status st = leap_warm_start_read(s->job, options->warm_start, options->n_warmup != 0,
                                                &s->settings.adapt.is_warm_start, err);
    if (st != LEAP_OK || tuned->transform_length <= s->record.settings.transform_length)
        return st;
    if (options->n_warmup == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--warm-start: the metric in %s is for a reparameterised program, %s; "
                         "leave out --warmup 0",
                         options->warm_start,
                         options->no_reparam ? "and this run has --no-reparam"
                                             : "which so many chains have no room for");
    s->settings.adapt.is_warm_start = false;
    return LEAP_OK;
}

static leap_status sample(leap_job *job, void *context, leap_error *err)
{
    leap_sampling_run *s = context;
    s->job = job;
    const leap_sampler_options *options = s->settings.options;
    s->record.settings = leap_settings_for_kernels(&s->settings, job->info->n_parameters,
                                                   &job->info->parameters, job->seed);
    s->settings.adapt.has_costly_gradient = job->work.n_numbers >= COSTLY_NUMBERS;
    leap_status st = leap_settings_check_size(&s->settings, job->info->parameters.n_all, err);
    if (st == LEAP_OK)
        st = leap_until_ess_check(&s->record, job, err);
    if (st == LEAP_OK && options->warm_start)
        st = read_warm_start(s, err);
    if (st == LEAP_OK)
        st = leap_resume_check_job(&s->record, job, err);
    if (st == LEAP_OK && s->record.past.is_finished) {
        if (leap_job_is_root(job))
            fprintf(leap_messages(), "%s is finished, so there is nothing to do%s\n",
                    s->record.output->path,
                    leap_algorithm_has(s->settings.algorithm, LEAP_HAS_PARTICLES) ? ""
                    : s->record.past.had_reached_ess ? "; a higher --until-ess would extend it"
                                                     : "; more --draws would extend it");
        return LEAP_OK;
    }
    if (st == LEAP_OK)
        st = leap_sample_start(s, err);
    if (st == LEAP_OK)
        st = sample_into_trace(s, err);
    if (st == LEAP_OK)
        st = print_closing_lines(s, err);
    leap_mode_search_destroy(s->search);
    leap_arena_destroy(s->structure_arena);
    leap_control_destroy(s->control);
    return st;
}

/* Collective, and agreed. A signal may be what made the start fail, as by ending the compiler. */
static leap_status attribute_to_stop(const leap_sampling_run *s, leap_comm *world, leap_status st,
                                     leap_error *err)
{
    const char *reason = st == LEAP_STOPPED ? leap_stop_reason(&s->stop, 0.0) : leap_stop_signal();
    leap_error why;
    leap_error_set(&why, "by %s, before sampling began", reason ? reason : "");
    if (leap_comm_agree(world, reason ? LEAP_STOPPED : LEAP_OK, &why) == LEAP_OK)
        return st;
    *err = why;
    return LEAP_STOPPED;
}

static leap_sampler_settings choose_sampler(const void *context, int64_t n_parameters,
                                            const leap_parameter_layout *layout)
{
    const leap_sampling_run *s = context;
    return leap_settings_for_kernels(&s->settings, n_parameters, layout, 0);
}

leap_status leap_sample_run(leap_comm *world, const leap_sample_request *request, leap_error *err)
{
    const leap_sampler_options *options = request->options;
    leap_sampling_run s = {
        .request = request,
        .record = {.output = request->output,
                   .n_draws = options->n_draws,
                   .until_ess = options->until_ess,
                   .resumes = options->resume,
                   .times.begin_s = omp_get_wtime()},
    };
    leap_status st = leap_settings_resolve(options, &request->job, &s.settings, err);
    if (st != LEAP_OK)
        return st;
    s.record.algorithm = s.settings.algorithm->name;
    leap_settings_identify(&s.settings, &s.record.identity);
    leap_job_request job = request->job;
    job.start = s.settings.start;
    job.choose_sampler = choose_sampler;

    leap_heartbeat *heartbeat = NULL;
    st = leap_stop_begin(&s.stop, world, options->time_limit, err);
    if (st == LEAP_OK && request->owns_process)
        st = leap_heartbeat_create(world, leap_stop_share_signal(), &heartbeat, err);
    if (st == LEAP_OK)
        st = leap_resume_begin(&s.record, world, &job.seed, err);
    job.may_have_local_parameters = leap_settings_allow_local_parameters(options);
    job.has_saved_chains = s.record.past.has_chains;
    job.has_saved_local_parameters = s.record.past.has_local_parameters;
    job.saved_min_local_groups = s.record.past.min_local_groups;
    if (st == LEAP_OK) {
        st = leap_job_run(world, &job, sample, &s, err);
        if (st != LEAP_OK && !s.has_touched_output)
            st = attribute_to_stop(&s, world, st, err);
    }
    leap_stop_enter(LEAP_STOP_ENDING);
    leap_record_release(&s.record);
    leap_heartbeat_destroy(heartbeat);
    return st;
}
