/* The gradient of the log density through the reparameterisation: map.h's steps in reverse.
 * Each parent adds up its children in a fixed order, so the bits do not depend on the threads.
 *
 * The steps are affine in the gradient. So with local parameters each shard converts its own part
 * of the gradient by the shared ones, only the leading shard adds their constant terms, and the
 * parts still add up to the whole. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_GRADIENT_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_GRADIENT_H

#include "kernels/sampler/transform/map.h"

/* The gradient that is being made, by what the blocks depend on besides each other. */
typedef struct {
    leap_transform_sources sources;
    double *gradient;
    double by_along[LEAP_MAX_TRANSFORM_DIRECTIONS];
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
            leap_transform_factor_value(t->words, factor, globals->sources.position, k);
}

/* Adds each effect's weight times its slope to its parent's total. */
LEAP_HD void leap_transform_reverse_parents(const leap_transform *t, const leap_piece *piece,
                                            const leap_transform_link *link, const double *slopes)
{
    const leap_transform_block *source = leap_transform_block_at(t->words, (int64_t)link->source);
    const double *weights = leap_piece_values(t, piece, link->weights);
    const int64_t count = piece->range.count, step = piece->step;
    double *totals = leap_transform_work(t, piece, LEAP_WORK_EFFECT_SLOPE, source);
    if (link->parents == LEAP_SAME_GROUP) {
        for (LEAP_TEAM_EACH(j, count))
            totals[j] += weights[j * step] * slopes[j];
        return;
    }
    const double *parents = leap_piece_values(t, piece, link->parents);
    if (leap_transform_is_local(piece->block)) { /* an order would suit only one set of shards */
        for (int64_t j = 0; j < count; j++) {
            const int64_t parent = (int64_t)parents[j * step];
            if (parent % leap_team_size() == leap_team_member())
                totals[parent] += weights[j * step] * slopes[j];
        }
        return;
    }
    const double *order = parents + count, *starts = order + count;
    for (LEAP_TEAM_EACH(parent, (int64_t)source->count)) {
        double total = 0.0;
        for (int64_t k = (int64_t)starts[parent]; k < (int64_t)starts[parent + 1]; k++)
            total += weights[(int64_t)order[k]] * slopes[(int64_t)order[k]];
        totals[parent] += total;
    }
}

/* Each link's weights times the slopes. */
LEAP_HD void leap_transform_dot_links(const leap_piece *piece, const leap_fused_links *f,
                                      const double *slopes, leap_team_parts *totals)
{
    const leap_link_weights a = f->weights[0], b = f->weights[1], c = f->weights[2],
                            d = f->weights[3];
    const int64_t count = piece->range.count;
    leap_team_parts by_a = {0}, by_b = {0}, by_c = {0}, by_d = {0};
    if (piece->step == 1)
        LEAP_TEAM_FOR(count, {
            const leap_some slope = LEAP_AT_I(slopes);
            LEAP_PART(by_a) += LEAP_WEIGHT_AT_I(a) * slope;
            LEAP_PART(by_b) += LEAP_WEIGHT_AT_I(b) * slope;
            LEAP_PART(by_c) += LEAP_WEIGHT_AT_I(c) * slope;
            LEAP_PART(by_d) += LEAP_WEIGHT_AT_I(d) * slope;
        });
    totals[0] = by_a;
    totals[1] = by_b;
    totals[2] = by_c;
    totals[3] = by_d;
    for (int k = 0; piece->step != 1 && k < f->count; k++) {
        for (LEAP_TEAM_EACH(j, count))
            totals[k].rest += leap_weight_at(f->weights[k], j * piece->step) * slopes[j];
    }
}

LEAP_HD void leap_transform_reverse_source(const leap_transform *t, int64_t source, double slope,
                                           leap_transform_globals *globals)
{
    if (source >= t->n_shared)
        globals->by_along[source - t->n_shared] += globals->sign * slope;
    else if (leap_team_member() == 0)
        globals->gradient[source] += globals->sign * slope;
}

