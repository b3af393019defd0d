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
 * stretched by constants, and skewed hyperparameters are warped. Time is linear in the words.
 *
 * Local effects come last. They may depend on what is shared and on the same group's earlier local
 * effects, so a shard maps its position without communication. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_MAP_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_MAP_H

#include "kernels/sampler/transform/leaf.h"
#include "kernels/sampler/transform/warp.h"

/* A working array, for all the shared effects. */
LEAP_HD double *leap_transform_shared_work(const leap_transform *t, leap_work_array array)
{
    return t->work + array * t->n_shared;
}

/* The stretching is symmetric, so it serves positions and gradients alike. */
LEAP_HD void leap_transform_stretch(const leap_transform *t, leap_work_array which, bool undoes)
{
    const leap_transform_head *head = leap_transform_head_of(t->words);
    const int64_t count = (int64_t)head->n_effects;
    double *array = leap_transform_shared_work(t, which);
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++) {
        const double *direction = leap_transform_direction_at(t->words, k);
        const double stretch = undoes ? -direction[0] / (1.0 + direction[0]) : direction[0];
        leap_transform_add(array, stretch * leap_team_dot(direction + 1, array, count),
                           direction + 1, count);
    }
    leap_team_barrier();
}

/* Once the shared blocks have been mapped. */
LEAP_HD void leap_transform_project(const leap_transform *t, leap_transform_sources *sources)
{
    const leap_transform_head *head = leap_transform_head_of(t->words);
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++)
        sources->along[k] = leap_team_dot(leap_transform_direction_at(t->words, k) + 1,
                                          leap_transform_shared_work(t, LEAP_WORK_COORDINATE),
                                          (int64_t)head->n_effects);
}

/* Where the piece's column is added up, or where its slopes are left. */
LEAP_HD double *leap_transform_sum_of(const leap_transform *t, const leap_piece *piece,
                                      double column, bool is_slope)
{
    leap_work_array array = is_slope ? LEAP_WORK_EFFECT_SLOPE : LEAP_WORK_EFFECT;
    if (column == LEAP_COLUMN_PULL)
        array = is_slope ? LEAP_WORK_STANDARD_SLOPE : LEAP_WORK_STANDARD;
    if (column == LEAP_COLUMN_LOG_GAIN)
        array = is_slope ? LEAP_WORK_GAIN_SLOPE : LEAP_WORK_GAIN;
    return leap_piece_work(t, piece, array);
}

enum { LEAP_FUSED_LINKS = 4 };

/* Consecutive links to one column and without parents, which one loop takes together. If they are
 * too few, the last is repeated with the value 0. */
typedef struct {
    int count;
    leap_link_weights weights[LEAP_FUSED_LINKS];
    int64_t sources[LEAP_FUSED_LINKS];
    double values[LEAP_FUSED_LINKS], slopes[LEAP_FUSED_LINKS];
    const leap_transform_link *next;
} leap_fused_links;

LEAP_HD void leap_transform_fuse_links(const leap_transform *t, const leap_piece *piece,
                                       const leap_transform_link *first,
                                       const leap_transform_sources *sources, leap_fused_links *f)
{
    const leap_transform_link *link = first;
    int k = 0;
    do {
        f->weights[k] = leap_piece_weights(t, piece, link);
        f->sources[k] = (int64_t)link->source;
        f->values[k] = leap_transform_link_value(t, link, sources, &f->slopes[k]);
        link = leap_transform_link_at(t->words, link->next);
    } while (++k < LEAP_FUSED_LINKS && link && link->parents == 0.0 &&
             link->column == first->column);
    f->count = k;
    f->next = link;
    for (; k < LEAP_FUSED_LINKS; k++) {
        f->weights[k] = f->weights[k - 1];
        f->values[k] = 0.0;
    }
}

