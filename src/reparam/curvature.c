/* The blocks' curvatures and their parents' weights. The Hessian in the effects is measured where
 * the structure has room for it: on its diagonal, and between each effect and its parents. Its
 * blocks are then eliminated from the last, so each is left with the curvature that it has once its
 * descendants are integrated out. */
#include <math.h>

#include "reparam/fit.h"

/* In a block's prior standard deviations. */
static const double relative_step = 1e-5;
static const double max_curvature = 1e60;
/* A gain is the exponential of a weight times the parent. */
static const double gain_step = 1e-2, least_weight = 0.25, most_weight = 4.0;
/* A block whose effects depend on each other is measured one effect at a time up to this size.
 * Beyond it, they share the mean of a few random probes. */
enum { MAX_MEASURED_SINGLY = 128, N_RANDOM_PROBES = 2 };

typedef struct {
    const leap_fit *fit;
    const leap_structure *s;
    double *diagonal;              /* [n_effects] */
    double *ties[LEAP_MAX_BLOCKS]; /* [the block's parents][its count] */
    double *changes, *slopes;      /* each has room for any block */
} hessian;

/* Leaves minus the Hessian there, times these changes of the block, in the prober's first gradient.
 */
static bool multiply(const hessian *h, const double *position, int b, const double *changes)
{
    leap_prober *p = h->fit->prober;
    const double step = relative_step * leap_fit_scale(h->fit, b);
    leap_prober_place(p, position);
    leap_fit_move(h->fit, b, -step, changes, p->points[0]);
    leap_fit_move(h->fit, b, step, changes, p->points[1]);
    if (!leap_prober_run(p, 2))
        return false;
    for (int64_t i = 1; i <= p->n; i++)
        p->results[0][i] = (p->results[0][i] - p->results[1][i]) / (2.0 * step);
    return true;
}

static void take(const hessian *h, int b, double *slopes)
{
    leap_fit_take_slopes(h->fit, b, h->fit->prober->results[0] + 1, slopes);
}

/* NULL if the block does not lie within that one. */
static double *find_ties(const hessian *h, int child, int parent, const leap_parents **parents)
{
    const leap_effect_block *block = &h->s->blocks[child];
    for (int p = 0; p < block->n_parents; p++) {
        if (block->parents[p].block == parent) {
            *parents = &block->parents[p];
            return h->ties[child] + p * block->count;
        }
    }
    return NULL;
}

static bool measure_coupled(const hessian *h, int b)
{
    leap_prober *p = h->fit->prober;
    const leap_effect_block *block = &h->s->blocks[b];
    const int64_t count = block->count;
    double *diagonal = h->diagonal + block->first;
    const bool is_small = !block->is_local && count <= MAX_MEASURED_SINGLY;
    double sum = 0.0;
    for (int64_t probe = 0; probe < (is_small ? count : N_RANDOM_PROBES); probe++) {
        leap_prober_shuffle(p);
        for (int64_t j = 0, i = block->start; j < count; j++, i += block->stride)
            h->changes[j] = is_small ? j == probe : copysign(1.0, leap_prober_random(p, i));
        if (!multiply(h, h->fit->point, b, h->changes))
            return false;
        take(h, b, h->slopes);
        const double curvature = leap_team_dot(h->changes, h->slopes, count);
        if (is_small)
            diagonal[probe] = curvature;
        sum += curvature;
    }
    sum = leap_prober_sum(p, block->is_local, sum);
    if (!is_small)
        leap_team_fill(diagonal, sum / (double)(N_RANDOM_PROBES * block->family->n_all_groups),
                       count);
    return true;
}

static bool measure(const hessian *h, int b)
{
    if (!multiply(h, h->fit->point, b, NULL))
        return false;
    take(h, b, h->diagonal + h->s->blocks[b].first);
    for (int child = b + 1; child < h->s->n_blocks; child++) {
        const leap_parents *parents = NULL;
        double *ties = find_ties(h, child, b, &parents);
        if (ties)
            take(h, child, ties);
        for (int64_t j = 0; ties && j < h->s->blocks[child].count; j++)
            ties[j] = leap_parent_of(parents, j) < 0 ? 0.0 : ties[j];
    }
    return h->s->blocks[b].is_diagonal || measure_coupled(h, b);
}

