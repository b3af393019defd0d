#include "sample/until_ess.h"

#include <string.h>

#include "analysis/diagnostics/summary.h"
#include "base/minmax.h"

/* Fewer draws of a chain cannot be trusted to show their own autocorrelation. */
enum { MIN_DRAWS = 100 };
/* The scalars that are judged besides the parameters. */
enum { OTHER_ROWS = 20000 };

leap_status leap_until_ess_check(const leap_record *record, const leap_job *job, leap_error *err)
{
    const leap_model_info *info = job->info;
    if (record->until_ess == 0)
        return LEAP_OK;
    if (info->n_parameters == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--until-ess has no meaning for a program without parameters, whose draws "
                         "are independent; give their number with --draws");
    for (const leap_output *o = info->outputs; o < info->outputs + info->n_outputs; o++) {
        if (leap_shape_count_of(o->rank, o->dims) > 0 && strcmp(o->name, "log_lik") != 0 &&
            !leap_summaries_include(record->output->summarise, o->name))
            return LEAP_OK;
    }
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "--until-ess judges the variables of the trace, other than log_lik, and "
                     "--keep, --drop and --summarise leave none with draws");
}

int64_t leap_until_ess_next_sync(const leap_record *record, int64_t n_chains, int64_t iteration)
{
    const leap_sampler_settings *settings = &record->settings;
    if (record->until_ess == 0)
        return INT64_MAX;
    /* No sampler gets a tail ESS much above its draws. Each later check is a fifth further on. */
    int64_t n_draws = record->until_ess / n_chains;
    n_draws = leap_max(n_draws, MIN_DRAWS);
    while (settings->n_warmup + n_draws * settings->thin <= iteration)
        n_draws += n_draws / 5;
    return settings->n_warmup + n_draws * settings->thin;
}

int64_t leap_until_ess_count_room(const leap_record *record, int64_t n_chains, int64_t iteration)
{
    const leap_sampler_settings *settings = &record->settings;
    const int64_t next = leap_until_ess_next_sync(record, n_chains, iteration);
    return leap_min((next - settings->n_warmup) / settings->thin, record->n_draws);
}

leap_status leap_until_ess_judge(const leap_record *record, int64_t n_chains, bool *is_reached,
                                 leap_error *err)
{
    /* A constrained type has at most four times the values of its unconstrained form. */
    const leap_summary_options selection = {
        .max_rows = 4 * record->settings.n_parameters + OTHER_ROWS, .needs_draws = true};
    leap_summary *summary = NULL;
    const leap_status st = leap_summary_create(record->output->path, &selection, &summary, err);
    if (st != LEAP_OK)
        return st;
    const leap_summary_row *bulk = summary->least_ess_bulk, *tail = summary->least_ess_tail;
    const leap_summary_row *worst = summary->worst_r_hat;
    const double needed = (double)record->until_ess;
    *is_reached = bulk && bulk->statistics.ess_bulk >= needed && tail &&
                  tail->statistics.ess_tail >= needed &&
                  (worst ? worst->statistics.r_hat < LEAP_MAX_R_HAT : n_chains == 1);
    leap_summary_destroy(summary);
    return LEAP_OK;
}
