#include "adapt/coordinates.h"

#include <math.h>

#include "adapt/validation.h"
#include "base/minmax.h"
#include "kernels/sampler/reparam.h"
#include "reparam/convert.h"
#include "reparam/warps.h"

enum {
    FIRST_REFIT = 8,
    EARLY_ROUNDS = 8, /* of Newton's method, while the chains may be far from the typical set */
    LATE_ROUNDS = 2,
    MIN_JUDGED_RECORDS = 24,
};
/* By how much a transform's cost must be lower than that of the program's own coordinates, and may
 * be higher than that of the last transform. */
static const double least_gain = 0.1, tolerated_loss = 0.2;

static bool is_first_group(const leap_sync_point *sync)
{
    return leap_comm_rank(sync->groups) == 0;
}

static bool is_cold_start(const leap_sync_point *sync)
{
    return sync->iteration == 0 && !sync->options->is_warm_start;
}

/* On the first group, in the program's coordinates: the mean of the highest validating chain, or
 * else the highest draw. */
static double *choose_point(const leap_sync_point *sync, leap_prober *prober,
                            const leap_cluster *validation)
{
    const int64_t n = sync->settings->n_parameters;
    const bool has_records = validation->n_records > 0;
    const leap_chain *best = sync->chains;
    double highest = -INFINITY;
    for (int64_t c = 0; c < (has_records ? validation->n_members : sync->n_chains); c++) {
        const leap_chain *chain = has_records ? validation->members[c].chain : &sync->chains[c];
        const double lp = has_records ? validation->members[c].lp_mean : chain->state->log_density;
        best = lp > highest ? chain : best;
        highest = fmax(highest, lp);
    }
    const int root = leap_sync_point_find_group(
        sync, leap_groups_choose(sync, &highest, (int64_t)best->state->id));
    const bool is_root = leap_comm_rank(sync->groups) == root;
    double *point = is_root || is_first_group(sync) ? leap_prober_array(prober, n) : NULL;
    if (is_root && has_records) {
        const leap_transform transform = leap_reparam_transform(best);
        const leap_chain_stats stats = leap_chain_stats_find(best);
        leap_chain_stats_average(&stats, prober->points[0]);
        leap_transform_map(&transform, LEAP_TO_PROGRAM, prober->points[0], point);
    } else if (is_root) {
        leap_team_copy(point, leap_reparam_draw(best), n);
        if (is_cold_start(sync))
            leap_fit_widen(sync->structure, point);
    }
    leap_groups_broadcast(sync, point, (size_t)n * sizeof *point, root);
    return point;
}

static bool is_due(const leap_sync_point *sync, bool is_on)
{
    if (sync->iteration == 0)
        return sync->options->is_warm_start ? is_on : sync->structure->n_hypers > 0;
    const int64_t before = sync->iteration - sync->chains[0].state->adaptation.n_iterations;
    int64_t due = FIRST_REFIT;
    while (due <= before)
        due *= 2;
    return due <= sync->iteration;
}

/* From the first group, unless its fit has failed, which gives false. */
static bool share_transform(const leap_sync_point *sync, const leap_words_writer *writer,
                            bool is_fitted)
{
    int64_t length = is_fitted ? leap_words_used(writer->words) : 0;
    leap_groups_broadcast(sync, &length, sizeof length, 0);
    if (length == 0)
        return false;
    leap_comm_broadcast(sync->groups, writer->words, (size_t)length * sizeof(double), 0);
    const int64_t n_values =
        leap_words_count_vectors(writer->words) * leap_count_local(sync->settings);
    leap_comm_broadcast(sync->groups, writer->vectors, (size_t)n_values * sizeof(double), 0);
    return true;
}

/* The warps are among the first words, and the head counts them. */
static void share_warps(const leap_sync_point *sync, double *words)
{
    const int64_t length = (int64_t)leap_transform_head_of(words)->warps +
                           sync->structure->n_hypers * LEAP_WORDS_OF(leap_transform_warp);
    leap_groups_broadcast(sync, words, (size_t)length * sizeof *words, 0);
}

/* The first group fits, and the others get only the fit's transform. NULL if the density fails near
 * the point, or a chain's draw has no place in the new coordinates. */
static const leap_fit *refit(const leap_sync_point *sync, leap_prober *prober,
                             const leap_validation *validation)
{
    const int64_t n_records = validation->chains.n_records;
    leap_fit *fit = LEAP_NEW(sync->arena, leap_fit, 1);
    *fit = (leap_fit){
        prober, sync->structure,
        .writer = leap_words_create(prober, sync->structure, leap_words_room_of(sync->settings))};
    const leap_stored_transform fitted = leap_words_written(&fit->writer);
    fit->transform = leap_convert_view(sync->chains, fitted);
    const leap_scratch *mark = prober->scratch;
    double *point = choose_point(sync, prober, &validation->chains);
    const bool is_fitted = is_first_group(sync) &&
                           leap_fit_run(fit, point, n_records > 0 ? LATE_ROUNDS : EARLY_ROUNDS);
    leap_prober_release(prober, mark);
    if (!share_transform(sync, &fit->writer, is_fitted))
        return NULL;
    if (n_records >= LEAP_TELLING_RECORDS && sync->structure->n_hypers > 0) {
        const double *hypers = leap_validation_list_hypers(validation, prober, fitted);
        if (is_first_group(sync))
            leap_warps_fit(fit, hypers, n_records);
        leap_prober_release(prober, mark);
        share_warps(sync, fit->writer.words);
    }
    bool has_failed = false;
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        const leap_transform transform = leap_convert_view(chain, fitted);
        leap_transform_map(&transform, LEAP_TO_SAMPLER, leap_reparam_draw(chain),
                           prober->points[0]);
        has_failed |= !leap_are_finite(prober->points[0], prober->n);
    }
    return leap_groups_any(sync, leap_prober_any(prober, has_failed)) ? NULL : fit;
}