/* For a block with no known prior, before any is eliminated. If its widths change with its last
 * parent, along their conditional mean, they get gains. The locations are then the points from
 * which such gains move that mean as it should. */
static void find_gains(const hessian *h, int b)
{
    const leap_fit *fit = h->fit;
    const leap_effect_block *block = &h->s->blocks[b];
    const int p = block->n_parents - 1;
    const leap_parents *parents = &block->parents[p];
    const double *diagonal = h->diagonal + block->first, *ties = h->ties[b] + p * block->count;
    for (int64_t j = 0; j < block->count; j++)
        h->changes[j] = diagonal[j] > 0.0 ? -ties[j] / diagonal[j] : 0.0;
    leap_team_copy(fit->spare, fit->point, fit->prober->n);
    leap_fit_move(fit, parents->block, gain_step, NULL, fit->spare);
    leap_fit_move(fit, b, gain_step, h->changes, fit->spare);
    if (!multiply(h, fit->spare, b, NULL))
        return;
    take(h, b, h->slopes);
    double n_gained = 0.0;
    for (int64_t j = 0; j < block->count; j++) {
        const double ratio = h->slopes[j] / diagonal[j];
        const double weight =
            ratio > 0.0 && isfinite(ratio) ? -0.5 * leap_fixed_log(ratio) / gain_step : 0.0;
        const bool counts = leap_parent_of(parents, j) >= 0 && fabs(weight) > least_weight &&
                            fabs(weight) < most_weight;
        h->slopes[j] = counts ? weight : 0.0;
        n_gained += counts;
    }
    const leap_transform_link link = {LEAP_COLUMN_LOG_GAIN, parents->block,
                                      .parents =
                                          leap_words_parent_link(fit->writer.words, b, p)->parents};
    n_gained = leap_prober_sum(fit->prober, block->is_local, n_gained);
    double *weights = 2.0 * n_gained > (double)block->family->n_all_groups
                          ? leap_words_add_link(&fit->writer, b, link)
                          : NULL;
    double *effects = fit->spare;
    leap_fit_find_effects(fit, parents->block, effects);
    double *log_gain = leap_words_column(&fit->writer, b, LEAP_COLUMN_LOG_GAIN);
    double *location = leap_words_column(&fit->writer, b, LEAP_COLUMN_LOCATION);
    for (int64_t j = 0, at = 0; weights && j < block->count; j++, at += block->step) {
        if ((weights[at] = h->slopes[j]) == 0.0)
            continue;
        log_gain[at] = -weights[at] * effects[leap_parent_of(parents, j)];
        location[at] = fit->point[block->start + j * block->stride] - h->changes[j] / weights[at];
    }
}

/* Takes the block's effects out of the Hessian. Two of its parents that are crossed lose their tie.
 */
static void eliminate(const hessian *h, int b)
{
    const leap_effect_block *block = &h->s->blocks[b];
    const double *diagonal = h->diagonal + block->first;
    for (int p = 0; p < block->n_parents; p++) {
        const leap_parents *lower = &block->parents[p];
        const leap_effect_block *target = &h->s->blocks[lower->block];
        for (int q = 0; q <= p; q++) {
            const leap_parents *upper = &block->parents[q], *between = NULL;
            double *entries = q == p ? h->diagonal + target->first
                                     : find_ties(h, lower->block, upper->block, &between);
            const bool is_part = entries && block->is_local && !target->is_local;
            if (is_part && !leap_shard_leads(h->fit->transform.layout))
                leap_team_fill(entries, 0.0, target->count);
            for (int64_t j = 0; entries && j < block->count; j++) {
                const int64_t parent = leap_parent_of(lower, j);
                if (parent >= 0 &&
                    (!between || leap_parent_of(between, parent) == leap_parent_of(upper, j)))
                    entries[parent] -= h->ties[b][p * block->count + j] *
                                       h->ties[b][q * block->count + j] / diagonal[j];
            }
            if (is_part)
                leap_prober_total(h->fit->prober, true, entries, target->count);
        }
    }
}

