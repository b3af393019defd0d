/* The loop of a sampling run. Each group advances its own chains in batches, and between batches
 * polls a non-blocking sum over the groups (mpi/control.h). From each completed round of that, they
 * all decide together to hold a sync point, commit the trace, checkpoint or end. */
#include <assert.h>
#include <math.h>
#include <omp.h>
#include <time.h>

#include "sample/run_impl.h"
#include "sample/until_ess.h"

static_assert(sizeof(leap_loop_totals) == sizeof(int64_t[LEAP_N_TOTALS]),
              "a new total must be counted");

/* The engine runs for about this long between two polls. */
static const double batch_s = 0.1;
/* Commits are at least this far apart, and take at most a two-hundredth of the time. */
static const double commit_interval_s = 2.0, commit_spacing = 200.0;

double leap_loop_count_output(leap_sampling_run *s, double begin_s)
{
    const double spent_s = omp_get_wtime() - begin_s;
    s->record.times.output_s += spent_s;
    return spent_s;
}

/* Collective over the group, and agreed there. Moves the engine's draws to the record. */
static leap_status drain(leap_sampling_run *s, leap_error *err)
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
        leap_loop_count_output(s, begin_s);
    }
    times->values_s += omp_get_wtime() - start_s - (times->output_s - earlier_output_s);
    return leap_comm_agree(s->job->grid.group,
                           st == LEAP_OK ? leap_record_status(&s->record, err) : st, err);
}

static const char *find_stop_reason(const leap_sampling_run *s)
{
    /* A stop may take the round that is under way, the next, and a last checkpoint. */
    return leap_stop_reason(&s->stop, 3.0 * (s->longest_round_s + s->longest_output_s));
}

static void show_progress(leap_sampling_run *s)
{
    if (leap_job_is_root(s->job))
        leap_progress_update(&s->progress, s->totals.chains.n_iterations,
                             s->totals.chains.n_divergent);
}

/* The library's caller may not expect messages from a thread that it did not ask for. */
void leap_loop_keep_ticking(leap_sampling_run *s)
{
    if (leap_job_is_root(s->job) && s->request->owns_process)
        leap_progress_keep_ticking(&s->progress);
}

bool leap_loop_interrupt(void *run)
{
    leap_sampling_run *s = run;
    show_progress(s);
    return leap_stop_signal() || (find_stop_reason(s) && omp_get_wtime() >= s->earliest_limit_s);
}

/* Collective over the group, and agreed there. Draws from before a failure are kept. */
static leap_status run_batch(leap_sampling_run *s, int64_t n_steps, double time_limit_s,
                             leap_error *err)
{
    leap_status st =
        s->search ? leap_mode_search_advance(s->search, time_limit_s, &s->batch, err)
                  : leap_engine_advance(s->job->engine, n_steps, time_limit_s, &s->batch, err);
    /* The next poll finds the reason for an interruption. */
    st = st == LEAP_STOPPED ? LEAP_OK : st;
    leap_error drain_err;
    const leap_status drained = drain(s, st == LEAP_OK ? err : &drain_err);
    return st == LEAP_OK ? drained : st;
}

/* Collective over the group, and agreed there. Waits for the steps that are under way. */
static leap_status finish_steps(leap_sampling_run *s, leap_error *err)
{
    if (s->search)
        return leap_comm_agree(s->job->grid.group, leap_mode_search_save(s->search, err), err);
    leap_status st = LEAP_OK;
    for (int64_t n_new = 1; st == LEAP_OK && n_new > 0;) {
        const int64_t n_before = s->n_draws;
        st = run_batch(s, 0, INFINITY, err);
        n_new = s->n_draws - n_before;
        leap_comm_max_int64(s->job->grid.group, &n_new, 1);
    }
    return st;
}

/* Collective over the group. True if a control round has completed, and updated the totals. */
static bool poll_groups(leap_sampling_run *s, leap_status st)
{
    if (!s->stop_reason)
        s->stop_reason = find_stop_reason(s);
    int64_t is_stopping = s->stop_reason != NULL;
    leap_comm_max_int64(s->job->grid.group, &is_stopping, 1);
    s->is_stopping = is_stopping;
    leap_comm_broadcast(s->job->grid.group, &s->batch, sizeof s->batch, 0);
    const double root_s = leap_job_is_root(s->job) ? omp_get_wtime() : -INFINITY;
    leap_loop_totals own = {
        .n_failed = st != LEAP_OK,
        .n_stopping = is_stopping,
        .chains = s->batch,
        .n_draws = s->n_draws,
        .is_commit_due = root_s >= s->next_commit_s,
        .is_checkpoint_due = root_s >= s->next_checkpoint_s,
    };
    own.chains.n_gradients += s->counts.n_start_gradients;
    return leap_control_poll(s->control, own.values, s->totals.values);
}

static void end_commit(leap_sampling_run *s, double begin_s)
{
    const double spent_s = leap_loop_count_output(s, begin_s);
    s->longest_output_s = fmax(s->longest_output_s, spent_s);
    s->next_commit_s = begin_s + spent_s + fmax(commit_interval_s, commit_spacing * spent_s);
    s->n_draws_at_commit = s->totals.n_draws;
}

