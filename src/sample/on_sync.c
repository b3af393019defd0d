/* What a sampling run decides at its sync points: in warm-up how to go on, and later whether to. */
#include "base/minmax.h"
#include "job/parameter_name.h"
#include "sample/reparam.h"
#include "sample/sync.h"
#include "sample/until_ess.h"

typedef struct {
    leap_sampling_run *run;
    int64_t improper_parameter; /* that made the adapter fail, or -1 */
} sync_context;

void leap_sample_show_stage(leap_sampling_run *s, const leap_chain_state *first)
{
    if (!s->settings.algorithm->describe_stage)
        return;
    char stage[sizeof s->progress.stage];
    s->settings.algorithm->describe_stage(first, stage, sizeof stage);
    leap_progress_set_stage(&s->progress, stage);
}

static leap_status adapt(sync_context *c, leap_sync_point sync, leap_error *err)
{
    leap_sampling_run *s = c->run;
    const leap_run_settings *settings = &s->settings;
    s->reparam.n_gradients = 0;
    sync.options = &settings->adapt;
    sync.reparam = &s->reparam;
    const leap_status st =
        leap_sync_point_run(settings->algorithm->adapt, sync, &c->improper_parameter, err);
    if (st == LEAP_OK)
        s->counts.n_start_gradients += s->reparam.n_gradients;
    leap_sample_show_stage(c->run, sync.chains[0].state);
    return st;
}

static leap_status decide(void *context, leap_sync_point sync, leap_error *err)
{
    sync_context *c = context;
    leap_sampling_run *s = c->run;
    /* If the run began without --until-ess, some chains may be past a sync point and others not. */
    int64_t iteration = INT64_MAX;
    for (int64_t i = 0; i < sync.n_chains; i++)
        iteration = leap_min(iteration, sync.chains[i].state->iteration);
    leap_comm_min_int64(sync.groups, &iteration, 1);
    const bool is_warming = iteration <= s->record.settings.n_warmup;
    leap_status st = LEAP_OK;
    if (is_warming) {
        st = adapt(c, sync, err);
        if (sync.chains[0].state->adaptation.next_sync != INT64_MAX)
            return st;
    }
    for (int64_t i = 0; !s->has_reached_ess && i < sync.n_chains; i++) {
        leap_adaptation *adaptation = &sync.chains[i].state->adaptation;
        adaptation->next_sync = leap_until_ess_next_sync(&s->record, sync.n_all_chains, iteration);
        adaptation->wants_search &= is_warming;
    }
    return st;
}

/* Collective, and agreed. Finding a parameter's name takes the whole of the first group. */
static leap_status name_improper(const leap_job *job, int64_t parameter, leap_status st,
                                 leap_error *err)
{
    parameter = parameter < 0 ? INT64_MAX : parameter;
    leap_comm_min_int64(job->grid.world, &parameter, 1);
    if (parameter < INT64_MAX && job->grid.group_index == 0)
        leap_error_set(err, "warm-up found no limit to %s: %s",
                       leap_parameter_name_find(job, parameter).text, err->message);
    return leap_comm_agree(job->grid.world, st, err);
}

leap_status leap_sample_on_sync(leap_sampling_run *s, bool have_drawn, leap_error *err)
{
    sync_context c = {s, .improper_parameter = -1};
    const bool is_warming = s->record.past.iteration < s->record.settings.n_warmup;
    leap_status st = is_warming ? leap_reparam_find_structure(s, err) : LEAP_OK;
    if (st == LEAP_OK && s->record.until_ess > 0 && have_drawn)
        st = leap_until_ess_judge(&s->record, s->job, &s->has_reached_ess, err);
    if (st == LEAP_OK)
        st = leap_sync_chains(s->job, &s->record.settings, decide, &c, err);
    return st == LEAP_OK ? st : name_improper(s->job, c.improper_parameter, st, err);
}
