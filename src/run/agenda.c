#include "run/agenda.h"

#include "job/meeting.h"
#include "record/enough.h"
#include "record/tuning.h"
#include "warmup/algorithm.h"
#include "warmup/temper.h"

typedef struct {
    const leap_job *job;
    bool has_enough;
    leap_tempering *tempering;
} agenda;

static leap_status warm_up(const leap_job *job, const leap_chain *chains, int64_t n_chains,
                           leap_error *err)
{
    const leap_run_options *options = job->options;
    const leap_warmup_options warmup = {
        .form = (leap_metric_form)options->metric,
        .target_accept = options->target_accept,
        .may_raise_target = options->is_target_auto,
        .is_seeded = options->warm_start != NULL,
        .ends_when_converged = options->n_warmup == LEAP_AUTO,
    };
    if (warmup.is_seeded && chains[0].state->iteration == 0)
        leap_tuning_seed(&job->warm_start, options->step_size > 0.0, chains, n_chains);
    return leap_algorithm_meet(&warmup, chains, n_chains, err);
}

static leap_status decide(void *context, const leap_chain *chains, int64_t n_chains,
                          leap_error *err)
{
    agenda *a = context;
    const leap_run_options *options = a->job->options;
    const leap_sampler_settings *settings = chains[0].settings;
    /* Chains that began without --until-ess may have passed a meeting that others have not. */
    int64_t iteration = INT64_MAX;
    for (int64_t c = 0; c < n_chains; c++)
        iteration = leap_least(iteration, chains[c].state->iteration);
    leap_status st = LEAP_OK;
    if (iteration <= settings->n_warmup) {
        st = warm_up(a->job, chains, n_chains, err);
        if (chains[0].state->adaptation.next_meeting != INT64_MAX)
            return st;
    } else if (options->until_ess > 0) {
        st = leap_enough_judge(options, settings->n_parameters, &a->has_enough, err);
    }
    for (int64_t c = 0; !a->has_enough && c < n_chains; c++) {
        leap_adaptation *adaptation = &chains[c].state->adaptation;
        adaptation->next_meeting = leap_enough_next_meeting(options, settings, iteration);
        adaptation->wants_search &= iteration <= settings->n_warmup;
    }
    return st;
}

static leap_status temper(void *context, const leap_chain *chains, int64_t n_chains,
                          leap_error *err)
{
    const agenda *a = context;
    const leap_temper_options options = {
        .form = (leap_metric_form)a->job->options->metric,
        .target_accept = a->job->options->target_accept,
        .spread = a->job->options->spread,
        .n_populations = a->job->options->n_populations,
    };
    const leap_status st = leap_temper_meet(&options, chains, n_chains, err);
    *a->tempering = chains[0].state->tempering;
    return st;
}

leap_status leap_agenda_meet(const leap_record *record, const leap_job *job, bool *has_enough,
                             leap_tempering *tempering, leap_error *err)
{
    agenda a = {.job = job, .tempering = tempering};
    const leap_status st = leap_meeting_hold(
        job, &record->settings, record->settings.n_particles > 0 ? temper : decide, &a, err);
    leap_comm_broadcast(job->grid.world, &a.has_enough, sizeof a.has_enough, 0);
    *has_enough = a.has_enough;
    return st;
}
