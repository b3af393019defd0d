#include "adapt/coordinates.h"

#include <math.h>

#include "adapt/chain_cluster.h"
#include "base/minmax.h"
#include "kernels/sampler/reparam.h"
#include "reparam/convert.h"
#include "reparam/warps.h"

enum {
    FIRST_REFIT = 8,
    EARLY_ROUNDS = 8, /* of Newton's method, while the chains may be far from the typical set */
    LATE_ROUNDS = 2,
    MIN_JUDGED_RECORDS = 24,
    MAX_JUDGED_RECORDS = 400,
};
/* By how much a transform's cost must be lower than that of the program's own coordinates, and may
 * be higher than that of the last transform. */
static const double least_gain = 0.1, tolerated_loss = 0.2;

/* The latest records of the stationary chains. */
typedef struct {
    leap_record_runs records;
    const leap_chain *highest; /* of those chains, or NULL */
} evidence;

static evidence gather(const leap_sync_point *sync)
{
    evidence e = {0};
    double highest_lp = -INFINITY;
    for (int64_t c = 0; sync->iteration > 1 && c < sync->n_chains; c++) {
        const leap_chain_stats stats = leap_chain_stats_find(&sync->chains[c]);
        if (!stats.is_stationary || e.records.n_records >= MAX_JUDGED_RECORDS)
            continue;
        LEAP_APPEND(sync->arena, e.records.items, e.records.count,
                    ((leap_record_run){stats.chain, stats.first, stats.count}));
        e.records.n_records += stats.count;
        e.highest = stats.lp_mean > highest_lp ? stats.chain : e.highest;
        highest_lp = fmax(highest_lp, stats.lp_mean);
    }
    return e;
}

static bool is_cold_start(const leap_sync_point *sync)
{
    return sync->iteration == 0 && !sync->options->is_warm_start;
}

/* In the program's coordinates: the mean of the highest stationary chain, or else the highest draw.
 */
static double *choose_point(const leap_sync_point *sync, leap_prober *prober, const evidence *e)
{
    const int64_t n = sync->settings->n_parameters;
    const leap_chain *best = sync->chains;
    for (const leap_chain *chain = best; chain < sync->chains + sync->n_chains; chain++)
        best = chain->state->log_density > best->state->log_density ? chain : best;
    double *point = leap_prober_array(prober, n);
    leap_team_copy(point, leap_reparam_draw(best), n);
    if (is_cold_start(sync))
        leap_fit_widen(&sync->reparam->structure, point);
    if (e->highest) {
        const leap_transform transform = leap_reparam_transform(best);
        const leap_chain_stats stats = leap_chain_stats_find(e->highest);
        leap_chain_stats_average(&stats, prober->points[0]);
        leap_transform_map(&transform, LEAP_TO_PROGRAM, prober->points[0], point);
    }
    return point;
}

static bool is_due(const leap_sync_point *sync, bool is_on)
{
    if (sync->iteration == 0)
        return sync->options->is_warm_start ? is_on : sync->reparam->structure.n_hypers > 0;
    const int64_t before = sync->iteration - sync->chains[0].state->adaptation.n_iterations;
    int64_t due = FIRST_REFIT;
    while (due <= before)
        due *= 2;
    return due <= sync->iteration;
}

/* NULL if the density fails near the point, or a chain's draw has no place in the new coordinates.
 */
static const leap_fit *refit(const leap_sync_point *sync, leap_prober *prober, const evidence *e)
{
    leap_fit *fit = LEAP_NEW(sync->arena, leap_fit, 1);
    bool is_fitted =
        leap_fit_run(prober, &sync->reparam->structure, leap_words_room_of(sync->settings),
                     choose_point(sync, prober, e), e->highest ? LATE_ROUNDS : EARLY_ROUNDS, fit);
    if (is_fitted && e->records.n_records >= LEAP_TELLING_RECORDS)
        leap_warps_fit(fit, &e->records);
    for (int64_t c = 0; is_fitted && c < sync->n_chains; c++) {
        leap_transform_map(&fit->transform, LEAP_TO_SAMPLER, leap_reparam_draw(&sync->chains[c]),
                           fit->spare[1]);
        is_fitted = !leap_prober_any(prober, !leap_are_finite(fit->spare[1], prober->n));
    }
    return is_fitted ? fit : NULL;
}

/* Random effects fit the data so badly that an ascent shrinks their scale to nothing, where the
 * density is then flat. So each chain is offered effects near their conditional mean, under a wider
 * prior. As in the ascent, it moves only for a gain that no funnel would give. */
