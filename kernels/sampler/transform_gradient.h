/* The gradient of the log density through the reparameterisation: transform.h's steps in reverse.
 * Each parent adds up its children in a fixed order, so the bits do not depend on the threads. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_GRADIENT_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_GRADIENT_H

#include "kernels/sampler/transform.h"

/* The gradient that is being made, for the parameters outside the blocks. */
typedef struct {
    const double *position;
    double *gradient;
    double sign; /* -1 takes the blocks' parts out again, toward the program's coordinates */
} leap_transform_globals;

LEAP_HD void leap_transform_reverse_factor(const leap_transform *t,
                                           const leap_transform_factor *factor, double slope,
                                           const leap_transform_globals *globals)
{
    const leap_transform_term *terms = leap_transform_terms_of(t->words, factor);
    for (int64_t k = 0; leap_team_member() == 0 && k < (int64_t)factor->n_terms; k++)
        globals->gradient[(int64_t)terms[k].parameter] +=
            globals->sign * slope *
            leap_transform_factor_value(t->words, factor, globals->position, k);
}

/* slopes are the derivatives by the column that the link adds to. */
LEAP_HD void leap_transform_reverse_link(const leap_transform *t, const leap_transform_link *link,
                                         const double *slopes, int64_t count,
                                         const leap_transform_globals *globals)
{
    const double *weights = t->words + (int64_t)link->weights;
    if (link->parents == 0.0) {
        const double total = leap_team_dot(weights, slopes, count);
        double slope;
        leap_transform_link_value(link, globals->position[(int64_t)link->source], &slope);
        if (leap_team_member() == 0)
            globals->gradient[(int64_t)link->source] += globals->sign * slope * total;
        return;
    }
    const leap_transform_block *source = leap_transform_block_at(t->words, (int64_t)link->source);
    const double *order = t->words + (int64_t)link->parents + count, *starts = order + count;
    double *totals = leap_transform_work(t, LEAP_WORK_EFFECT_SLOPE, source);
    for (LEAP_TEAM_EACH(parent, (int64_t)source->count)) {
        double total = 0.0;
        for (int64_t k = (int64_t)starts[parent]; k < (int64_t)starts[parent + 1]; k++)
            total += weights[(int64_t)order[k]] * slopes[(int64_t)order[k]];
        totals[parent] += total;
    }
}

/* The block's later ones have added to its effects' and standardised effects' slopes. Converts its
 * own gradient, which is in its coordinates' slopes, and leaves the slopes of its columns in place
 * of those two and its gains. Returns the slope of its scale. */
LEAP_HD double leap_transform_reverse_block(const leap_transform *t, leap_transform_way way,
                                            const leap_transform_block *block, double scale)
{
    const double *curvature = leap_transform_column_of(t->words, block, LEAP_COLUMN_CURVATURE);
    const double *coordinate = leap_transform_work(t, LEAP_WORK_COORDINATE, block);
    const double *standard = leap_transform_work(t, LEAP_WORK_STANDARD, block);
    const double *width = leap_transform_work(t, LEAP_WORK_WIDTH, block);
    double *own = leap_transform_work(t, LEAP_WORK_COORDINATE_SLOPE, block);
    double *by_effect = leap_transform_work(t, LEAP_WORK_EFFECT_SLOPE, block);
    double *by_standard = leap_transform_work(t, LEAP_WORK_STANDARD_SLOPE, block);
    double *gain = leap_transform_work(t, LEAP_WORK_GAIN, block);
    const bool has_gain = block->has_gain != 0.0;
    const double inverse = 1.0 / scale, unit = block->unit, centred = unit == 0.0 ? 1.0 : 0.0;
    const double per_deviation = centred + unit * inverse; /* the parameter's derivative */
    const int64_t count = (int64_t)block->count;
    leap_team_parts by_precision = {0}, by_division = {0};
    LEAP_TEAM_FOR(count, {
        const leap_some w = LEAP_AT_I(width), deviation = scale * LEAP_AT_I(standard);
        const leap_some gained = has_gain ? w * LEAP_AT_I(gain) : w;
        const leap_some later = LEAP_AT_I(by_effect) + inverse * LEAP_AT_I(by_standard);
        const leap_some given = way == LEAP_TO_SAMPLER
                                    ? LEAP_AT_I(own)
                                    : (LEAP_AT_I(own) / gained - later) / per_deviation;
        const leap_some by_deviation = later + per_deviation * given;
        const leap_some by_pull = by_deviation * gained * w;
        LEAP_PART(by_precision) +=
            w * w * (by_deviation * (0.5 * LEAP_AT_I(coordinate) * gained - deviation) - 0.5);
        if (has_gain)
            LEAP_AT_I(gain) = by_deviation * deviation + 1.0;
        LEAP_PART(by_division) += (LEAP_AT_I(by_standard) + unit * given) * LEAP_AT_I(standard);
        LEAP_AT_I(own) = way == LEAP_TO_SAMPLER ? by_deviation * gained : given;
        LEAP_AT_I(by_effect) += centred * given - by_pull * LEAP_AT_I(curvature);
        LEAP_AT_I(by_standard) = by_pull;
    });
    const double through_precision = 2.0 * inverse * inverse * leap_team_total(&by_precision);
    return -inverse *
           (through_precision + leap_team_total(&by_division) + (1.0 - centred) * block->count);
}

