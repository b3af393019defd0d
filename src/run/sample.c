/* The sampling run. Each group advances its own chains in batches, and between batches polls the
 * control round, through which all the groups commit the trace, checkpoint and end together. */
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <time.h>

#include "base/console.h"
#include "job/algorithm.h"
#include "job/settings.h"
#include "job/start.h"
#include "kernels/sampler.h"
#include "mpi/control.h"
#include "mpi/watch.h"
#include "optimize/approach.h"
#include "record/enough.h"
#include "record/resume.h"
#include "record/snapshot.h"
#include "record/tuning.h"
#include "run/agenda.h"
#include "run/progress.h"
#include "run/run.h"
#include "run/stop.h"
#include "run/verdict.h"

static const double batch_s = 0.1;
/* Commits are at least this far apart, and take at most a two-hundredth of the time. */
static const double commit_interval_s = 2.0, commit_spacing = 200.0;
/* Enough to see that a posterior is flat, before an older trace has been replaced. */
enum { TRIAL_STEPS = 32 };

/* What a control round sums over the groups. */
enum {
    N_FAILED,
    N_STOPPING,
    N_RUNNING,
    N_WAITING,
    N_ITERATIONS,
    N_GRADIENTS,
    N_DIVERGENT,
    N_AT_MAX_DEPTH,
    N_DRAWS,
    N_WANTING_COMMIT,
    N_WANTING_CHECKPOINT,
    N_TOTALS
};

typedef struct {
    leap_run_options options; /* first, since the job's lead back here */
    leap_job *job;
    leap_stop stop;
    leap_record record;
    leap_control *control;
    leap_progress progress;
    bool has_begun; /* to change the output */

    /* This group's. */
    leap_batch_status batch;
    leap_snapshot_counts counts;
    int64_t n_draws;
    bool is_stopping;

    /* This rank's. */
    const char *stop_reason;
    double last_round_s, longest_round_s, longest_output_s;
    double next_commit_s, next_checkpoint_s;

    /* All the groups', as of the last round or checkpoint. */
    int64_t totals[N_TOTALS];
    leap_snapshot_counts all_counts;
    int64_t n_draws_at_commit;
    bool has_enough; /* draws for --until-ess, and the options' n_draws is now their number */
} sampling;

/* Counts the time since begin_s as spent on output, and returns it. */
static double end_output(sampling *s, double begin_s)
{
    const double spent_s = omp_get_wtime() - begin_s;
    s->record.times.output_s += spent_s;
    return spent_s;
}

/* Collective over the group, and agreed there. Moves the engine's draws to the record. */
static leap_status drain(sampling *s, leap_error *err)
{
    leap_draw *draw = NULL;
    leap_status st = LEAP_OK;
    leap_times *times = &s->record.times;
    const double start_s = omp_get_wtime(), earlier_output_s = times->output_s;
    while ((st = leap_engine_take_draw(s->job->engine, &draw, err)) == LEAP_OK && draw) {
        s->n_draws++;
        if (draw->rejection && s->record.rejection.message[0] == '\0')
            s->record.rejection = *draw->rejection;
        s->counts.n_rejected += draw->rejection != NULL;
        const double begin_s = omp_get_wtime();
        leap_record_draw(&s->record, s->job, draw);
        end_output(s, begin_s);
    }
    times->values_s += omp_get_wtime() - start_s - (times->output_s - earlier_output_s);
    return leap_comm_agree(s->job->grid.group,
                           st == LEAP_OK ? leap_record_status(&s->record, err) : st, err);
}

/* Collective over the group, and agreed there. Draws from before a failure are kept. */
static leap_status run_batch(sampling *s, int64_t n_steps, double time_limit_s, leap_error *err)
{
    leap_status st = leap_engine_advance(s->job->engine, n_steps, time_limit_s, &s->batch, err);
    leap_error drain_err;
    const leap_status drained = drain(s, st == LEAP_OK ? err : &drain_err);
    return st == LEAP_OK ? drained : st;
}

/* Collective over the group, and agreed there. Waits for the steps that are under way. */
static leap_status settle(sampling *s, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int64_t n_new = 1; st == LEAP_OK && n_new > 0;) {
        const int64_t n_before = s->n_draws;
        st = run_batch(s, 0, INFINITY, err);
        n_new = s->n_draws - n_before;
        leap_comm_max_int64(s->job->grid.group, &n_new, 1);
    }
    return st;
}