static void improve_starts(const leap_sync_point *sync, const leap_fit *fit)
{
    const int64_t n = sync->settings->n_parameters;
    leap_prober *p = fit->prober;
    double *position = fit->spare[0], last_lp = NAN;
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        /* The chains of a superchain must go on sharing their start. */
        if (chain->state->log_density != last_lp)
            leap_prober_shuffle(p);
        last_lp = chain->state->log_density;
        leap_team_copy(position, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), n);
        leap_fit_widen(fit->structure, position);
        leap_fit_draw_effects(fit, position);
        double log_density =
            leap_transform_map(&fit->transform, LEAP_TO_PROGRAM, position, p->points[0]);
        if (!leap_prober_run(p, 1))
            continue;
        double *gradient = p->results[0] + 1;
        log_density +=
            p->results[0][0] + leap_convert_gradient(&fit->transform, p->shards, LEAP_TO_SAMPLER,
                                                     p->points[0], gradient);
        if (!(log_density - chain->state->log_density >= leap_least_ascent(p->n_all)))
            continue;
        chain->state->log_density = log_density;
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), position, n);
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT), gradient, n);
        leap_reparam_begin(chain, p->points[0], p->results[0][0]);
    }
}

/* Starts the metric again from these scales, where they are positive. */
static void reset_metric(const leap_sync_point *sync, const double *scales)
{
    const int64_t n = sync->settings->n_parameters;
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
        for (int64_t i = 0; i < n; i++)
            scale[i] = scales[i] > 0.0 && isfinite(scales[i]) ? scales[i] : scale[i];
        chain->state->rank = 0;
        leap_team_fill(leap_chain_directions(chain), 0.0,
                       sync->settings->max_rank * (leap_count_shared(sync->settings) + 1));
    }
}

/* Takes the cheapest of the program's coordinates, the chains' own and the new fit's. */
static bool choose(const leap_sync_point *sync, leap_prober *prober, const evidence *e, bool is_on)
{
    const leap_fit *fit = refit(sync, prober, e);
    const leap_transform_head identity = {0};
    const leap_stored_transform none = {0};
    const struct {
        leap_stored_transform transform;
        double handicap;
    } candidates[] = {
        {{.words = (const double *)&identity}, 0.0},
        {is_on ? leap_convert_own(sync->chains) : none, least_gain + tolerated_loss},
        {fit ? leap_words_written(&fit->writer) : none, least_gain},
    };
    double *scales = prober->points[0], *best_scales = prober->points[1], least = INFINITY;
    size_t best = is_on;
    for (size_t k = 0; k < LEAP_COUNT(candidates); k++) {
        if (!candidates[k].transform.words)
            continue;
        const double cost =
            candidates[k].handicap + leap_cost_find(prober, &sync->reparam->structure, &e->records,
                                                    candidates[k].transform, scales);
        if (cost < least) {
            leap_team_copy(best_scales, scales, prober->n);
            least = cost;
            best = k;
        }
    }
    if (best == is_on)
        return false;
    leap_convert_chains(sync->chains, sync->n_chains, prober->shards, candidates[best].transform);
    if (is_on == (best > 0))
        return false;
    reset_metric(sync, best_scales);
    return true;
}

/* Until there is evidence, a program with scales is taken to gain. */
static bool presume(const leap_sync_point *sync, leap_prober *prober, const evidence *e, bool is_on)
{
    const leap_fit *fit = is_on || sync->iteration == 0 ? refit(sync, prober, e) : NULL;
    if (fit)
        leap_convert_chains(sync->chains, sync->n_chains, prober->shards,
                            leap_words_written(&fit->writer));
    if (!fit || is_on)
        return false;
    improve_starts(sync, fit);
    for (int64_t i = 0; i < sync->settings->n_parameters; i++)
        fit->widths[i] = fmin(fit->widths[i], 1.0);
    reset_metric(sync, fit->widths);
    return true;
}

/* The histories of very many local parameters are short, and most of them must then do. */
static bool is_enough(const leap_sync_point *sync, const evidence *e)
{
    return e->records.n_records >=
           leap_min(MIN_JUDGED_RECORDS, sync->n_all_chains * sync->settings->n_history * 3 / 4);
}

typedef struct {
    const leap_sync_point *sync;
    bool has_changed;
} adaptation;

static void adapt(leap_prober *prober, void *context)
{
    adaptation *a = context;
    const evidence e = gather(a->sync);
    a->has_changed = (is_enough(a->sync, &e) ? choose : presume)(
        a->sync, prober, &e, leap_reparam_is_on(a->sync->chains));
}

bool leap_coordinates_adapt(const leap_sync_point *sync)
{
    if (!leap_reparam_is_possible(sync->chains) || !sync->reparam ||
        !is_due(sync, leap_reparam_is_on(sync->chains)))
        return false;
    adaptation a = {sync, false};
    leap_prober_task task = {adapt, &a, .solver_work = sync->chains->state->solver_work};
    leap_error err;
    leap_sync_point_check_shards(sync);
    const leap_status st = leap_prober_perform(sync->arena, &sync->reparam->oracle, &task, &err);
    sync->reparam->n_gradients += task.n_gradients;
    if (st != LEAP_OK)
        leap_arena_abandon(sync->arena, st, "%s", err.message);
    return a.has_changed;
}
