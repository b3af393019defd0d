#include "adapt/coordinates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "adapt/chain_stats.h"
#include "base/minmax.h"
#include "kernels/sampler/history.h"
#include "kernels/sampler/reparam.h"
#include "reparam/fit.h"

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
static const double most_credited = 2.0;
/* A transform that leaves the posterior this far from normal has missed something, and is worse than
 * it looks, since the records lack the places that it keeps the chains from. */
static const double failed_abnormality = 1.0, distrust = 2.5;

/* Converts records, each a log density, a position and its gradient. */
typedef struct {
    leap_transform from, to;
    double *program; /* the record in the program's coordinates */
    double *record;  /* room for another */
} converter;

int64_t leap_coordinates_count_spare(int64_t n_parameters)
{
    return LEAP_N_WORK_ARRAYS * n_parameters + 2 * (2 * n_parameters + 1);
}

static converter begin_converter(const leap_chain *chain, const double *words, double *spare)
{
    const int64_t n = chain->settings->n_parameters;
    double *records = spare + LEAP_N_WORK_ARRAYS * n;
    return (converter){{leap_reparam_words(chain), spare, n}, {words, spare, n}, records, records + 2 * n + 1};
}

static void leave(const converter *c, const double *record)
{
    const int64_t n = c->from.n;
    c->program[0] =
        record[0] - leap_transform_map(&c->from, LEAP_TO_PROGRAM, record + 1, c->program + 1);
    leap_transform_convert_gradient(&c->from, LEAP_TO_PROGRAM, record + 1, record + 1 + n,
                                    c->program + 1 + n);
}

static void enter(const converter *c, double *record)
{
    const int64_t n = c->to.n;
    record[0] =
        c->program[0] + leap_transform_map(&c->to, LEAP_TO_SAMPLER, c->program + 1, record + 1);
    leap_transform_convert_gradient(&c->to, LEAP_TO_SAMPLER, record + 1, c->program + 1 + n,
                                    record + 1 + n);
}

void leap_coordinates_change(const leap_chain *chains, int64_t n_chains, const double *words,
                             double *spare)
{
    const leap_sampler_settings *settings = chains->settings;
    const int64_t n = settings->n_parameters;
    const int64_t n_used = leap_words_used(words);
    for (const leap_chain *chain = chains; chain < chains + n_chains; chain++) {
        const converter c = begin_converter(chain, words, spare);
        double *draw = c.record;
        for (int64_t r = leap_min(chain->state->adaptation.n_records, settings->n_history); r-- > 0;) {
            leave(&c, leap_history_record(chain, r));
            enter(&c, leap_history_record(chain, r));
        }
        draw[0] = chain->state->log_density;
        leap_team_copy(draw + 1, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), 2 * n);
        leave(&c, draw);
        enter(&c, draw);
        chain->state->log_density = draw[0];
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), draw + 1, 2 * n);
        leap_team_copy(leap_reparam_words(chain), words, n_used);
        leap_team_fill(leap_reparam_words(chain) + n_used, 0.0, settings->transform_length - n_used);
    }
}

static double *new_spare(const leap_sync_point *sync)
{
    return LEAP_NEW(sync->arena, double, (size_t)leap_coordinates_count_spare(sync->settings->n_parameters));
}

/* The latest records of the stationary chains. */
typedef struct {
    leap_chain_stats *chains;
    int64_t n_chains, n_records;
} evidence;

static evidence gather(const leap_sync_point *sync)
{
    evidence e = {0};
    for (int64_t c = 0; sync->iteration > 1 && c < sync->n_chains; c++) {
        const leap_chain_stats stats = leap_chain_stats_find(&sync->chains[c]);
        if (stats.is_stationary && e.n_records < MAX_JUDGED_RECORDS) {
            LEAP_APPEND(sync->arena, e.chains, e.n_chains, stats);
            e.n_records += stats.count;
        }
    }
    return e;
}

/* The factor by which the transform widens a ridge. One that runs through very many effects hardly
 * shows in any of them. */
static double find_widest(const double *words)
{
    const leap_transform_head *head = leap_transform_head_of(words);
    double widest = 1.0;
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++)
        widest = fmax(widest, 1.0 + words[(int64_t)head->directions + k * ((int64_t)head->n_effects + 1)]);
    return fmin(widest, most_credited);
}

/* How the records look in some coordinates. */
typedef struct {
    double *variances; /* of the positions, and then of the gradients, within the chains */
    /* The trapezoid rule gives a normal's rise between two records exactly. This is its mean squared
     * error, over the mean square that the rise itself has under a normal. */
    double abnormality;
} appearance;