/* Collective over the group. */
static bool poll_groups(sampling *s, leap_status st)
{
    /* A stop may take the round that is under way, the next, and a last checkpoint. */
    if (!s->stop_reason)
        s->stop_reason =
            leap_stop_reason(&s->stop, 3.0 * (s->longest_round_s + s->longest_output_s));
    int64_t is_stopping = s->stop_reason != NULL;
    leap_comm_max_int64(s->job->grid.group, &is_stopping, 1);
    s->is_stopping = is_stopping;
    leap_comm_broadcast(s->job->grid.group, &s->batch, sizeof s->batch, 0);
    const double root_s = leap_job_is_root(s->job) ? omp_get_wtime() : -INFINITY;
    const int64_t values[N_TOTALS] = {
        [N_FAILED] = st != LEAP_OK,
        [N_STOPPING] = is_stopping,
        [N_RUNNING] = s->batch.n_running,
        [N_WAITING] = s->batch.n_waiting,
        [N_ITERATIONS] = s->batch.n_iterations,
        [N_GRADIENTS] = s->counts.n_start_gradients + s->batch.n_gradients,
        [N_DIVERGENT] = s->batch.n_divergent,
        [N_AT_MAX_DEPTH] = s->batch.n_at_max_depth,
        [N_DRAWS] = s->n_draws,
        [N_WANTING_COMMIT] = root_s >= s->next_commit_s,
        [N_WANTING_CHECKPOINT] = root_s >= s->next_checkpoint_s,
    };
    return leap_control_poll(s->control, values, s->totals);
}

static void end_commit(sampling *s, double begin_s)
{
    const double spent_s = end_output(s, begin_s);
    s->longest_output_s = fmax(s->longest_output_s, spent_s);
    s->next_commit_s = begin_s + spent_s + fmax(commit_interval_s, commit_spacing * spent_s);
    s->n_draws_at_commit = s->totals[N_DRAWS];
}

/* Collective, and agreed. st is this group's so far. */
static leap_status commit(sampling *s, leap_status st, leap_error *err)
{
    st = leap_comm_agree(s->job->grid.world, st, err);
    const double begin_s = omp_get_wtime();
    if (st == LEAP_OK)
        st = leap_trace_commit(s->record.trace, false, err);
    end_commit(s, begin_s);
    return st;
}

/* Collective, and agreed. st is this group's so far: a run that has failed is not saved. */
static leap_status checkpoint(sampling *s, leap_status st, leap_error *err)
{
    const leap_grid *grid = &s->job->grid;
    st = leap_comm_agree(grid->world, st == LEAP_OK ? settle(s, err) : st, err);
    if (st != LEAP_OK)
        return st;
    const double begin_s = omp_get_wtime();
    int64_t counts[] = {s->counts.n_start_gradients, s->counts.n_rejected};
    leap_comm_max_int64(grid->group, counts, LEAP_COUNT(counts));
    leap_comm_sum_int64(grid->peers, counts, LEAP_COUNT(counts));
    s->all_counts = (leap_snapshot_counts){counts[0], counts[1]};
    leap_batch_status chains = {0};
    st = leap_snapshot_write(&s->record, s->job, &s->all_counts, &chains, err);
    end_commit(s, begin_s);
    s->next_checkpoint_s = omp_get_wtime() + s->options.checkpoint_every_s;
    if (st != LEAP_OK)
        return st;
    s->totals[N_RUNNING] = chains.n_running;
    s->totals[N_WAITING] = chains.n_waiting;
    s->totals[N_ITERATIONS] = chains.n_iterations;
    s->totals[N_GRADIENTS] = s->all_counts.n_start_gradients + chains.n_gradients;
    s->totals[N_DIVERGENT] = chains.n_divergent;
    s->totals[N_AT_MAX_DEPTH] = chains.n_at_max_depth;
    return LEAP_OK;
}

static bool is_smc(const sampling *s)
{
    return s->options.algorithm == LEAP_ALGORITHM_SMC;
}

/* Collective, and agreed. For chains that go on from n_draws to their next meeting. */
static leap_status extend_trace(sampling *s, int64_t n_draws, leap_error *err)
{
    const leap_sampler_settings *settings = &s->record.settings;
    const double begin_s = omp_get_wtime();
    const int64_t n_room = leap_enough_count_room(&s->options, settings,
                                                  settings->n_warmup + n_draws * settings->thin);
    const leap_status st = leap_trace_extend(s->record.trace, n_room, err);
    end_output(s, begin_s);
    return st;
}