/* Takes the link, and perhaps some after it. Returns the next. */
LEAP_HD const leap_transform_link *leap_transform_reverse_links(const leap_transform *t,
                                                                const leap_piece *piece,
                                                                const leap_transform_link *link,
                                                                leap_transform_globals *globals)
{
    const double *slopes = leap_transform_sum_of(t, piece, link->column, true);
    if (link->parents != 0.0) {
        leap_transform_reverse_parents(t, piece, link, slopes);
        return leap_transform_link_at(t->words, link->next);
    }
    leap_fused_links f;
    leap_team_parts totals[LEAP_FUSED_LINKS];
    leap_transform_fuse_links(t, piece, link, &globals->sources, &f);
    leap_transform_dot_links(piece, &f, slopes, totals);
    for (int k = 0; k < f.count; k++)
        leap_transform_reverse_source(t, f.sources[k], f.slopes[k] * leap_team_total(&totals[k]),
                                      globals);
    return f.next;
}

/* The later blocks have added to the piece's effects' and standardised effects' slopes. Converts
 * its own gradient, which is in its coordinates' slopes, and leaves the slopes of its columns in
 * place of those two and in its gains'. `own_share` of the Jacobian's counts. Returns the scale's
 * slope. */
LEAP_HD double leap_transform_reverse_effects(const leap_transform *t, leap_transform_way way,
                                              const leap_piece *piece, double scale,
                                              double own_share)
{
    const leap_transform_block *block = piece->block;
    const double *curvature = leap_transform_curvatures(t, piece);
    const double *coordinate = leap_piece_work(t, piece, LEAP_WORK_COORDINATE);
    const double *standard = leap_piece_work(t, piece, LEAP_WORK_STANDARD);
    const double *width = leap_piece_work(t, piece, LEAP_WORK_WIDTH);
    const double *gain = leap_piece_work(t, piece, LEAP_WORK_GAIN);
    double *own = leap_piece_work(t, piece, LEAP_WORK_COORDINATE_SLOPE);
    double *by_effect = leap_piece_work(t, piece, LEAP_WORK_EFFECT_SLOPE);
    double *by_standard = leap_piece_work(t, piece, LEAP_WORK_STANDARD_SLOPE);
    double *by_gain = leap_piece_work(t, piece, LEAP_WORK_GAIN_SLOPE);
    const bool has_gain = block->has_gain != 0.0;
    const double inverse = 1.0 / scale, unit = block->unit, centred = unit == 0.0 ? 1.0 : 0.0;
    const double per_deviation = centred + unit * inverse; /* the parameter's derivative */
    const double half_share = 0.5 * own_share;
    const int64_t count = piece->range.count;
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
            w * w *
            (by_deviation * (0.5 * LEAP_AT_I(coordinate) * gained - deviation) - half_share);
        if (has_gain)
            LEAP_AT_I(by_gain) = by_deviation * deviation + own_share;
        LEAP_PART(by_division) += (LEAP_AT_I(by_standard) + unit * given) * LEAP_AT_I(standard);
        LEAP_AT_I(own) = way == LEAP_TO_SAMPLER ? by_deviation * gained : given;
        LEAP_AT_I(by_effect) += centred * given - by_pull * LEAP_AT_I(curvature);
        LEAP_AT_I(by_standard) = by_pull;
    });
    const double through_precision = 2.0 * inverse * inverse * leap_team_total(&by_precision);
    return -inverse * (through_precision + leap_team_total(&by_division) +
                       (1.0 - centred) * own_share * (double)count);
}