static appearance measure(const leap_sync_point *sync, const evidence *e, const double *words)
{
    const int64_t n = sync->settings->n_parameters;
    const converter c = begin_converter(sync->chains, words, new_spare(sync));
    double *means = LEAP_NEW(sync->arena, double, (size_t)(4 * n)), *own = means + 2 * n;
    double *before = LEAP_NEW(sync->arena, double, (size_t)(2 * n + 1));
    appearance a = {LEAP_NEW(sync->arena, double, (size_t)(2 * n)), 0.0};
    for (const leap_chain_stats *stats = e->chains; stats < e->chains + e->n_chains; stats++) {
        for (int64_t k = 0; k < stats->count; k++) {
            leave(&c, leap_history_record(stats->chain, stats->first + k));
            enter(&c, c.record);
            leap_moments_add(k, c.record + 1, 2 * n, means, own);
            double error = c.record[0] - before[0];
            for (int64_t i = 1; i <= n; i++)
                error -= 0.5 * (c.record[i] - before[i]) * (c.record[n + i] + before[n + i]);
            a.abnormality += k > 0 ? error * error / (double)(n * e->n_records) : 0.0;
            leap_team_copy(before, c.record, 2 * n + 1);
        }
        leap_transform_add(a.variances, (double)stats->count / (double)e->n_records, own, 2 * n);
        leap_team_fill(means, 0.0, 4 * n);
    }
    return a;
}

/* The product of a coordinate's and its gradient's standard deviations is 1 if it is normal and
 * independent of the others, and otherwise more. A trajectory's length grows with the greatest, and
 * its steps shrink with the mean. This is the logarithm of those two, over the effects and their
 * hyperparameters. The metric sees to the other parameters. */
static double find_cost(const leap_sync_point *sync, const double *variances)
{
    const int64_t n = sync->settings->n_parameters;
    const leap_structure *s = &sync->reparam->structure;
    double greatest = 0.0, sum = 0.0, count = 0.0;
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        for (int64_t j = -block->family->n_hypers; j < block->count; j++, count++) {
            const int64_t i =
                j < 0 ? block->family->hypers[-1 - j].index : block->start + j * block->stride;
            const double product = sqrt(variances[i] * variances[n + i]);
            greatest = fmax(greatest, product);
            sum += product;
        }
    }
    return isfinite(sum) && sum > 0.0 ? log(greatest * sum / count) : INFINITY;
}

static bool is_cold_start(const leap_sync_point *sync)
{
    return sync->iteration == 0 && !sync->options->is_warm_start;
}

/* In the program's coordinates: the mean of the highest stationary chain, or else the highest draw. */
static double *choose_point(const leap_sync_point *sync, const evidence *e)
{
    const int64_t n = sync->settings->n_parameters;
    const leap_chain *best = sync->chains;
    for (const leap_chain *chain = best; chain < sync->chains + sync->n_chains; chain++)
        best = chain->state->log_density > best->state->log_density ? chain : best;
    double *point = LEAP_NEW(sync->arena, double, (size_t)n);
    leap_team_copy(point, leap_reparam_draw(best), n);
    if (is_cold_start(sync))
        leap_fit_widen(&sync->reparam->structure, point);
    if (e->n_chains == 0)
        return point;
    const leap_chain_stats *highest = e->chains;
    for (const leap_chain_stats *stats = highest; stats < e->chains + e->n_chains; stats++)
        highest = stats->lp_mean > highest->lp_mean ? stats : highest;
    const leap_transform transform = leap_reparam_transform(best);
    leap_transform_map(&transform, LEAP_TO_PROGRAM,
                       leap_chain_stats_measure(sync->arena, highest->chain).mean, point);
    return point;
}

static bool is_due(const leap_sync_point *sync, bool is_on)
{
    if (sync->iteration == 0)
        return sync->options->is_warm_start ? is_on : sync->reparam->structure.has_scales;
    const int64_t before = sync->iteration - sync->chains[0].state->adaptation.n_iterations;
    int64_t due = FIRST_REFIT;
    while (due <= before)
        due *= 2;
    return due <= sync->iteration;
}

/* NULL if the density fails near the point, or a chain's draw has no place in the new coordinates.
 */