LEAP_HD void leap_transform_add_parents(const leap_transform *t, const leap_piece *piece,
                                        const leap_transform_link *link, double *sum)
{
    const int64_t count = piece->range.count, step = piece->step;
    const double *weights = leap_piece_values(t, piece, link->weights);
    const double *values = leap_transform_work(
        t, piece, LEAP_WORK_EFFECT, leap_transform_block_at(t->words, (int64_t)link->source));
    const double *parents =
        link->parents == LEAP_SAME_GROUP ? NULL : leap_piece_values(t, piece, link->parents);
    for (LEAP_TEAM_EACH(j, count))
        sum[j] += weights[j * step] * values[parents ? (int64_t)parents[j * step] : j];
}

/* Adds the link, and perhaps some after it. Returns the next. */
LEAP_HD const leap_transform_link *leap_transform_add_links(const leap_transform *t,
                                                            const leap_piece *piece,
                                                            const leap_transform_link *link,
                                                            const leap_transform_sources *sources)
{
    const int64_t count = piece->range.count;
    double *sum = leap_transform_sum_of(t, piece, link->column, false);
    if (link->parents != 0.0) {
        leap_transform_add_parents(t, piece, link, sum);
        return leap_transform_link_at(t->words, link->next);
    }
    leap_fused_links f;
    leap_transform_fuse_links(t, piece, link, sources, &f);
    const leap_link_weights a = f.weights[0], b = f.weights[1], c = f.weights[2], d = f.weights[3];
    const double xa = f.values[0], xb = f.values[1], xc = f.values[2], xd = f.values[3];
    if (piece->step == 1)
        LEAP_TEAM_FOR(count, {
            LEAP_AT_I(sum) += (xa * LEAP_WEIGHT_AT_I(a) + xb * LEAP_WEIGHT_AT_I(b)) +
                              (xc * LEAP_WEIGHT_AT_I(c) + xd * LEAP_WEIGHT_AT_I(d));
        });
    for (int k = 0; piece->step != 1 && k < f.count; k++) {
        for (LEAP_TEAM_EACH(j, count))
            sum[j] += f.values[k] * leap_weight_at(f.weights[k], j * piece->step);
    }
    return f.next;
}

/* Adds up the piece's columns, given all that comes before it. */
LEAP_HD void leap_transform_condition(const leap_transform *t, const leap_piece *piece,
                                      const leap_transform_sources *sources)
{
    const leap_transform_block *block = piece->block;
    const int64_t count = piece->range.count, n_earlier = (int64_t)block->n_earlier;
    const int end = block->has_gain != 0.0 ? LEAP_N_COLUMNS : LEAP_COLUMN_LOG_GAIN;
    for (int column = LEAP_COLUMN_PULL; column < end; column++) {
        double *sum = leap_transform_sum_of(t, piece, column, false);
        const double *constants = leap_piece_column(t, piece, column);
        if (constants)
            leap_transform_gather(sum, constants, piece->step, count);
        else
            leap_transform_clear(sum, count);
    }
    for (int64_t k = 0; k < n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(t->words, block, k);
        leap_transform_add(leap_piece_work(t, piece, LEAP_WORK_EFFECT),
                           leap_transform_factor_value(t->words, factor, sources->position, -1),
                           leap_transform_work(t, piece, LEAP_WORK_STANDARD, block - n_earlier + k),
                           count);
    }
    for (const leap_transform_link *link = leap_transform_link_at(t->words, block->link); link;)
        link = leap_transform_add_links(t, piece, link, sources);
}

/* Without gaps, once the piece's widths have been found. */
LEAP_HD const double *leap_transform_curvatures(const leap_transform *t, const leap_piece *piece)
{
    return piece->step == 1 ? leap_piece_column(t, piece, LEAP_COLUMN_CURVATURE)
                            : leap_piece_work(t, piece, LEAP_WORK_CURVATURE);
}

LEAP_HD void leap_transform_find_widths(const leap_transform *t, const leap_piece *piece,
                                        double precision)
{
    const int64_t count = piece->range.count;
    if (piece->step != 1)
        leap_transform_gather(leap_piece_work(t, piece, LEAP_WORK_CURVATURE),
                              leap_piece_column(t, piece, LEAP_COLUMN_CURVATURE), piece->step,
                              count);
    const double *curvature = leap_transform_curvatures(t, piece);
    double *width = leap_piece_work(t, piece, LEAP_WORK_WIDTH);
    LEAP_TEAM_FOR(count, { LEAP_AT_I(width) = 1.0 / (LEAP_AT_I(curvature) + precision); });
    leap_team_take_roots(width, count);
}

