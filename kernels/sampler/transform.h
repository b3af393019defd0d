/* The reparameterisation: a bijection from the sampler's coordinates to the program's unconstrained
 * ones (docs/hierarchies.md). It leaves most parameters alone, and takes the blocks in order.
 *
 * An effect has a normal prior with some location and precision, and the rest of the density is
 * near a normal in it too. Both depend only on what comes before it. The sampler's coordinate is
 * the effect, standardised by the product of these two normals:
 *
 *     width = 1 / sqrt(curvature + precision)
 *     effect = location + gain ((pull - curvature location) width^2 + coordinate width)
 *
 * The gain is 1, unless each effect has a multiplier of its own, as an item has its discrimination.
 *
 * The Jacobian is therefore triangular. Before this, a few directions among the coordinates are
 * stretched by constants, and skewed hyperparameters are warped. Time is linear in the words. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_H

#include <stdbool.h>

#include "kernels/sampler/team.h"
#include "kernels/sampler/transform_warp.h"

typedef struct {
    const double *words;
    double *work; /* [LEAP_N_WORK_ARRAYS][n] */
    int64_t n;    /* the parameters */
} leap_transform;

typedef enum { LEAP_TO_PROGRAM, LEAP_TO_SAMPLER } leap_transform_way;

LEAP_HD int64_t leap_transform_count_blocks(const leap_transform *t)
{
    return (int64_t)leap_transform_head_of(t->words)->n_blocks;
}

LEAP_HD double *leap_transform_work(const leap_transform *t, leap_work_array array,
                                    const leap_transform_block *block)
{
    return t->work + array * t->n + (block ? (int64_t)block->first : 0);
}

/* Copies the blocks' values from a vector of all the parameters to an array of the effects. */
LEAP_HD void leap_transform_gather(const leap_transform *t, const double *vector, double *array)
{
    for (int64_t b = 0; b < leap_transform_count_blocks(t); b++) {
        const leap_transform_block *block = leap_transform_block_at(t->words, b);
        const int64_t start = (int64_t)block->start, stride = (int64_t)block->stride,
                      first = (int64_t)block->first, count = (int64_t)block->count;
        if (stride == 1)
            leap_team_copy(array + first, vector + start, count);
        for (LEAP_TEAM_EACH(j, stride == 1 ? 0 : count))
            array[first + j] = vector[start + j * stride];
    }
    leap_team_barrier();
}

LEAP_HD void leap_transform_scatter(const leap_transform_block *block, double factor,
                                    const double *own, double *vector)
{
    const int64_t start = (int64_t)block->start, stride = (int64_t)block->stride,
                  count = (int64_t)block->count;
    if (stride == 1)
        LEAP_TEAM_FOR(count, { LEAP_AT_I(vector + start) = factor * LEAP_AT_I(own); });
    for (LEAP_TEAM_EACH(j, stride == 1 ? 0 : count))
        vector[start + j * stride] = factor * own[j];
}

LEAP_HD void leap_transform_scatter_all(const leap_transform *t, const double *array,
                                        double *vector)
{
    for (int64_t b = 0; b < leap_transform_count_blocks(t); b++) {
        const leap_transform_block *block = leap_transform_block_at(t->words, b);
        leap_transform_scatter(block, 1.0, array + (int64_t)block->first, vector);
    }
    leap_team_barrier();
}

LEAP_HD void leap_transform_add(double *to, double factor, const double *from, int64_t count)
{
    LEAP_TEAM_FOR(count, { LEAP_AT_I(to) += factor * LEAP_AT_I(from); });
}

/* The stretching is symmetric, so it serves positions and gradients alike. */
LEAP_HD void leap_transform_stretch(const leap_transform *t, double *array, bool undoes)
{
    const leap_transform_head *head = leap_transform_head_of(t->words);
    const int64_t count = (int64_t)head->n_effects;
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++) {
        const double *direction = t->words + (int64_t)head->directions + k * (count + 1);
        const double stretch = undoes ? -direction[0] / (1.0 + direction[0]) : direction[0];
        leap_transform_add(array, stretch * leap_team_dot(direction + 1, array, count),
                           direction + 1, count);
    }
    leap_team_barrier();
}