/* Collective, and agreed. For when every chain waits. */
static leap_status meet(sampling *s, leap_error *err)
{
    s->batch.n_running = s->batch.n_waiting;
    s->batch.n_waiting = 0;
    const bool have_drawn =
        s->totals[N_ITERATIONS] > s->options.n_chains * s->record.settings.n_warmup;
    leap_status st = have_drawn ? commit(s, LEAP_OK, err) : LEAP_OK;
    const double begin_s = omp_get_wtime();
    leap_tempering now = {0};
    if (st == LEAP_OK)
        st = leap_agenda_meet(&s->record, s->job, &s->has_enough, &now, err);
    if (is_smc(s))
        snprintf(s->progress.stage, sizeof s->progress.stage, "pass %d of 2, temperature %.3g of 1",
                 now.is_scouting ? 1 : 2, now.temperature);
    if (s->record.times.setup_s > 0)
        s->record.times.meetings_s += omp_get_wtime() - begin_s;
    if (st != LEAP_OK || !have_drawn)
        return st;
    const int64_t n_draws = leap_trace_count_committed(s->record.trace);
    if (s->has_enough)
        s->options.n_draws = n_draws;
    return extend_trace(s, n_draws, err);
}

static bool have_chains_ended(const sampling *s)
{
    return s->totals[N_RUNNING] == 0 && s->totals[N_WAITING] == 0;
}

/* One long round alone may have been a suspension of the job, and says nothing of the next. */
static void time_round(sampling *s, double round_s)
{
    s->longest_round_s = fmax(s->longest_round_s, fmin(round_s, s->last_round_s));
    s->last_round_s = round_s;
}

/* Collective. Returns this group's own status once every group has finished, or one has failed or
 * wants to stop. */