/* Collective, and agreed. st is this group's so far. */
static leap_status commit(leap_sampling_run *s, leap_status st, leap_error *err)
{
    st = leap_comm_agree(s->job->grid.world, st, err);
    const double begin_s = omp_get_wtime();
    if (st == LEAP_OK)
        st = leap_trace_commit(s->record.trace, false, err);
    end_commit(s, begin_s);
    return st;
}

leap_status leap_loop_checkpoint(leap_sampling_run *s, leap_status st, leap_error *err)
{
    const leap_grid *grid = &s->job->grid;
    st = leap_comm_agree(grid->world, st == LEAP_OK ? finish_steps(s, err) : st, err);
    if (st != LEAP_OK)
        return st;
    const double begin_s = omp_get_wtime();
    int64_t counts[] = {s->counts.n_start_gradients, s->counts.n_rejected};
    leap_comm_max_int64(grid->group, counts, LEAP_COUNT(counts));
    leap_comm_sum_int64(grid->peers, counts, LEAP_COUNT(counts));
    s->all_counts = (leap_record_checkpoint_counts){counts[0], counts[1]};
    leap_chain_totals chains = {0};
    st = leap_record_checkpoint_write(&s->record, s->job, &s->all_counts, &chains, err);
    end_commit(s, begin_s);
    s->next_checkpoint_s = omp_get_wtime() + s->settings.options->checkpoint_every_s;
    if (st != LEAP_OK)
        return st;
    s->totals.chains = chains;
    s->totals.chains.n_gradients += s->all_counts.n_start_gradients;
    return LEAP_OK;
}

/* Collective, and agreed. Makes room for the draws from n_draws to the next sync point. */
static leap_status extend_trace(leap_sampling_run *s, int64_t n_draws, leap_error *err)
{
    const leap_sampler_settings *settings = &s->record.settings;
    const double begin_s = omp_get_wtime();
    const int64_t n_room = leap_until_ess_count_room(&s->record, s->job->n_chains,
                                                     settings->n_warmup + n_draws * settings->thin);
    const leap_status st = leap_trace_extend(s->record.trace, n_room, err);
    leap_loop_count_output(s, begin_s);
    return st;
}

leap_status leap_loop_sync(leap_sampling_run *s, leap_error *err)
{
    if (s->search) {
        const leap_status st = leap_mode_search_finish(s->search, err);
        if (st != LEAP_OK) /* the next round saves a search that was interrupted */
            return st == LEAP_STOPPED ? LEAP_OK : st;
        leap_mode_search_destroy(s->search);
        s->search = NULL;
    }
    s->batch.n_running = s->batch.n_waiting;
    s->batch.n_waiting = 0;
    const bool have_drawn =
        s->totals.chains.n_iterations > s->job->n_chains * s->record.settings.n_warmup;
    leap_status st = have_drawn ? commit(s, LEAP_OK, err) : LEAP_OK;
    const double begin_s = omp_get_wtime();
    if (st == LEAP_OK)
        st = leap_sample_on_sync(s, have_drawn, err);
    if (s->record.times.setup_s > 0)
        s->record.times.sync_s += omp_get_wtime() - begin_s;
    if (st == LEAP_STOPPED && s->control) /* the chains still wait, and the next round saves them */
        return LEAP_OK;
    if (st != LEAP_OK || !have_drawn)
        return st;
    const int64_t n_draws = leap_trace_count_committed(s->record.trace);
    if (s->has_reached_ess)
        s->record.n_draws = n_draws;
    return extend_trace(s, n_draws, err);
}

/* One long round alone may have been a suspension of the job, and says nothing of the next. */
static void time_round(leap_sampling_run *s, double round_s)
{
    s->longest_round_s = fmax(s->longest_round_s, fmin(round_s, s->last_round_s));
    s->last_round_s = round_s;
}

leap_status leap_loop_run(leap_sampling_run *s, leap_error *err)
{
    const double checkpoint_every_s = s->settings.options->checkpoint_every_s;
    leap_status st = drain(s, err);
    double round_begin_s = omp_get_wtime();
    s->next_commit_s = round_begin_s + commit_interval_s;
    s->next_checkpoint_s = round_begin_s + checkpoint_every_s;
    for (;;) {
        if (poll_groups(s, st)) {
            if (s->totals.n_failed > 0 || s->totals.n_stopping > 0 || leap_loop_has_ended(s))
                return st;
            if (s->totals.chains.n_running == 0 &&
                ((st = leap_loop_sync(s, err)) != LEAP_OK || s->has_reached_ess))
                return st;
            time_round(s, omp_get_wtime() - round_begin_s);
            show_progress(s);
            const bool has_new_draws = s->totals.n_draws > s->n_draws_at_commit;
            if (s->totals.is_checkpoint_due || (s->totals.is_commit_due && has_new_draws)) {
                st = s->totals.is_checkpoint_due ? leap_loop_checkpoint(s, st, err)
                                                 : commit(s, st, err);
                if (st != LEAP_OK)
                    return st;
            }
            round_begin_s = omp_get_wtime();
        }
        if (st == LEAP_OK && s->batch.n_running > 0 && !s->is_stopping) {
            st = run_batch(s, INT64_MAX, fmin(batch_s, checkpoint_every_s), err);
        } else {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            show_progress(s); /* another group may be in a long pass */
        }
    }
}
