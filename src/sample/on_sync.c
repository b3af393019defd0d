#include "sample/on_sync.h"

#include "adapt/chees.h"
#include "adapt/smc.h"
#include "base/minmax.h"
#include "job/parameter_name.h"
#include "record/adaptation.h"
#include "sample/sync.h"
#include "sample/until_ess.h"

typedef struct {
    const leap_job *job;
    const leap_sampler_options *options;
    const leap_record *record;
    bool has_enough;
    int64_t unlimited; /* the parameter that a meeting failed on, or -1 */
    leap_tempering *tempering;
} sync_context;

static leap_status warm_up(const leap_job *job, const leap_sampler_options *options,
                           const leap_chain *chains, int64_t n_chains, leap_error *err)
{

    const leap_warmup_options warmup = {
        .form = options->metric,
        .target_accept = options->target_accept,
        .may_raise_target = options->is_target_auto,
        .is_seeded = options->warm_start != NULL,
        .ends_when_converged = options->n_warmup == LEAP_AUTO,
    };
    if (warmup.is_seeded && chains[0].state->iteration == 0)
        leap_tuning_seed(&job->warm_start, options->step_size > 0.0, chains, n_chains);
    return leap_algorithm_on_sync(&warmup, chains, n_chains, err);
}

static leap_status decide(void *context, const leap_chain *chains, int64_t n_chains,
                          leap_error *err)
{
    sync_context *a = context;
    const leap_sampler_options *options = a->options;
    const leap_sampler_settings *settings = chains[0].settings;
    /* Chains that began without --until-ess may have passed a meeting that others have not. */
    int64_t iteration = INT64_MAX;
    for (int64_t c = 0; c < n_chains; c++)
        iteration = leap_min(iteration, chains[c].state->iteration);
    leap_status st = LEAP_OK;
    if (iteration <= settings->n_warmup) {
        st = warm_up(a->job, options, chains, n_chains, err);
        if (chains[0].state->adaptation.next_sync != INT64_MAX)
            return st;
    } else if (options->until_ess > 0) {
        st = leap_until_ess_judge(a->record, n_chains, &a->has_enough, err);
    }
    for (int64_t c = 0; !a->has_enough && c < n_chains; c++) {
        leap_adaptation *adaptation = &chains[c].state->adaptation;
        adaptation->next_sync = leap_until_ess_next_sync(a->record, n_chains, iteration);
        adaptation->wants_search &= iteration <= settings->n_warmup;
    }
    return st;
}

static leap_status temper(void *context, const leap_chain *chains, int64_t n_chains,
                          leap_error *err)
{
    const sync_context *a = context;
    const leap_smc_options options = {
        .form = a->options->metric,
        .target_accept = a->options->target_accept,
        .spread = a->options->spread,
        .n_populations = a->options->n_populations,
    };
    const leap_status st = leap_smc_on_sync(&options, chains, n_chains, err);
    *a->tempering = chains[0].state->tempering;
    return st;
}

static leap_status work(void *context, const leap_chain *chains, int64_t n_chains, leap_error *err)
{
    sync_context *a = context;
    const leap_status st =
        (chains[0].settings->n_particles > 0 ? temper : decide)(a, chains, n_chains, err);
    for (int64_t c = 0; st != LEAP_OK && a->unlimited < 0 && c < n_chains; c++)
        a->unlimited = leap_metric_find_unlimited(&chains[c]);
    return st;
}

/* Collective, and agreed. */
static leap_status name_unlimited(sync_context *a, leap_status st, leap_error *err)
{
    const leap_grid *grid = &a->job->grid;
    leap_comm_broadcast(grid->world, &a->unlimited, sizeof a->unlimited, 0);
    if (a->unlimited >= 0 && grid->group_index == 0)
        leap_error_set(err, "warm-up found no limit to %s: %s",
                       leap_parameter_name_find(a->job, a->unlimited).text, err->message);
    return leap_comm_agree(grid->world, st, err);
}

leap_status leap_sample_on_sync(const leap_sampler_options *options, const leap_record *record,
                                const leap_job *job, bool *has_enough, leap_tempering *tempering,
                                leap_error *err)
{
    sync_context a = {job, options, record, .unlimited = -1, .tempering = tempering};
    leap_status st = leap_sync_chains(job, &record->settings, work, &a, err);
    if (st != LEAP_OK)
        st = name_unlimited(&a, st, err);
    leap_comm_broadcast(job->grid.world, &a.has_enough, sizeof a.has_enough, 0);
    *has_enough = a.has_enough;
    return st;
}
