/* The start of a sampling run: everything that can fail before the output is touched. */
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "kernels/sampler/reparam.h"
#include "optimize/initial_points.h"
#include "record/warm_start.h"
#include "sample/reparam.h"
#include "sample/until_ess.h"

/* Enough to see that a posterior is flat, before an older trace has been replaced. */
enum { TRIAL_STEPS = 32 };
/* A start that is this short is not shown, and is finished whatever the time limit. */
static const double short_start_s = 1.0;
/* Another layout, device or solver's step changes a log density by far less than this. */
static const double lp_tolerance = 0.1, lp_relative_tolerance = 1e-9;

/* Releases may drop different constants from a log density. Within one, it must be as it was. A
 * target other than the program's density would not be shifted by a constant. */
static leap_status match_density(const leap_sampling_run *s, const leap_chain *chain,
                                 double *result, leap_error *err)
{
    const leap_algorithm *algorithm = s->settings.algorithm;
    leap_chain_state *state = chain->state;
    const double lp =
        algorithm->find_target_density ? algorithm->find_target_density(chain, result) : result[0];
    const double before = leap_reparam_draw_lp(chain), shift = lp - before;
    if (lp == before || fabs(shift) <= lp_tolerance + lp_relative_tolerance * fabs(before))
        return LEAP_OK;
    if (!isfinite(shift) || algorithm->find_target_density || s->record.past.is_of_this_release)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "cannot resume %s: the log density at the last draw of chain %" PRIu64
                         " was %.10g and is now %.10g, so the model is not the same",
                         s->record.output->path, state->id + 1, before, lp);
    if (state->id == 0)
        fprintf(leap_messages(),
                "warning: lp is %g higher than in the release that began this run\n", shift);
    state->log_density += shift;
    state->last.log_density += shift;
    state->proposal.candidate_log_density += shift;
    state->energy -= shift;
    state->initial_energy -= shift;
    state->last.energy -= shift;
    state->proposal.candidate_energy -= shift;
    for (leap_point p = LEAP_POINT_DRAW;
         leap_reparam_is_possible(chain) && p <= LEAP_POINT_CANDIDATE; p++)
        leap_reparam_point(chain, p)[chain->settings->n_parameters] += shift;
    return LEAP_OK;
}

/* This job may have another --until-ess than the one that saved the chain. */
static leap_status revise_chain(void *context, const leap_chain *chain, double *result,
                                leap_error *err)
{
    const leap_sampling_run *s = context;
    leap_chain_state *state = chain->state;
    if (state->iteration >= chain->settings->n_warmup && state->phase != LEAP_PHASE_WAITING &&
        leap_count_all(chain->settings) > 0)
        state->adaptation.next_sync =
            leap_until_ess_next_sync(&s->record, s->job->n_chains, state->iteration);
    return match_density(s, chain, result, err);
}

/* Collective, and agreed. */
static leap_status restore_chains(leap_sampling_run *s, leap_error *err)
{
    leap_progress_set_stage(&s->progress, "restoring the chains");
    const leap_status st =
        leap_record_checkpoint_restore_chains(&s->record, s->job, revise_chain, s, &s->counts, err);
    if (s->job->grid.group_index > 0) /* the first group carries the earlier jobs' counts */
        s->counts = (leap_record_checkpoint_counts){0};
    return st;
}

/* Collective, and agreed. */
static leap_status create_chains(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    const leap_algorithm *algorithm = s->settings.algorithm;
    leap_progress_set_stage(&s->progress, "finding starting points");
    leap_status st = leap_reparam_make_room(s, err);
    int64_t n_gradients = 0;
    if (st == LEAP_OK)
        st = leap_initial_points_find(job, &n_gradients, err);
    s->counts.n_start_gradients += n_gradients;
    leap_progress_set_stage(&s->progress, "approaching the typical set");
    if (st == LEAP_OK && algorithm->improve_starts && s->record.settings.n_warmup > 0)
        st = algorithm->improve_starts(job, &s->counts.n_start_gradients, err);
    if (st == LEAP_OK)
        st = leap_engine_begin(job->engine, &s->record.settings, job->positions, job->results, err);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK && s->settings.adapt.is_warm_start)
        st = leap_warm_start_seed(job, s->settings.options->step_size > 0.0,
                                  s->settings.adapt.may_split, err);
    return st;
}

/* Collective, and agreed. New chains have their first sync point now, unless a search comes first.
 */
static leap_status begin_chains(leap_sampling_run *s, leap_error *err)
{
    const leap_algorithm *algorithm = s->settings.algorithm;
    const bool is_new = !s->record.past.has_chains;
    leap_status st = is_new ? create_chains(s, err) : restore_chains(s, err);
    if (s->record.settings.n_warmup > 0) { /* which will give the trace positions of its own */
        free(s->job->warm_start.values);
        s->job->warm_start.values = NULL;
    }
    if (st == LEAP_OK && algorithm->create_search)
        st = algorithm->create_search(s->job, &s->record.settings, &s->search, err);
    if (st == LEAP_OK && is_new && !s->search && s->job->info->parameters.n_all > 0)
        st = leap_loop_sync(s, err);
    return st;
}

/* Collective over the group, and agreed there. An interruption is left for the loop to find, since
 * that saves the chains. */
static leap_status take_first_steps(leap_sampling_run *s, leap_error *err)
{
    leap_progress_set_stage(&s->progress, "taking the first steps");
    const leap_status st =
        s->search ? leap_mode_search_advance(s->search, 0.0, &s->batch, err)
                  : leap_engine_advance(s->job->engine, s->record.past.has_chains ? 1 : TRIAL_STEPS,
                                        s->stop.deadline_s - omp_get_wtime(), &s->batch, err);
    return st == LEAP_STOPPED ? LEAP_OK : st;
}

leap_status leap_sample_start(leap_sampling_run *s, leap_error *err)
{
    leap_job *job = s->job;
    const leap_algorithm *algorithm = s->settings.algorithm;
    leap_status st = algorithm->check_job ? algorithm->check_job(job, err) : LEAP_OK;
    if (st == LEAP_OK)
        st = leap_record_plan(&s->record, job, err);
    if (st != LEAP_OK)
        return st;
    s->progress = leap_progress_begin(0, 1, 0);
    s->progress.next_s = short_start_s;
    s->earliest_limit_s = s->progress.begin_s + short_start_s;
    leap_engine_set_interrupter(job->engine, (leap_interrupter){leap_loop_interrupt, s});
    leap_loop_keep_ticking(s);
    st = begin_chains(s, err);
    s->record.times.setup_s = omp_get_wtime() - s->record.times.begin_s;
    if (st == LEAP_OK)
        st = take_first_steps(s, err);
    leap_progress_clear(&s->progress);
    if (st == LEAP_OK)
        st = leap_control_create(&job->grid, LEAP_N_TOTALS, &s->control, err);
    if (st == LEAP_OK && leap_stop_is_urgent())
        st = LEAP_FAIL(err, LEAP_FAILED, "interrupted");
    return leap_comm_agree(job->grid.world, st, err);
}