/* The value that a link takes from a parameter x. *slope becomes its derivative. */
LEAP_HD double leap_transform_link_value(const leap_transform_link *link, double x, double *slope)
{
    *slope = 1.0;
    if (link->reach == 0.0)
        return x;
    const double distance = (x - link->centre) / link->reach;
    const double share = 1.0 / sqrt(1.0 + distance * distance);
    *slope = share * share * share;
    return link->centre + share * (x - link->centre);
}

/* Where the block's column is added up, or where its slopes are left. */
LEAP_HD double *leap_transform_sum_of(const leap_transform *t, const leap_transform_block *block,
                                      double column, bool is_slope)
{
    leap_work_array array = is_slope ? LEAP_WORK_EFFECT_SLOPE : LEAP_WORK_EFFECT;
    if (column == LEAP_COLUMN_PULL)
        array = is_slope ? LEAP_WORK_STANDARD_SLOPE : LEAP_WORK_STANDARD;
    return leap_transform_work(t, column == LEAP_COLUMN_LOG_GAIN ? LEAP_WORK_GAIN : array, block);
}

/* Adds up the block's columns, given all that comes before it. */
LEAP_HD void leap_transform_condition(const leap_transform *t, const leap_transform_block *block,
                                      const double *position)
{
    const int64_t count = (int64_t)block->count, n_earlier = (int64_t)block->n_earlier;
    double *location = leap_transform_work(t, LEAP_WORK_EFFECT, block);
    const int end = block->has_gain != 0.0 ? LEAP_N_COLUMNS : LEAP_COLUMN_LOG_GAIN;
    for (int column = LEAP_COLUMN_PULL; column < end; column++)
        leap_team_copy(leap_transform_sum_of(t, block, column, false),
                       leap_transform_column_of(t->words, block, (leap_transform_column)column),
                       count);
    for (int64_t k = 0; k < n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(t->words, block, k);
        leap_transform_add(location, leap_transform_factor_value(t->words, factor, position, -1),
                           leap_transform_work(t, LEAP_WORK_STANDARD, block - n_earlier + k),
                           count);
    }
    for (const leap_transform_link *link = leap_transform_link_at(t->words, block->link); link;
         link = leap_transform_link_at(t->words, link->next)) {
        double *sum = leap_transform_sum_of(t, block, link->column, false);
        const double *weights = t->words + (int64_t)link->weights;
        if (link->parents == 0.0) {
            double slope;
            leap_transform_add(
                sum, leap_transform_link_value(link, position[(int64_t)link->source], &slope),
                weights, count);
            continue;
        }
        const double *parents = t->words + (int64_t)link->parents;
        const double *values = leap_transform_work(
            t, LEAP_WORK_EFFECT, leap_transform_block_at(t->words, (int64_t)link->source));
        for (LEAP_TEAM_EACH(j, count))
            sum[j] += weights[j] * values[(int64_t)parents[j]];
    }
}

/* Sets the block's widths, and returns this member's part of the sum of their logarithms. */
LEAP_HD double leap_transform_find_widths(const leap_transform *t,
                                          const leap_transform_block *block, double precision)
{
    const int64_t count = (int64_t)block->count;
    const double *curvature = leap_transform_column_of(t->words, block, LEAP_COLUMN_CURVATURE);
    double *width = leap_transform_work(t, LEAP_WORK_WIDTH, block);
    double sum = 0.0, product = 1.0;
    LEAP_TEAM_FOR(count, { LEAP_AT_I(width) = 1.0 / (LEAP_AT_I(curvature) + precision); });
    leap_team_take_roots(width, count);
    for (LEAP_TEAM_EACH(j, count)) {
        product *= width[j];
        if (product < 1e-200 || product > 1e200) {
            sum += leap_fixed_log(product);
            product = 1.0;
        }
    }
    return sum + leap_fixed_log(product);
}

/* Turns the block's log gains into gains, and returns this member's part of their sum. */
LEAP_HD double leap_transform_find_gains(const leap_transform *t, const leap_transform_block *block)
{
    double *gain = leap_transform_work(t, LEAP_WORK_GAIN, block), sum = 0.0;
    for (LEAP_TEAM_EACH(j, block->has_gain != 0.0 ? (int64_t)block->count : 0)) {
        const double log_gain = leap_transform_clamp(gain[j], -50.0, 50.0);
        sum += log_gain;
        gain[j] = leap_fixed_exp(log_gain);
    }
    return sum;
}