/* This member's part of the sum of the logarithms of the piece's widths. A width is between 1e-50
 * and 1e30, so four at a time cannot make the product overflow. */
LEAP_HD double leap_transform_sum_log_widths(const leap_transform *t, const leap_piece *piece)
{
    const double *w = leap_piece_work(t, piece, LEAP_WORK_WIDTH);
    const int64_t count = piece->range.count, size = leap_team_size();
    double sum = 0.0, product = 1.0;
    int64_t j = leap_team_member();
    for (; j + 3 * size < count; j += 4 * size) {
        product *= (w[j] * w[j + size]) * (w[j + 2 * size] * w[j + 3 * size]);
        if (product < 1e-100 || product > 1e100) {
            sum += leap_fixed_log(product);
            product = 1.0;
        }
    }
    for (; j < count; j += size)
        product *= w[j];
    return sum + leap_fixed_log(product);
}

/* Turns the piece's log gains into gains, and returns this member's part of their sum. */
LEAP_HD double leap_transform_find_gains(const leap_transform *t, const leap_piece *piece)
{
    double *gain = leap_piece_work(t, piece, LEAP_WORK_GAIN), sum = 0.0;
    for (LEAP_TEAM_EACH(j, piece->block->has_gain != 0.0 ? piece->range.count : 0)) {
        const double log_gain = leap_transform_clamp(gain[j], -50.0, 50.0);
        sum += log_gain;
        gain[j] = leap_fixed_exp(log_gain);
    }
    return sum;
}

/* Fills the piece's working arrays. That of its coordinates begins with those or, toward the
 * sampler, with its parameters. Returns this member's part of the log Jacobian, but for the
 * widths'.
 */
