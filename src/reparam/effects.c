/* Between a block's effects and the program's parameters, at the fit's point. */
#include <math.h>

#include "reparam/fit.h"

/* A block is left out of a shift if it explains less than this, beside the curvature. */
static const double least_part = 0.01;
/* Coarse weights leave about 0.0002 of the curvature that they should remove. That is little beside
 * what is left anyway, unless this is less than such a share. */
static const double least_left_for_coarse = 0.01;

/* The derivatives of the family's parameters by one of the block's effects, from the block's own
 * component on: for a non-centred family, a column of the inverse of its factor. */
static void find_mixture(const leap_fit *fit, const leap_effect_block *block, double *mixture)
{
    const leap_family *family = block->family;
    const int n = family->n_components, own = block->component;
    for (int k = own; k < n; k++) {
        mixture[k] = k == own;
        if (family->n_hypers == 0 || family->unit == 0.0)
            continue;
        mixture[k] *= family->unit;
        for (int i = own; i < k; i++)
            mixture[k] -= leap_factor_at(&family->factors[k * n + i], fit->point) * mixture[i];
        mixture[k] /= leap_factor_at(&family->factors[k * n + k], fit->point);
    }
}

void leap_fit_move(const leap_fit *fit, int b, double step, const double *changes, double *position)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    double mixture[LEAP_MAX_COMPONENTS];
    find_mixture(fit, block, mixture);
    for (int k = block->component; k < block->family->n_components; k++) {
        for (int64_t j = 0; j < block->count; j++)
            position[leap_family_index(block->family, j, k)] +=
                mixture[k] * step * (changes ? changes[j] : 1.0);
    }
}

void leap_fit_take_slopes(const leap_fit *fit, int b, const double *gradient, double *slopes)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    double mixture[LEAP_MAX_COMPONENTS];
    find_mixture(fit, block, mixture);
    for (int64_t j = 0; j < block->count; j++) {
        slopes[j] = 0.0;
        for (int k = block->component; k < block->family->n_components; k++)
            slopes[j] += mixture[k] * gradient[leap_family_index(block->family, j, k)];
    }
}

double leap_fit_scale(const leap_fit *fit, int b)
{
    const double *words = fit->writer.words;
    return fit->structure->blocks[b].family->n_hypers > 0
               ? leap_transform_scale(words, leap_transform_block_at(words, b), fit->point)
               : 1.0;
}

const double *leap_fit_standardise(const leap_fit *fit, const double *position)
{
    leap_transform_map(&fit->transform, LEAP_TO_SAMPLER, position, fit->prober->points[1]);
    return fit->prober->points[1];
}

/* A map leaves only the shared blocks' working arrays, so the local ones are mapped again. */
static void collect(const leap_fit *fit, int b, bool wants_locations, double *values)
{
    leap_transform whole = fit->transform;
    whole.has_no_leaves = true;
    const leap_transform *t = &whole;
    const leap_transform_plan plan = leap_transform_make_plan(t);
    const leap_transform_sources sources = {.position = fit->point};
    const bool is_local = b >= plan.n_shared_blocks;
    leap_transform_map(t, LEAP_TO_SAMPLER, fit->point, fit->prober->points[1]);
    for (int64_t round = is_local; round < (is_local ? plan.n_rounds : 1); round++) {
        if (is_local)
            leap_transform_recall_tile(t, &plan, round, &sources);
        leap_piece piece = leap_transform_piece(t, &plan, round, b);
        leap_transform_block uncorrelated = *piece.block;
        uncorrelated.n_earlier = 0.0;
        piece.block = &uncorrelated;
        if (wants_locations)
            leap_transform_condition(t, &piece, &sources);
        leap_team_copy(values, leap_piece_work(t, &piece, LEAP_WORK_EFFECT), piece.range.count);
        values += piece.range.count;
    }
}

void leap_fit_find_effects(const leap_fit *fit, int b, double *effects)
{
    collect(fit, b, false, effects);
}

void leap_fit_find_locations(const leap_fit *fit, int b, double *locations)
{
    collect(fit, b, true, locations);
}

leap_widths leap_fit_widths(const leap_fit *fit, int b)
{
    const double *words = fit->writer.words;
    const double inverse =
        1.0 / leap_transform_scale(words, leap_transform_block_at(words, b), fit->point);
    return (leap_widths){leap_words_column(&fit->writer, b, LEAP_COLUMN_CURVATURE),
                         fit->structure->blocks[b].step, inverse * inverse};
}

void leap_fit_fill_effects(const leap_fit *fit, double value, double *vector)
{
    const leap_structure *s = fit->structure;
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        for (int64_t j = 0; j < block->count; j++)
            vector[block->start + j * block->stride] = value;
    }
}

void leap_fit_draw_effects(const leap_prober *prober, const leap_structure *structure,
                           double *vector)
{
    const leap_structure *s = structure;
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride)
            vector[i] = leap_prober_random(prober, i);
    }
}

bool leap_fit_is_shifted(const leap_fit *fit, int b, leap_ridge ridge)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    double squares = 0.0;
    for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride)
        squares += ridge.shift[i] * ridge.shift[i];
    return leap_prober_sum(fit->prober, block->is_local, squares) > least_part * fabs(ridge.left);
}

void leap_fit_add_shift(const leap_fit *fit, int b, double factor, const double *shift,
                        double *pulls)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    const leap_widths widths = leap_fit_widths(fit, b);
    for (int64_t j = 0; j < block->count; j++)
        pulls[j * block->step] +=
            factor * shift[block->start + j * block->stride] / leap_width_at(widths, j);
}

static bool may_be_coarse(leap_ridge ridge)
{
    return fabs(ridge.left) > least_left_for_coarse * fabs(ridge.curvature);
}

bool leap_fit_can_follow(const leap_fit *fit, int b, leap_ridge ridge)
{
    return leap_words_has_room(&fit->writer, b, may_be_coarse(ridge));
}

bool leap_fit_follow(const leap_fit *fit, int b, leap_ridge ridge, leap_transform_link link)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    double *weights = fit->spare, *pull = leap_words_column(&fit->writer, b, LEAP_COLUMN_PULL);
    leap_team_fill(weights, 0.0, block->count * block->step);
    leap_fit_add_shift(fit, b, -1.0, ridge.shift, weights);
    if (!leap_words_add_weights(&fit->writer, b, link, may_be_coarse(ridge), weights))
        return false;
    for (int64_t j = 0; j < block->count; j++)
        pull[j * block->step] -= link.centre * weights[j * block->step];
    return true;
}