/* Random effects fit the data so badly that an ascent shrinks their scale to nothing, where the
 * density is then flat. So each chain is offered effects near their conditional mean, under a wider
 * prior. As in the ascent, it moves only for a gain that no funnel would give. */
static void improve_starts(const leap_sync_point *sync, leap_prober *p)
{
    const int64_t n = sync->settings->n_parameters, n_superchains = sync->options->n_superchains;
    /* The chains of a superchain must go on sharing their start. */
    const uint64_t n_sharing =
        (uint64_t)(n_superchains > 0 ? sync->n_all_chains / n_superchains : 1);
    uint64_t n_shuffles = p->n_shuffles;
    leap_groups_broadcast(sync, &n_shuffles, sizeof n_shuffles, 0);
    double *position = p->points[1];
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        const leap_transform transform = leap_reparam_transform(chain);
        p->n_shuffles = n_shuffles + 1 + chain->state->id / n_sharing;
        leap_team_copy(position, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), n);
        leap_fit_widen(sync->structure, position);
        leap_fit_draw_effects(p, sync->structure, position);
        double log_density =
            leap_transform_map(&transform, LEAP_TO_PROGRAM, position, p->points[0]);
        if (!leap_prober_run(p, 1))
            continue;
        double *gradient = p->results[0] + 1;
        log_density +=
            p->results[0][0] + leap_convert_gradient(&transform, p->shards, LEAP_TO_SAMPLER,
                                                     position, p->points[0], gradient);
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

/* Also writes the scales of the diagonal metric in those coordinates. */
static double find_cost(const leap_sync_point *sync, leap_prober *prober,
                        leap_validation *validation, leap_stored_transform transform,
                        double *scales)
{
    const leap_scratch *mark = prober->scratch;
    const leap_appearance a = leap_validation_measure(validation, prober, transform);
    double cost =
        is_first_group(sync) ? leap_cost_find(prober, sync->structure, &a, transform.words) : 0.0;
    leap_groups_broadcast(sync, &cost, sizeof cost, 0);
    for (int64_t i = 0; i < a.n; i++)
        scales[i] = sqrt(sqrt(a.variances[i] / a.variances[a.n + i]));
    leap_prober_release(prober, mark);
    return cost;
}

/* Takes the cheapest of the program's coordinates, the chains' own and the new fit's. */
static bool choose(const leap_sync_point *sync, leap_prober *prober, leap_validation *validation,
                   bool is_on)
{
    const leap_fit *fit = refit(sync, prober, validation);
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
        const double cost = candidates[k].handicap +
                            find_cost(sync, prober, validation, candidates[k].transform, scales);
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
static bool presume(const leap_sync_point *sync, leap_prober *prober, leap_validation *validation,
                    bool is_on)
{
    const leap_fit *fit = is_on || sync->iteration == 0 ? refit(sync, prober, validation) : NULL;
    if (fit)
        leap_convert_chains(sync->chains, sync->n_chains, prober->shards,
                            leap_words_written(&fit->writer));
    if (!fit || is_on)
        return false;
    improve_starts(sync, prober);
    double *scales = prober->points[0];
    leap_fit_guess_widths(fit, scales);
    for (int64_t i = 0; i < prober->n; i++)
        scales[i] = fmin(scales[i], 1.0);
    leap_groups_broadcast(sync, scales, (size_t)prober->n * sizeof *scales, 0);
    reset_metric(sync, scales);
    return true;
}

/* The histories of very many local parameters are short, and most of them must then do. */
static bool is_enough(const leap_sync_point *sync, int64_t n_records)
{
    return n_records >=
           leap_min(MIN_JUDGED_RECORDS, sync->n_all_chains * sync->settings->n_history * 3 / 4);
}

typedef struct {
    const leap_sync_point *sync;
    bool has_changed;
} adaptation;

static void adapt(leap_prober *prober, void *context)
{
    adaptation *a = context;
    leap_validation validation = leap_validation_choose(a->sync);
    a->has_changed = (is_enough(a->sync, validation.chains.n_records) ? choose : presume)(
        a->sync, prober, &validation, leap_reparam_is_on(a->sync->chains));
}

bool leap_coordinates_adapt(const leap_sync_point *sync)
{
    if (!leap_reparam_is_possible(sync->chains) || !sync->structure ||
        !is_due(sync, leap_reparam_is_on(sync->chains)))
        return false;
    adaptation a = {sync, false};
    leap_prober_task task = {adapt, &a, .solver_work = leap_groups_first_state(sync).solver_work};
    leap_error err;
    const leap_status st = leap_prober_perform(sync->arena, &sync->reparam->oracle, &task, &err);
    sync->reparam->n_gradients += task.n_gradients;
    if (st != LEAP_OK)
        leap_arena_abandon(sync->arena, st, "%s", err.message);
    return a.has_changed;
}