LEAP_HD void leap_transform_reverse_piece(const leap_transform *t, leap_transform_way way,
                                          const leap_piece *piece, double own_share,
                                          leap_transform_globals *globals)
{
    const leap_transform_block *block = piece->block;
    const double *position = globals->sources.position;
    const int64_t count = piece->range.count, n_earlier = (int64_t)block->n_earlier;
    const double *by_location = leap_piece_work(t, piece, LEAP_WORK_EFFECT_SLOPE);
    const double by_scale = leap_transform_reverse_effects(
        t, way, piece, leap_transform_scale(t->words, block, position), own_share);
    leap_transform_reverse_factor(t, leap_transform_factor_at(t->words, block, n_earlier), by_scale,
                                  globals);
    for (int64_t k = 0; k < n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(t->words, block, k);
        const leap_transform_block *earlier = block - n_earlier + k;
        const double slope = leap_team_dot(
            by_location, leap_transform_work(t, piece, LEAP_WORK_STANDARD, earlier), count);
        leap_transform_reverse_factor(t, factor, slope, globals);
        leap_transform_add(leap_transform_work(t, piece, LEAP_WORK_STANDARD_SLOPE, earlier),
                           leap_transform_factor_value(t->words, factor, position, -1), by_location,
                           count);
    }
    leap_team_barrier();
    for (const leap_transform_link *link = leap_transform_link_at(t->words, block->link); link;)
        link = leap_transform_reverse_links(t, piece, link, globals);
    leap_team_barrier();
}

LEAP_HD void leap_transform_reverse_warps(const leap_transform *t, leap_transform_way way,
                                          double own_share, const leap_transform_globals *globals)
{
    const int64_t n_warps = (int64_t)leap_transform_head_of(t->words)->n_warps;
    for (int64_t k = 0; leap_team_member() == 0 && k < n_warps; k++) {
        const leap_transform_warp *warp = leap_warp_at(t->words, k);
        const int64_t i = (int64_t)warp->parameter;
        double *slope = &globals->gradient[i];
        leap_warped warped = leap_warp_from_parameter(warp, globals->sources.position[i]);
        warped.bend *= own_share;
        *slope = way == LEAP_TO_SAMPLER ? leap_warp_gradient(warped, *slope)
                                        : (*slope - warped.bend) / warped.slope;
    }
}

/* Between the slopes of the stretched coordinates, without what the local blocks take from them,
 * and the whole slopes of the sampler's. */
LEAP_HD void leap_transform_reverse_directions(const leap_transform *t, leap_transform_way way,
                                               const leap_transform_globals *globals)
{
    const leap_transform_head *head = leap_transform_head_of(t->words);
    if (way == LEAP_TO_PROGRAM)
        leap_transform_stretch(t, LEAP_WORK_COORDINATE_SLOPE, true);
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++) {
        if (globals->by_along[k] != 0.0)
            leap_transform_add(leap_transform_shared_work(t, LEAP_WORK_COORDINATE_SLOPE),
                               globals->by_along[k], leap_transform_direction_at(t->words, k) + 1,
                               (int64_t)head->n_effects);
    }
    leap_team_barrier();
    if (way == LEAP_TO_SAMPLER)
        leap_transform_stretch(t, LEAP_WORK_COORDINATE_SLOPE, false);
}

LEAP_HD void leap_transform_clear_slopes(const leap_transform *t, const leap_piece *piece)
{
    leap_transform_clear(leap_piece_work(t, piece, LEAP_WORK_EFFECT_SLOPE), piece->range.count);
    leap_transform_clear(leap_piece_work(t, piece, LEAP_WORK_STANDARD_SLOPE), piece->range.count);
}

/* Fills a tile's working arrays again. Returns this member's part of its log Jacobian. */
LEAP_HD double leap_transform_recall_tile(const leap_transform *t, const leap_transform_plan *plan,
                                          int64_t round, const leap_transform_sources *sources)
{
    double log_jacobian = 0.0;
    leap_transform_load(t, plan, round, sources->position, LEAP_WORK_COORDINATE);
    for (int64_t b = plan->n_shared_blocks; b < plan->n_blocks; b++) {
        const leap_piece piece = leap_transform_piece(t, plan, round, b);
        log_jacobian += leap_transform_map_piece(t, LEAP_TO_SAMPLER, &piece, sources);
        log_jacobian += leap_transform_sum_log_widths(t, &piece);
        leap_transform_clear_slopes(t, &piece);
    }
    return log_jacobian;
}

