/* A sampling run, from its options to its closing words. Its loop is in sample/loop.c. */
#include <inttypes.h>
#include <omp.h>

#include "base/console.h"
#include "commands/closing_summary.h"
#include "commands/commands.h"
#include "kernels/sampler/sampler.h"
#include "mpi/heartbeat.h"
#include "optimize/initial_ascent.h"
#include "optimize/initial_points.h"
#include "record/adaptation.h"
#include "record/resume.h"
#include "sample/algorithms.h"
#include "sample/loop.h"
#include "sample/settings.h"
#include "sample/until_ess.h"

/* Enough to see that a posterior is flat, before an older trace has been replaced. */
enum { TRIAL_STEPS = 32 };
/* A start that is this short is not shown, and is finished whatever the time limit. */
static const double short_start_s = 1.0;

/* The library's caller may not expect messages from a thread that it did not ask for. */
static void keep_ticking(leap_sampling_run *s)
{
    if (leap_job_is_root(s->job) && s->owns_process)
        leap_progress_keep_ticking(&s->progress);
}

/* Collective, and agreed. Gives the engine its chains, new or as they were. */
static leap_status begin_chains(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    if (s->record.past.has_chains) {
        leap_progress_set_stage(&s->progress, "restoring the chains");
        leap_status st = leap_record_checkpoint_restore_chains(&s->record, job, &s->counts, err);
        if (job->grid.group_index > 0)
            s->counts = (leap_record_checkpoint_counts){0};
        return st;
    }
    leap_progress_set_stage(&s->progress, "finding starting points");
    leap_status st = leap_start_find(job, &s->counts.n_start_gradients, err);
    leap_progress_set_stage(&s->progress, "approaching the typical set");
    if (st == LEAP_OK && s->record.settings.n_warmup > 0 && !leap_rounds_are_of_smc(s) &&
        s->options.algorithm != LEAP_ALGORITHM_METROPOLIS)
        st = leap_initial_ascent(job, &s->counts.n_start_gradients, err);
    if (st == LEAP_OK)
        st = leap_engine_begin(job->engine, &s->record.settings, job->positions, job->results, err);
    st = leap_comm_agree(job->grid.world, st, err);
    const bool syncs = job->info->n_parameters > 0 && s->record.settings.max_modes == 0;
    return st == LEAP_OK && syncs ? leap_rounds_sync(s, err) : st;
}

/* Collective, and agreed in the group. An interruption is left for the first round, which
 * saves the chains. */
static leap_status take_first_steps(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_progress_set_stage(&s->progress, "taking the first steps");
    leap_status st = leap_search_create(job, &s->record.settings, &s->search, err);
    if (st == LEAP_OK && s->search)
        st = leap_search_advance(s->search, 0.0, &s->batch, err);
    else if (st == LEAP_OK)
        st = leap_engine_advance(job->engine, s->record.past.has_chains ? 1 : TRIAL_STEPS,
                                 s->stop.deadline_s - omp_get_wtime(), &s->batch, err);
    return st == LEAP_STOPPED ? LEAP_OK : st;
}