/* The rest of the density may curve the wrong way, and then counts as flat. A block with no known
 * prior must have some curvature all the same. */
static void set_curvatures(const hessian *h, int b)
{
    const leap_effect_block *block = &h->s->blocks[b];
    double *curvature = leap_words_column(&h->fit->writer, b, LEAP_COLUMN_CURVATURE);
    double *diagonal = h->diagonal + block->first;
    const bool has_prior = block->family->n_hypers > 0;
    const double scale = leap_fit_scale(h->fit, b);
    const double precision = has_prior ? 1.0 / (scale * scale) : 0.0;
    for (int64_t j = 0; j < block->count; j++) {
        const double rest = diagonal[j] - precision;
        const double own = rest > 0.0 ? fmin(rest, max_curvature) : has_prior ? 0.0 : 1.0 - rest;
        curvature[j * block->step] = own;
        diagonal[j] = own + precision;
    }
}

/* An effect's conditional mean should follow its parent by minus their tie over its diagonal. The
 * prior's location already does part of that, as the change of its coordinate shows. */
static void weigh_parents(const hessian *h, int b)
{
    const leap_fit *fit = h->fit;
    const leap_effect_block *block = &h->s->blocks[b];
    const leap_widths widths = leap_fit_widths(fit, b);
    /* Without gains, the coordinates are linear in the parents. */
    const bool has_gain = leap_transform_block_at(fit->writer.words, b)->has_gain != 0.0;
    for (int p = 0; p < block->n_parents; p++) {
        const int source = block->parents[p].block;
        const double step = (has_gain ? relative_step : 1.0) * leap_fit_scale(fit, source);
        leap_transform_gather(h->slopes, leap_fit_standardise(fit, fit->point) + block->start,
                              block->stride, block->count);
        leap_team_copy(fit->spare, fit->point, fit->prober->n);
        leap_fit_move(fit, source, step, NULL, fit->spare);
        const double *moved = leap_fit_standardise(fit, fit->spare) + block->start;
        double *weights =
            leap_words_weights(&fit->writer, b, leap_words_parent_link(fit->writer.words, b, p));
        for (int64_t j = 0; j < block->count; j++)
            weights[j * block->step] =
                (moved[j * block->stride] - h->slopes[j]) / (leap_width_at(widths, j) * step) -
                h->ties[b][p * block->count + j];
    }
}

bool leap_fit_curvatures(const leap_fit *fit)
{
    const leap_structure *s = fit->structure;
    double *arrays = leap_prober_array(fit->prober, 2 * s->largest + s->n_effects);
    hessian h = {fit, s, arrays + 2 * s->largest, .changes = arrays, .slopes = arrays + s->largest};
    for (int b = 0; b < s->n_blocks; b++)
        h.ties[b] = leap_prober_array(fit->prober, s->blocks[b].n_parents * s->blocks[b].count);
    for (int b = 0; b < s->n_blocks; b++) {
        if (!measure(&h, b))
            return false;
    }
    for (int b = 0; b < s->n_blocks; b++) {
        if (leap_words_may_have_gains(&s->blocks[b]))
            find_gains(&h, b);
    }
    for (int b = s->n_blocks; b > 0; b--) {
        set_curvatures(&h, b - 1);
        eliminate(&h, b - 1);
    }
    for (int b = 0; b < s->n_blocks; b++)
        weigh_parents(&h, b);
    const double *coordinates = leap_fit_standardise(fit, fit->point);
    for (int b = 0; b < s->n_blocks; b++)
        leap_fit_add_shift(fit, b, 1.0, coordinates,
                           leap_words_column(&fit->writer, b, LEAP_COLUMN_PULL));
    return leap_fit_is_valid(fit);
}