#ifndef LEAP_TEAM_IS_SUPPLIED
/* Returns its log Jacobian if it is local. */
LEAP_HD double leap_transform_reverse_leaf(const leap_transform *t, leap_transform_way way,
                                           int64_t b, const double *coordinates, double own_share,
                                           leap_transform_globals *globals)
{
    leap_leaf leaf;
    leap_leaf_slopes slopes;
    leap_leaf_find(t, b, &globals->sources, &leaf);
    const int64_t start = leaf.piece.range.start;
    const double log_jacobian =
        leap_leaf_reverse(&leaf, way, coordinates + start, globals->sources.position + start,
                          own_share, globals->gradient + start, &slopes);
    leap_transform_reverse_factor(t, leap_transform_factor_at(t->words, leaf.piece.block, 0),
                                  slopes.by_scale, globals);
    for (int k = 0; k < leaf.count; k++) {
        for (int field = 0; field < LEAP_COARSE_FIELDS; field++) {
            const leap_transform_link *link = leaf.weights[k].links[field];
            if (!link)
                continue;
            double slope;
            leap_transform_link_value(t, link, &globals->sources, &slope);
            leap_transform_reverse_source(t, (int64_t)link->source,
                                          slope * leap_team_total(&slopes.by_value[k][field]),
                                          globals);
        }
    }
    return log_jacobian;
}
#endif

/* Converts, in place, the gradient at the point that was mapped last, which is given in the
 * sampler's coordinates and as the program's position. In the sampler's the density includes the
 * Jacobian. With local parameters, the gradient by the shared ones is this shard's part, before and
 * after. Returns the log Jacobian of this shard's local effects. It may be called again for the
 * same position. */
LEAP_TEAM_WIDE double leap_transform_convert_gradient(const leap_transform *t,
                                                      leap_transform_way way,
                                                      const double *coordinates,
                                                      const double *position, double *gradient)
{
    const leap_transform_plan plan = leap_transform_make_plan(t);
    const bool has_local_blocks = plan.n_blocks > plan.n_shared_blocks;
    const double lead = leap_shard_leads(t->layout) ? 1.0 : 0.0;
    leap_transform_globals globals = {
        {position, {0}}, gradient, {0}, way == LEAP_TO_SAMPLER ? 1.0 : -1.0};
    double log_jacobian = 0.0;
    leap_team_barrier();
    for (int64_t b = 0; b < plan.n_shared_blocks; b++) {
        const leap_piece piece = leap_transform_piece(t, &plan, 0, b);
        leap_transform_clear_slopes(t, &piece);
    }
    leap_team_barrier();
    if (has_local_blocks)
        leap_transform_project(t, &globals.sources);
    if (way == LEAP_TO_PROGRAM)
        leap_transform_reverse_warps(t, way, lead, &globals);
#ifdef LEAP_TEAM_IS_SUPPLIED
    (void)coordinates;
#else
    for (int64_t b = 0; b < plan.n_blocks; b++) {
        if (leap_plan_has_leaf(&plan, b))
            log_jacobian += leap_transform_reverse_leaf(
                t, way, b, coordinates, b < plan.n_shared_blocks ? lead : 1.0, &globals);
    }
#endif
    for (int64_t k = 1; k <= plan.n_rounds; k++) {
        const int64_t round = k < plan.n_rounds ? k : 0; /* the shared blocks come last */
        if (round > 0)
            log_jacobian += leap_transform_recall_tile(t, &plan, round, &globals.sources);
        leap_transform_load(t, &plan, round, gradient, LEAP_WORK_COORDINATE_SLOPE);
        if (round == 0 && way == LEAP_TO_PROGRAM)
            leap_transform_reverse_directions(t, way, &globals);
        for (int64_t b = leap_round_end(&plan, round); b > leap_round_begin(&plan, round); b--) {
            const leap_piece piece = leap_transform_piece(t, &plan, round, b - 1);
            if (!leap_plan_has_leaf(&plan, b - 1))
                leap_transform_reverse_piece(t, way, &piece, round == 0 ? lead : 1.0, &globals);
        }
        if (round == 0 && way == LEAP_TO_SAMPLER) {
            leap_transform_reverse_directions(t, way, &globals);
            leap_transform_reverse_warps(t, way, lead, &globals);
        }
        leap_transform_store(t, &plan, round, LEAP_WORK_COORDINATE_SLOPE, gradient);
    }
    return has_local_blocks ? leap_team_sum(log_jacobian) : 0.0;
}

#endif