static leap_status run_rounds(sampling *s, leap_error *err)
{
    leap_status st = drain(s, err);
    double round_begin_s = omp_get_wtime();
    s->next_commit_s = round_begin_s + commit_interval_s;
    s->next_checkpoint_s = round_begin_s + s->options.checkpoint_every_s;
    for (;;) {
        if (poll_groups(s, st)) {
            const int64_t *totals = s->totals;
            if (totals[N_FAILED] > 0 || totals[N_STOPPING] > 0 || have_chains_ended(s))
                return st;
            if (totals[N_RUNNING] == 0 && ((st = meet(s, err)) != LEAP_OK || s->has_enough))
                return st;
            time_round(s, omp_get_wtime() - round_begin_s);
            if (leap_job_is_root(s->job))
                leap_progress_update(&s->progress, totals[N_ITERATIONS], totals[N_DIVERGENT]);
            if (totals[N_WANTING_CHECKPOINT] > 0 ||
                (totals[N_WANTING_COMMIT] > 0 && totals[N_DRAWS] > s->n_draws_at_commit)) {
                st = totals[N_WANTING_CHECKPOINT] > 0 ? checkpoint(s, st, err) : commit(s, st, err);
                if (st != LEAP_OK)
                    return st;
            }
            round_begin_s = omp_get_wtime();
        }
        if (st == LEAP_OK && s->batch.n_running > 0 && !s->is_stopping)
            st = run_batch(s, INT64_MAX, fmin(batch_s, s->options.checkpoint_every_s), err);
        else
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

/* Collective, and agreed. Gives the engine its chains, new or as they were. */
static leap_status begin_chains(sampling *s, leap_error *err)
{
    leap_job *job = s->job;
    if (s->record.past.has_chains) {
        leap_status st = leap_snapshot_restore_chains(&s->record, job, &s->counts, err);
        if (job->grid.group_index > 0)
            s->counts = (leap_snapshot_counts){0};
        return st;
    }
    leap_status st = leap_start_find(job, &s->counts.n_start_gradients, err);
    if (st == LEAP_OK && s->record.settings.n_warmup > 0 && !is_smc(s) &&
        s->options.algorithm != LEAP_ALGORITHM_METROPOLIS)
        st = leap_approach(job, s->stop.deadline_s, &s->counts.n_start_gradients, err);
    if (st == LEAP_OK)
        st = leap_engine_begin(job->engine, &s->record.settings, job->positions, job->results, err);
    st = leap_comm_agree(job->grid.world, st, err);
    return st == LEAP_OK && job->info->n_parameters > 0 ? meet(s, err) : st;
}

/* Collective, and agreed. Everything that can fail without touching the output. */
static leap_status begin(sampling *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_status st = is_smc(s) ? leap_evidence_check(job, err) : LEAP_OK;
    if (st == LEAP_OK)
        st = leap_record_plan(&s->record, job, err);
    if (st == LEAP_OK)
        st = begin_chains(s, err);
    if (st != LEAP_OK)
        return st;
    s->record.times.setup_s = omp_get_wtime() - s->record.times.begin_s;
    st = leap_engine_advance(job->engine, s->record.past.has_chains ? 1 : TRIAL_STEPS,
                             s->stop.deadline_s - omp_get_wtime(), &s->batch, err);
    if (st == LEAP_OK)
        st = leap_control_create(&job->grid, N_TOTALS, &s->control, err);
    if (st == LEAP_OK && leap_stop_is_urgent())
        st = LEAP_FAIL(err, LEAP_FAILED, "interrupted");
    return leap_comm_agree(job->grid.world, st, err);
}

/* Collective, and agreed. */
static leap_status sample_and_save(sampling *s, leap_error *err)
{
    leap_job *job = s->job;
    const leap_sampler_settings *settings = &s->record.settings;
    const int64_t n_chains = job->options->n_chains;
    int64_t n_done = s->record.past.has_chains ? s->batch.n_iterations : 0;
    leap_comm_sum_int64(job->grid.peers, &n_done, 1);
    s->progress = leap_progress_begin(n_chains * settings->n_warmup,
                                      n_chains * leap_sampler_count_iterations(settings), n_done);
    s->progress.is_open = job->options->n_warmup == LEAP_AUTO;
    if (is_smc(s))
        snprintf(s->progress.stage, sizeof s->progress.stage, "tempering");
    leap_status st = run_rounds(s, err);
    leap_stop_enter(LEAP_STOP_ENDING);
    st = checkpoint(s, leap_comm_agree(job->grid.world, st, err), err);
    if (s->has_enough)
        s->progress.n_iterations = s->totals[N_ITERATIONS];
    if (leap_job_is_root(job))
        leap_progress_end(&s->progress, s->totals[N_ITERATIONS], s->totals[N_DIVERGENT]);
    if (st == LEAP_OK && settings->n_parameters > 0 &&
        leap_trace_count_committed(s->record.trace) > 0)
        st = leap_tuning_collect(job, settings, &s->record.tuned, err);
    return st;
}

/* Collective, and agreed. Says what stopped the run, and how far it had come. */
static leap_status report_stop(const sampling *s, int64_t n_committed, leap_error *err)
{
    leap_error_set(err,
                   "by %s, with %" PRId64 " of %" PRId64 " draws in %s; to continue, run the same "
                   "command with --resume",
                   s->stop_reason ? s->stop_reason : "", n_committed, s->options.n_draws,
                   s->options.output);
    return leap_comm_agree(s->job->grid.world, s->stop_reason ? LEAP_STOPPED : LEAP_OK, err);
}

/* Local. Gives the record what the findings need, beyond the draws. */
static void count_for_findings(sampling *s, bool is_finished)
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
        leap_enough_judge(&s->options, job->info->n_parameters, &has_enough, &ignored) == LEAP_OK &&
        !has_enough;
}

/* Collective, and agreed. */
static leap_status sample_into_trace(sampling *s, leap_error *err)
{
    leap_job *job = s->job;
    leap_record *record = &s->record;
    double begin_s = omp_get_wtime();
    s->has_begun = true;
    leap_status st = leap_record_open(record, job, err);
    if (st != LEAP_OK)
        return st;
    leap_stop_enter(LEAP_STOP_SAMPLING);
    st = record->past.has_chains ? leap_snapshot_restore_draws(record, job, err)
                                 : leap_snapshot_write_empty(record, job, err);
    end_output(s, begin_s);
    if (st == LEAP_OK)
        st = sample_and_save(s, err);
    const int64_t n_committed = leap_trace_count_committed(record->trace);
    if (st == LEAP_OK && n_committed == s->options.n_draws && is_smc(s))
        st = leap_evidence_find(&record->evidence, job, &record->settings, err);
    const bool is_finished = st == LEAP_OK && n_committed == s->options.n_draws;
    if (st == LEAP_OK && !is_finished && have_chains_ended(s))
        st = LEAP_FAIL(err, LEAP_FAILED, "the chains have ended, but %s lacks some of their draws",
                       s->options.output);
    count_for_findings(s, is_finished);
    begin_s = omp_get_wtime();
    leap_error close_err;
    const leap_status closed = leap_record_close(record, job, s->totals[N_GRADIENTS], is_finished,
                                                 st == LEAP_OK ? err : &close_err);
    end_output(s, begin_s);
    st = st == LEAP_OK ? closed : st;
    return st == LEAP_OK && !is_finished ? report_stop(s, n_committed, err) : st;
}

/* Local. */
static leap_status conclude(const sampling *s, leap_error *err)
{
    const leap_job *job = s->job;
    if (!leap_job_is_root(job))
        return LEAP_OK;
    const leap_run_options *options = job->options;
    if (s->record.tuned.values && !is_smc(s))
        leap_tuning_describe(&s->record.tuned);
    fprintf(leap_messages(),
            "wrote %" PRId64 " chain%s x %" PRId64 " draw%s to %s, from %" PRId64 " %s%s; "
            "the trace and checkpoints took %.3f of %.3f s\n",
            options->n_chains, leap_plural(options->n_chains), options->n_draws,
            leap_plural(options->n_draws), options->output, s->totals[N_GRADIENTS],
            options->algorithm == LEAP_ALGORITHM_METROPOLIS ? "evaluation" : "gradient",
            leap_plural(s->totals[N_GRADIENTS]), s->record.times.output_s,
            omp_get_wtime() - s->record.times.begin_s);
    const leap_status st = leap_verdict_print(job, err);
    if (is_smc(s))
        leap_evidence_print(&s->record.evidence);
    return st;
}

static leap_status sample(leap_job *job, leap_error *err)
{
    sampling *s = (sampling *)job->options;
    s->job = job;
    s->record.settings = leap_settings_choose(job->options, job->info->n_parameters, job->seed);
    leap_status st = leap_settings_check(job->options, job->info->n_parameters, err);
    if (st == LEAP_OK)
        st = leap_enough_check(job, err);
    if (st == LEAP_OK && job->options->warm_start)
        st = leap_tuning_read(job, err);
    if (st == LEAP_OK)
        st = leap_resume_check_job(&s->record, job, err);
    if (st == LEAP_OK && s->record.past.is_finished) {
        if (leap_job_is_root(job))
            fprintf(leap_messages(), "%s is finished, so there is nothing to do%s\n",
                    s->options.output,
                    is_smc(s)                   ? ""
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
    leap_control_destroy(s->control);
    return st;
}

/* Collective, and agreed. A signal may be what made the start fail, as by ending the compiler. */
static leap_status blame_signal(leap_comm *world, leap_status st, leap_error *err)
{
    const char *signal = leap_stop_signal();
    leap_error why;
    leap_error_set(&why, "by %s, before sampling began", signal ? signal : "");
    if (leap_comm_agree(world, signal ? LEAP_STOPPED : LEAP_OK, &why) == LEAP_OK)
        return st;
    *err = why;
    return LEAP_STOPPED;
}

leap_status leap_run_sample(leap_comm *world, const leap_run_options *options, leap_error *err)
{
    sampling s = {.options = *options, .record.times.begin_s = omp_get_wtime()};
    leap_watch *watch = NULL;
    if (leap_algorithm_settle(&s.options, err) != LEAP_OK)
        return LEAP_BAD_INPUT;
    leap_status st = leap_stop_begin(&s.stop, world, options->time_limit, err);
    if (st == LEAP_OK && options->owns_process)
        st = leap_watch_create(world, &watch, err);
    if (st == LEAP_OK)
        st = leap_resume_begin(&s.record, world, &s.options, err);
    if (st == LEAP_OK) {
        st = leap_job_run(world, &s.options, sample, err);
        if (st != LEAP_OK && !s.has_begun)
            st = blame_signal(world, st, err);
    }
    leap_stop_enter(LEAP_STOP_ENDING);
    leap_record_release(&s.record);
    leap_watch_destroy(watch);
    return st;
}