/* Maps the warped parameters, and returns this member's part of their log Jacobian. */
LEAP_HD double leap_transform_map_warps(const leap_transform *t, leap_transform_way way,
                                        const double *from, double *to)
{
    double sum = 0.0;
    for (LEAP_TEAM_EACH(k, (int64_t)leap_transform_head_of(t->words)->n_warps)) {
        const leap_transform_warp *warp = leap_warp_at(t->words, k);
        const int64_t i = (int64_t)warp->parameter;
        const leap_warped warped = way == LEAP_TO_PROGRAM ? leap_warp_from_coordinate(warp, from[i])
                                                          : leap_warp_from_parameter(warp, from[i]);
        to[i] = way == LEAP_TO_PROGRAM ? warped.parameter : warped.coordinate;
        sum += leap_fixed_log(warped.slope);
    }
    leap_team_barrier();
    return sum;
}

/* Maps a position one way or the other, to another array. Returns the logarithm of the determinant
 * of the Jacobian toward the program's coordinates, up to a constant. */
LEAP_TEAM_WIDE double leap_transform_map(const leap_transform *t, leap_transform_way way,
                                         const double *from, double *to)
{
    double *coordinates = leap_transform_work(t, LEAP_WORK_COORDINATE, NULL);
    leap_team_barrier();
    leap_team_copy(to, from, t->n);
    leap_transform_gather(t, from, coordinates);
    if (way == LEAP_TO_PROGRAM)
        leap_transform_stretch(t, coordinates, false);
    const double *position = way == LEAP_TO_PROGRAM ? to : from;
    double log_widths = leap_transform_map_warps(t, way, from, to), log_scales = 0.0;
    for (int64_t b = 0; b < leap_transform_count_blocks(t); b++) {
        const leap_transform_block *block = leap_transform_block_at(t->words, b);
        const double scale = leap_transform_scale(t->words, block, position), inverse = 1.0 / scale;
        const double *curvature = leap_transform_column_of(t->words, block, LEAP_COLUMN_CURVATURE);
        const double *width = leap_transform_work(t, LEAP_WORK_WIDTH, block);
        double *coordinate = leap_transform_work(t, LEAP_WORK_COORDINATE, block);
        double *effect = leap_transform_work(t, LEAP_WORK_EFFECT, block);
        double *standard = leap_transform_work(t, LEAP_WORK_STANDARD, block);
        const int64_t count = (int64_t)block->count;
        const double *gain = leap_transform_work(t, LEAP_WORK_GAIN, block);
        const bool is_centred = block->unit == 0.0, has_gain = block->has_gain != 0.0;
        leap_transform_condition(t, block, position);
        log_widths += leap_transform_find_widths(t, block, inverse * inverse);
        log_widths += leap_transform_find_gains(t, block);
        log_scales += is_centred ? 0.0 : block->count * leap_fixed_log(scale);
        LEAP_TEAM_FOR(count, {
            const leap_some w = LEAP_AT_I(width), location = LEAP_AT_I(effect);
            const leap_some mean = (LEAP_AT_I(standard) - LEAP_AT_I(curvature) * location) * w * w;
            leap_some deviation;
            if (way == LEAP_TO_PROGRAM) {
                deviation = mean + LEAP_AT_I(coordinate) * w;
                deviation = has_gain ? deviation * LEAP_AT_I(gain) : deviation;
            } else {
                deviation = is_centred ? LEAP_AT_I(coordinate) - location
                                       : LEAP_AT_I(coordinate) * (scale / block->unit);
                LEAP_AT_I(coordinate) =
                    ((has_gain ? deviation / LEAP_AT_I(gain) : deviation) - mean) / w;
            }
            LEAP_AT_I(effect) = location + deviation;
            LEAP_AT_I(standard) = deviation * inverse;
        });
        if (way == LEAP_TO_PROGRAM)
            leap_transform_scatter(block, is_centred ? 1.0 : block->unit,
                                   is_centred ? effect : standard, to);
        leap_team_barrier();
    }
    if (way == LEAP_TO_SAMPLER) {
        double *spare = leap_transform_work(t, LEAP_WORK_COORDINATE_SLOPE, NULL);
        leap_team_copy(spare, coordinates, (int64_t)leap_transform_head_of(t->words)->n_effects);
        leap_transform_stretch(t, spare, true);
        leap_transform_scatter_all(t, spare, to);
    }
    return leap_team_sum(log_widths) - log_scales;
}

#endif
