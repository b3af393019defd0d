#include "sample/until_ess.h"

#include <math.h>
#include <string.h>

#include "analysis/diagnostics/summary.h"
#include "base/minmax.h"
#include "mpi/sums.h"
#include "sample/readers.h"

/* Fewer draws of a chain cannot be trusted to show their own autocorrelation. */
enum { MIN_DRAWS = 100 };
/* The scalars that are judged besides the parameters. */
enum { OTHER_ROWS = 20000 };

leap_status leap_until_ess_check(const leap_record *record, const leap_job *job, leap_error *err)
{
    const leap_model_info *info = job->info;
    if (record->until_ess == 0)
        return LEAP_OK;
    if (info->parameters.n_all == 0)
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

/* The worst of each statistic, such that greater is worse. It is -INFINITY if no row has it. */
enum { LESS_BULK_ESS, LESS_TAIL_ESS, R_HAT, N_WORST };

typedef struct {
    const char *path;
    int n_parts;
    double *worst;
} judgement;

static leap_status find_worst(const leap_job *job, leap_comm *groups, const void *context,
                              leap_error *err)
{
    const judgement *j = context;
    /* A constrained type has at most four times the values of its unconstrained form. */
    const leap_summary_options options = {.max_rows = 4 * job->info->parameters.n_all + OTHER_ROWS,
                                          .needs_draws = true,
                                          .comm = groups,
                                          .n_parts = j->n_parts,
                                          .part = job->grid.shard};
    leap_summary *summary = NULL;
    const leap_status st = leap_summary_create(j->path, &options, &summary, err);
    if (st != LEAP_OK || job->grid.group_index > 0) {
        leap_summary_destroy(summary);
        return st;
    }
    double *worst = j->worst;
    if (summary->least_ess_bulk)
        worst[LESS_BULK_ESS] = -summary->least_ess_bulk->statistics.ess_bulk;
    if (summary->least_ess_tail)
        worst[LESS_TAIL_ESS] = -summary->least_ess_tail->statistics.ess_tail;
    if (summary->worst_r_hat)
        worst[R_HAT] = summary->worst_r_hat->statistics.r_hat;
    leap_summary_destroy(summary);
    return LEAP_OK;
}

leap_status leap_until_ess_judge(const leap_record *record, const leap_job *job, bool *is_reached,
                                 leap_error *err)
{
    double worst[N_WORST] = {-INFINITY, -INFINITY, -INFINITY};
    const judgement j = {record->output->path,
                         leap_has_local_parameters(&job->info->parameters) ? job->grid.n_shards : 1,
                         worst};
    leap_comm_barrier(job->grid.world); /* rank 0 has committed the draws */
    const leap_status st = leap_readers_run(job, j.n_parts, find_worst, &j, err);
    leap_comm_greatest(job->grid.world, worst, N_WORST);
    const double ess = -fmax(worst[LESS_BULK_ESS], worst[LESS_TAIL_ESS]);
    *is_reached = isfinite(worst[LESS_BULK_ESS]) && isfinite(worst[LESS_TAIL_ESS]) &&
                  ess >= (double)record->until_ess && worst[R_HAT] < LEAP_MAX_R_HAT &&
                  (isfinite(worst[R_HAT]) || job->n_chains == 1);
    return st;
}