LEAP_HD void leap_transform_reverse_warps(const leap_transform *t, leap_transform_way way,
                                          const double *position, double *gradient)
{
    const int64_t n_warps = (int64_t)leap_transform_head_of(t->words)->n_warps;
    for (int64_t k = 0; leap_team_member() == 0 && k < n_warps; k++) {
        const leap_transform_warp *warp = leap_warp_at(t->words, k);
        const int64_t i = (int64_t)warp->parameter;
        const leap_warped warped = leap_warp_from_parameter(warp, position[i]);
        gradient[i] = way == LEAP_TO_SAMPLER ? leap_warp_gradient(warped, gradient[i])
                                             : (gradient[i] - warped.bend) / warped.slope;
    }
}

/* Converts the gradient at the position that was mapped last, which is given in the program's
 * coordinates, to another array. In the sampler's coordinates the density includes the Jacobian. */
LEAP_TEAM_WIDE void leap_transform_convert_gradient(const leap_transform *t, leap_transform_way way,
                                                    const double *position, const double *from,
                                                    double *to)
{
    const int64_t n_effects = (int64_t)leap_transform_head_of(t->words)->n_effects;
    const leap_transform_globals globals = {position, to, way == LEAP_TO_SAMPLER ? 1.0 : -1.0};
    double *own = leap_transform_work(t, LEAP_WORK_COORDINATE_SLOPE, NULL);
    leap_team_barrier();
    leap_team_copy(to, from, t->n);
    leap_team_fill(leap_transform_work(t, LEAP_WORK_EFFECT_SLOPE, NULL), 0.0, n_effects);
    leap_team_fill(leap_transform_work(t, LEAP_WORK_STANDARD_SLOPE, NULL), 0.0, n_effects);
    leap_transform_gather(t, from, own);
    if (way == LEAP_TO_PROGRAM) {
        leap_transform_reverse_warps(t, way, position, to);
        leap_transform_stretch(t, own, true);
    }
    for (int64_t b = leap_transform_count_blocks(t) - 1; b >= 0; b--) {
        const leap_transform_block *block = leap_transform_block_at(t->words, b);
        const int64_t count = (int64_t)block->count, n_earlier = (int64_t)block->n_earlier;
        const double *by_location = leap_transform_work(t, LEAP_WORK_EFFECT_SLOPE, block);
        const double by_scale = leap_transform_reverse_block(
            t, way, block, leap_transform_scale(t->words, block, position));
        leap_transform_reverse_factor(t, leap_transform_factor_at(t->words, block, n_earlier),
                                      by_scale, &globals);
        for (int64_t k = 0; k < n_earlier; k++) {
            const leap_transform_factor *factor = leap_transform_factor_at(t->words, block, k);
            const leap_transform_block *earlier = block - n_earlier + k;
            const double slope = leap_team_dot(
                by_location, leap_transform_work(t, LEAP_WORK_STANDARD, earlier), count);
            leap_transform_reverse_factor(t, factor, slope, &globals);
            leap_transform_add(leap_transform_work(t, LEAP_WORK_STANDARD_SLOPE, earlier),
                               leap_transform_factor_value(t->words, factor, position, -1),
                               by_location, count);
        }
        leap_team_barrier();
        for (const leap_transform_link *link = leap_transform_link_at(t->words, block->link); link;
             link = leap_transform_link_at(t->words, link->next))
            leap_transform_reverse_link(
                t, link, leap_transform_sum_of(t, block, link->column, true), count, &globals);
        leap_team_barrier();
    }
    if (way == LEAP_TO_SAMPLER) {
        leap_transform_reverse_warps(t, way, position, to);
        leap_transform_stretch(t, own, false);
    }
    leap_transform_scatter_all(t, own, to);
}

#endif