static const leap_fit *refit(const leap_sync_point *sync, const evidence *e)
{
    const int64_t n = sync->settings->n_parameters;
    leap_fit *fit = LEAP_NEW(sync->arena, leap_fit, 1);
    leap_prober *prober = LEAP_NEW(sync->arena, leap_prober, 1);
    *prober =
        leap_prober_begin(sync->arena, &sync->reparam->oracle, sync->chains->state->solver_work);
    bool is_fitted =
        leap_fit_run(prober, &sync->reparam->structure, sync->settings->transform_length,
                     choose_point(sync, e), e->n_chains > 0 ? LATE_ROUNDS : EARLY_ROUNDS, fit);
    sync->reparam->n_gradients += prober->n_gradients;
    prober->n_gradients = 0;
    for (int64_t c = 0; is_fitted && c < sync->n_chains; c++) {
        leap_fit_standardise(fit, leap_reparam_draw(&sync->chains[c]));
        is_fitted = leap_are_finite(fit->spare[1], n);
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
    double *position = fit->spare[0];
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        leap_team_copy(position, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), n);
        leap_fit_widen(fit->structure, position);
        for (int64_t i = 0; i < fit->structure->n_effects; i++)
            fit->spare[1][i] = leap_prober_random(p);
        leap_transform_scatter_all(&fit->transform, fit->spare[1], position);
        const double log_jacobian =
            leap_transform_map(&fit->transform, LEAP_TO_PROGRAM, position, p->points[0]);
        if (!leap_prober_run(p, 1) ||
            p->results[0][0] + log_jacobian - chain->state->log_density < leap_least_ascent(n))
            continue;
        chain->state->log_density = p->results[0][0] + log_jacobian;
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), position, n);
        leap_transform_convert_gradient(&fit->transform, LEAP_TO_SAMPLER, position, p->results[0] + 1,
                                        leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT));
        leap_reparam_begin(chain, p->points[0], p->results[0][0]);
    }
    sync->reparam->n_gradients += p->n_gradients;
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
        leap_team_fill(leap_chain_directions(chain), 0.0, sync->settings->max_rank * (n + 1));
    }
}

/* Takes the cheapest of the program's coordinates, the chains' own and the new fit's. */
static bool choose(const leap_sync_point *sync, const evidence *e, const leap_fit *fit, bool is_on)
{
    const int64_t n = sync->settings->n_parameters;
    const leap_transform_head identity = {0};
    const double *const candidates[] = {
        (const double *)&identity,
        is_on ? leap_reparam_words(sync->chains) : NULL, fit ? fit->writer.words : NULL};
    const double handicaps[] = {0.0, least_gain + tolerated_loss, least_gain};
    double costs[LEAP_COUNT(candidates)], *variances[LEAP_COUNT(candidates)] = {0};
    size_t best = is_on;
    for (size_t k = 0; k < LEAP_COUNT(candidates); k++) {
        costs[k] = INFINITY;
        if (!candidates[k])
            continue;
        const appearance a = measure(sync, e, candidates[k]);
        variances[k] = a.variances;
        const bool has_failed =
            k > 0 && sync->reparam->structure.has_scales && a.abnormality > failed_abnormality;
        costs[k] = (has_failed ? distrust : 1.0) * find_cost(sync, a.variances) +
                   log1p(a.abnormality) - log(find_widest(candidates[k])) + handicaps[k];
        if (getenv("LEAP_DEBUG")) fprintf(stderr, "abn %.3g ", a.abnormality);
    }
    for (size_t k = 0; k < LEAP_COUNT(candidates); k++)
        best = costs[k] < costs[best] ? k : best;
    if (getenv("LEAP_DEBUG")) fprintf(stderr, "it %ld costs %g %g %g probes %ld\n", sync->iteration, costs[0], costs[1], costs[2], sync->reparam->n_gradients);
    if (best == is_on)
        return false;
    leap_coordinates_change(sync->chains, sync->n_chains, candidates[best], new_spare(sync));
    if (is_on == (best > 0))
        return false;
    for (int64_t i = 0; i < n; i++)
        variances[best][i] = sqrt(sqrt(variances[best][i] / variances[best][n + i]));
    reset_metric(sync, variances[best]);
    return true;
}

bool leap_coordinates_adapt(const leap_sync_point *sync)
{
    if (!leap_reparam_is_possible(sync->chains) || !sync->reparam)
        return false;
    const bool is_on = leap_transform_head_of(leap_reparam_words(sync->chains))->n_blocks > 0.0;
    if (!is_due(sync, is_on))
        return false;
    const evidence e = gather(sync);
    if (e.n_records >= MIN_JUDGED_RECORDS)
        return choose(sync, &e, refit(sync, &e), is_on);
    /* Until there is evidence, a program with scales is taken to gain. */
    const leap_fit *fit = is_on || sync->iteration == 0 ? refit(sync, &e) : NULL;
    if (fit)
        leap_coordinates_change(sync->chains, sync->n_chains, fit->writer.words, new_spare(sync));
    if (!fit || is_on)
        return false;
    improve_starts(sync, fit);
    for (int64_t i = 0; i < sync->settings->n_parameters; i++)
        fit->widths[i] = fmin(fit->widths[i], 1.0);
    reset_metric(sync, fit->widths);
    return true;
}