/* Collective, and agreed. Everything that can fail without touching the output. */
static leap_status begin(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_status st = leap_rounds_are_of_smc(s) ? leap_evidence_check(job, err) : LEAP_OK;
    if (st == LEAP_OK)
        st = leap_record_plan(&s->record, job, err);
    if (st != LEAP_OK)
        return st;
    s->progress = leap_progress_begin(0, 1, 0);
    s->progress.next_s = short_start_s;
    s->earliest_limit_s = s->progress.begin_s + short_start_s;
    leap_engine_set_interrupter(job->engine, (leap_interrupter){leap_rounds_interrupt, s});
    keep_ticking(s);
    st = begin_chains(s, err);
    s->record.times.setup_s = omp_get_wtime() - s->record.times.begin_s;
    if (st == LEAP_OK)
        st = take_first_steps(s, err);
    leap_progress_clear(&s->progress);
    if (st == LEAP_OK)
        st = leap_control_create(&job->grid, N_TOTALS, &s->control, err);
    if (st == LEAP_OK && leap_stop_is_urgent())
        st = LEAP_FAIL(err, LEAP_FAILED, "interrupted");
    return leap_comm_agree(job->grid.world, st, err);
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
    s->progress.is_open = s->options.n_warmup == LEAP_AUTO;
    if (leap_rounds_are_of_smc(s))
        leap_progress_set_stage(&s->progress, s->search ? "looking for modes" : "tempering");
    keep_ticking(s);
    leap_status st = leap_rounds_run(s, err);
    leap_stop_enter(LEAP_STOP_ENDING);
    st = leap_rounds_checkpoint(s, leap_comm_agree(job->grid.world, st, err), err);
    leap_progress_clear(&s->progress);
    if (s->has_enough)
        s->progress.n_iterations = s->totals[N_ITERATIONS];
    if (leap_job_is_root(job))
        leap_progress_end(&s->progress, s->totals[N_ITERATIONS], s->totals[N_DIVERGENT]);
    if (st == LEAP_OK && settings->n_parameters > 0 &&
        leap_trace_count_committed(s->record.trace) > 0)
        st = leap_tuning_collect(&s->record, job, err);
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

/* Local. Gives the record what the findings need, beyond the draws. */
static void count_for_findings(leap_sampling_run *s, bool is_finished)
{
    const leap_job *job = s->job;
    if (!leap_job_is_root(job))
        return;
    s->record.n_rejected = s->all_counts.n_rejected;
    s->record.n_divergent = s->totals[N_DIVERGENT];
    s->record.n_at_max_depth = s->totals[N_AT_MAX_DEPTH];
    bool has_enough = !is_finished || s->options.until_ess == 0 || s->has_enough;
    leap_error ignored; /* the verdict reads the same trace, and reports a failure to */
    s->record.lacks_ess =
        !has_enough &&
        leap_until_ess_judge(&s->record, job->n_chains, &has_enough, &ignored) == LEAP_OK &&
        !has_enough;
}

/* Collective, and agreed. */
static leap_status sample_into_trace(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_record *record = &s->record;
    double begin_s = omp_get_wtime();
    s->has_begun = true;
    leap_status st = leap_record_open(record, job, err);
    if (st != LEAP_OK)
        return st;
    leap_stop_enter(LEAP_STOP_SAMPLING);
    st = record->past.has_chains ? leap_record_checkpoint_restore_draws(record, job, err)
                                 : leap_record_checkpoint_write_empty(record, job, err);
    leap_rounds_end_output(s, begin_s);
    if (st == LEAP_OK)
        st = sample_and_save(s, err);
    const int64_t n_committed = leap_trace_count_committed(record->trace);
    if (st == LEAP_OK && n_committed == s->record.n_draws && leap_rounds_are_of_smc(s))
        st = leap_evidence_find(&record->evidence, job, s->options.n_populations, &record->settings,
                                err);
    const bool is_finished = st == LEAP_OK && n_committed == s->record.n_draws;
    if (st == LEAP_OK && !is_finished && leap_rounds_have_ended(s))
        st = LEAP_FAIL(err, LEAP_FAILED, "the chains have ended, but %s lacks some of their draws",
                       s->record.output->path);
    count_for_findings(s, is_finished);
    begin_s = omp_get_wtime();
    leap_error close_err;
    const leap_status closed = leap_record_close(record, job, s->totals[N_GRADIENTS], is_finished,
                                                 st == LEAP_OK ? err : &close_err);
    leap_rounds_end_output(s, begin_s);
    st = st == LEAP_OK ? closed : st;
    return st == LEAP_OK && !is_finished ? report_stop(s, n_committed, err) : st;
}

/* Local. */
static leap_status conclude(const leap_sampling_run *s, leap_error *err)
{
    const leap_job *job = s->job;
    if (!leap_job_is_root(job))
        return LEAP_OK;

    if (s->record.tuned.values && !leap_rounds_are_of_smc(s))
        leap_tuning_describe(&s->record.tuned);
    fprintf(leap_messages(),
            "wrote %" PRId64 " chain%s x %" PRId64 " draw%s to %s, from %" PRId64 " %s%s; "
            "the trace and checkpoints took %.3f of %.3f s\n",
            job->n_chains, leap_plural(job->n_chains), s->record.n_draws,
            leap_plural(s->record.n_draws), s->record.output->path, s->totals[N_GRADIENTS],
            s->options.algorithm == LEAP_ALGORITHM_METROPOLIS ? "evaluation" : "gradient",
            leap_plural(s->totals[N_GRADIENTS]), s->record.times.output_s,
            omp_get_wtime() - s->record.times.begin_s);
    const leap_status st = leap_print_closing_summary(job, &s->record, err);
    if (leap_rounds_are_of_smc(s))
        leap_evidence_print(&s->record.evidence);
    return st;
}

static leap_status sample(leap_job *job, void *context, leap_error *err)
{
    leap_sampling_run *s = context;
    s->job = job;
    s->record.settings =
        leap_settings_choose(&s->options, job->n_chains, job->info->n_parameters, job->seed);
    leap_status st = leap_settings_check(&s->options, job->info->n_parameters, err);
    if (st == LEAP_OK)
        st = leap_until_ess_check(&s->record, job, err);
    if (st == LEAP_OK && s->options.warm_start)
        st = leap_tuning_read(job, s->options.warm_start, s->options.n_warmup != 0, err);
    if (st == LEAP_OK)
        st = leap_resume_check_job(&s->record, job, err);
    if (st == LEAP_OK && s->record.past.is_finished) {
        if (leap_job_is_root(job))
            fprintf(leap_messages(), "%s is finished, so there is nothing to do%s\n",
                    s->record.output->path,
                    leap_rounds_are_of_smc(s)   ? ""
                    : s->record.past.had_enough ? "; a higher --until-ess would extend it"
                                                : "; more --draws would extend it");
        return LEAP_OK;
    }
    if (st == LEAP_OK)
        st = begin(s, err);
    if (st == LEAP_OK)
        st = sample_into_trace(s, err);
    if (st == LEAP_OK)
        st = conclude(s, err);
    leap_search_destroy(s->search);
    leap_control_destroy(s->control);
    return st;
}

/* Collective, and agreed. A signal may be what made the start fail, as by ending the compiler. */
static leap_status blame_stop(const leap_sampling_run *s, leap_comm *world, leap_status st,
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

static leap_sampler_settings choose_sampler(const void *context, int64_t n_parameters)
{
    const leap_sampling_run *s = context;
    return leap_settings_choose(&s->options, s->request.layout.n_chains, n_parameters, 0);
}

/* Local. Says what the run needs of its job and its record. */
static leap_status prepare(leap_sampling_run *s, const leap_command_call *call, leap_error *err)
{
    const int64_t n_chains = call->options->layout.n_chains;
    const leap_status st = leap_algorithm_settle(&s->options, n_chains, err);
    if (st != LEAP_OK)
        return st;
    s->request = leap_command_request_job(call);
    s->request.choose_sampler = choose_sampler;
    s->request.start.n_points = s->options.n_superchains;
    /* The search for a start only shows early that some point is finite, or why none is. */
    if (leap_rounds_are_of_smc(s))
        s->request.start =
            (leap_start_request){.initial.radius = s->options.spread, .remedy = "change --spread"};
    s->record.output = &call->options->output;
    s->record.n_draws = s->options.n_draws;
    s->record.until_ess = s->options.until_ess;
    s->record.algorithm = leap_algorithm_name(&s->options);
    s->record.resumes = s->options.resume;
    leap_algorithm_identify(&s->options, n_chains, &s->record.identity);
    return LEAP_OK;
}

leap_status leap_run_sample(const leap_command_call *call, leap_error *err)
{
    leap_comm *world = call->world;
    leap_sampling_run s = {.options = call->options->sampler,
                           .owns_process = call->owns_process,
                           .record.times.begin_s = omp_get_wtime()};
    leap_heartbeat *watch = NULL;
    if (prepare(&s, call, err) != LEAP_OK)
        return LEAP_BAD_INPUT;
    leap_status st = leap_stop_begin(&s.stop, world, s.options.time_limit, err);
    if (st == LEAP_OK && call->owns_process)
        st = leap_heartbeat_create(world, leap_stop_share_signal(), &watch, err);
    if (st == LEAP_OK)
        st = leap_resume_begin(&s.record, world, &s.request.seed, err);
    if (st == LEAP_OK) {
        st = leap_job_run(world, &s.request, sample, &s, err);
        if (st != LEAP_OK && !s.has_begun)
            st = blame_stop(&s, world, st, err);
    }
    leap_stop_enter(LEAP_STOP_ENDING);
    leap_record_release(&s.record);
    leap_heartbeat_destroy(watch);
    return st;
}