LEAP_HD double leap_transform_map_piece(const leap_transform *t, leap_transform_way way,
                                        const leap_piece *piece,
                                        const leap_transform_sources *sources)
{
    const leap_transform_block *block = piece->block;
    const double scale = leap_transform_scale(t->words, block, sources->position);
    const double inverse = 1.0 / scale;
    const double *curvature = leap_transform_curvatures(t, piece);
    const double *width = leap_piece_work(t, piece, LEAP_WORK_WIDTH);
    const double *gain = leap_piece_work(t, piece, LEAP_WORK_GAIN);
    double *coordinate = leap_piece_work(t, piece, LEAP_WORK_COORDINATE);
    double *effect = leap_piece_work(t, piece, LEAP_WORK_EFFECT);
    double *standard = leap_piece_work(t, piece, LEAP_WORK_STANDARD);
    const int64_t count = piece->range.count;
    const bool is_centred = block->unit == 0.0, has_gain = block->has_gain != 0.0;
    const double per_parameter = is_centred ? 1.0 : scale / block->unit;
    leap_transform_condition(t, piece, sources);
    leap_transform_find_widths(t, piece, inverse * inverse);
    const double log_gains = leap_transform_find_gains(t, piece);
    LEAP_TEAM_FOR(count, {
        const leap_some w = LEAP_AT_I(width), location = LEAP_AT_I(effect);
        const leap_some mean = (LEAP_AT_I(standard) - LEAP_AT_I(curvature) * location) * w * w;
        leap_some deviation;
        if (way == LEAP_TO_PROGRAM) {
            deviation = mean + LEAP_AT_I(coordinate) * w;
            deviation = has_gain ? deviation * LEAP_AT_I(gain) : deviation;
        } else {
            deviation = is_centred ? LEAP_AT_I(coordinate) - location
                                   : LEAP_AT_I(coordinate) * per_parameter;
            LEAP_AT_I(coordinate) =
                ((has_gain ? deviation / LEAP_AT_I(gain) : deviation) - mean) / w;
        }
        LEAP_AT_I(effect) = location + deviation;
        LEAP_AT_I(standard) = deviation * inverse;
    });
    return is_centred || leap_team_member() > 0 ? log_gains
                                                : log_gains - (double)count * leap_fixed_log(scale);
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

/* Stores a round's coordinates, and leaves them stretched in their working array. */
LEAP_HD void leap_transform_store_coordinates(const leap_transform *t,
                                              const leap_transform_plan *plan, int64_t round,
                                              double *to)
{
    const bool is_stretched = round == 0 && leap_transform_head_of(t->words)->n_directions > 0.0;
    if (is_stretched) {
        leap_team_copy(leap_transform_shared_work(t, LEAP_WORK_COORDINATE_SLOPE),
                       leap_transform_shared_work(t, LEAP_WORK_COORDINATE),
                       (int64_t)leap_transform_head_of(t->words)->n_effects);
        leap_transform_stretch(t, LEAP_WORK_COORDINATE_SLOPE, true);
    }
    leap_transform_store(t, plan, round,
                         is_stretched ? LEAP_WORK_COORDINATE_SLOPE : LEAP_WORK_COORDINATE, to);
}

#ifndef LEAP_TEAM_IS_SUPPLIED
/* Returns the log Jacobian of the shared ones. */
LEAP_HD double leap_transform_map_leaves(const leap_transform *t, const leap_transform_plan *plan,
                                         leap_transform_way way,
                                         const leap_transform_sources *sources, const double *from,
                                         double *to)
{
    double log_jacobian = 0.0;
    for (int64_t b = 0; b < plan->n_blocks; b++) {
        if (!leap_plan_has_leaf(plan, b))
            continue;
        leap_leaf leaf;
        leap_leaf_find(t, b, sources, &leaf);
        const int64_t start = leaf.piece.range.start;
        log_jacobian += leap_leaf_map(&leaf, way, from + start, to + start);
    }
    return log_jacobian;
}
#endif

/* Maps a position one way or the other, to another array. Returns the logarithm of the determinant
 * of the shared parameters' Jacobian toward the program's coordinates, up to a constant. The local
 * ones' comes with the gradient (gradient.h). */
LEAP_TEAM_WIDE double leap_transform_map(const leap_transform *t, leap_transform_way way,
                                         const double *from, double *to)
{
    const leap_transform_plan plan = leap_transform_make_plan(t);
    leap_transform_sources sources = {way == LEAP_TO_PROGRAM ? to : from, {0}};
    leap_team_barrier();
    leap_team_copy(to, from, t->n_shared + plan.n_local_effects < t->n ? t->n : t->n_shared);
    leap_team_barrier();
    double log_jacobian = leap_transform_map_warps(t, way, from, to);
    for (int64_t round = 0; round < plan.n_rounds; round++) {
        leap_transform_load(t, &plan, round, from, LEAP_WORK_COORDINATE);
        if (round == 0 && way == LEAP_TO_PROGRAM)
            leap_transform_stretch(t, LEAP_WORK_COORDINATE, false);
        for (int64_t b = leap_round_begin(&plan, round); b < leap_round_end(&plan, round); b++) {
            if (leap_plan_has_leaf(&plan, b))
                continue;
            const leap_piece piece = leap_transform_piece(t, &plan, round, b);
            const double unit = piece.block->unit;
            const double part = leap_transform_map_piece(t, way, &piece, &sources);
            if (round == 0)
                log_jacobian += part + leap_transform_sum_log_widths(t, &piece);
            if (way == LEAP_TO_PROGRAM)
                leap_transform_scatter(
                    to + piece.range.start, piece.range.stride, unit == 0.0 ? 1.0 : unit,
                    leap_piece_work(t, &piece, unit == 0.0 ? LEAP_WORK_EFFECT : LEAP_WORK_STANDARD),
                    piece.range.count);
            leap_team_barrier();
        }
        if (way == LEAP_TO_SAMPLER)
            leap_transform_store_coordinates(t, &plan, round, to);
        if (round == 0 && plan.n_blocks > plan.n_shared_blocks)
            leap_transform_project(t, &sources);
    }
#ifndef LEAP_TEAM_IS_SUPPLIED
    log_jacobian += leap_transform_map_leaves(t, &plan, way, &sources, from, to);
#endif
    return leap_team_sum(log_jacobian);
}

#endif
