/* A CPU maps a leaf (piece.h) in one loop and converts its gradient in another,
 * without working arrays. The formulas are those of map.h and gradient.h, less the
 * terms that a leaf lacks. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_LEAF_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_LEAF_H

#include "kernels/sampler/transform/factor.h"
#include "kernels/sampler/transform/piece.h"

#ifndef LEAP_TEAM_IS_SUPPLIED

/* An array of weights, with the link of each of its fields and the value of that link's source. An
 * array that is not coarse has only the first. */
typedef struct {
    const double *array;
    const leap_transform_link *links[LEAP_COARSE_FIELDS]; /* NULL for a field that is not in use */
    double values[LEAP_COARSE_FIELDS];
} leap_leaf_weights;

typedef struct {
    leap_piece piece; /* all that this shard holds of the block */
    double scale;
    const double *curvature, *pull, *location; /* the last is NULL if it is all 0 */
    /* The pull's coarse weights come first, then its others, and then the location's. */
    int end_coarse, end_pull, count;
    leap_leaf_weights weights[LEAP_MAX_LEAF_LINKS];
} leap_leaf;

LEAP_HD void leap_leaf_add_links(const leap_transform *t, const leap_transform_sources *sources,
                                 int column, bool are_coarse, leap_leaf *leaf)
{
    for (const leap_transform_link *link =
             leap_transform_link_at(t->words, leaf->piece.block->link);
         link; link = leap_transform_link_at(t->words, link->next)) {
        if (link->column != column || (link->weights < 0.0) != are_coarse)
            continue;
        const double *array = leap_piece_weights(t, &leaf->piece, link).values;
        const int field = leap_transform_field_of(link);
        const leap_leaf_weights *last = leaf->count > 0 ? &leaf->weights[leaf->count - 1] : NULL;
        if (!are_coarse || !last || last->array != array || last->links[field])
            leaf->weights[leaf->count++] = (leap_leaf_weights){.array = array};
        double slope;
        leaf->weights[leaf->count - 1].links[field] = link;
        leaf->weights[leaf->count - 1].values[field] =
            leap_transform_link_value(t, link, sources, &slope);
    }
}

LEAP_HD void leap_leaf_find(const leap_transform *t, int64_t b,
                            const leap_transform_sources *sources, leap_leaf *leaf)
{
    const leap_transform_block *block = leap_transform_block_at(t->words, b);
    leaf->piece = (leap_piece){block, leap_transform_range(t->layout, block), 0, 1};
    leaf->scale = leap_transform_scale(t->words, block, sources->position);
    leaf->curvature = leap_piece_column(t, &leaf->piece, LEAP_COLUMN_CURVATURE);
    leaf->pull = leap_piece_column(t, &leaf->piece, LEAP_COLUMN_PULL);
    leaf->location = leap_piece_column(t, &leaf->piece, LEAP_COLUMN_LOCATION);
    leaf->count = 0;
    leap_leaf_add_links(t, sources, LEAP_COLUMN_PULL, true, leaf);
    leaf->end_coarse = leaf->count;
    leap_leaf_add_links(t, sources, LEAP_COLUMN_PULL, false, leaf);
    leaf->end_pull = leaf->count;
    leap_leaf_add_links(t, sources, LEAP_COLUMN_LOCATION, false, leaf);
}

/* These macros are for the body of LEAP_TEAM_FOR. */

#define LEAP_LEAF_ROOT(x)                                                               \
    LEAP_IF_FOUR(((leap_four){sqrt(LEAP_LEAF_LANE(x, 0)), sqrt(LEAP_LEAF_LANE(x, 1)),   \
                              sqrt(LEAP_LEAF_LANE(x, 2)), sqrt(LEAP_LEAF_LANE(x, 3))}), \
                 sqrt(LEAP_IF_FOUR(0.0, x)))
#define LEAP_LEAF_LANE(x, lane) (LEAP_IF_FOUR(x, (leap_four){0})[lane])

#define LEAP_LEAF_FIELD(array, field)                                                \
    LEAP_WEIGHT_AT_I(((leap_link_weights){array, (uint64_t)(field)*LEAP_COARSE_BITS, \
                                          ~UINT64_C(0) << (64 - LEAP_COARSE_BITS)}))

/* Adds the links that are not coarse, from `first` to `end`. */
#define LEAP_LEAF_ADD(sum, leaf, first, end) \
    for (int k = (first); k < (end); k++)    \
    ((sum) += (leaf)->weights[k].values[0] * LEAP_AT_I((leaf)->weights[k].array))

/* A product of many positive numbers, whose exponents are added apart so that it cannot overflow.
 */
typedef struct {
    leap_four mantissas; /* from 1 to 2 */
    leap_four_bits exponents;
    double rest; /* of the last few */
} leap_long_product;

enum { LEAP_MANTISSA_BITS = 52, LEAP_EXPONENT_BIAS = 1023 };

#define LEAP_LEAF_MULTIPLY(product, x)                                                      \
    do {                                                                                    \
        if (sizeof(leap_some) == sizeof(double)) {                                          \
            (product).rest *= LEAP_IF_FOUR(1.0, x);                                         \
            break;                                                                          \
        }                                                                                   \
        const leap_four_bits bits = (leap_four_bits)((product).mantissas * (x));            \
        const leap_four_bits exponents = (bits >> LEAP_MANTISSA_BITS) - LEAP_EXPONENT_BIAS; \
        (product).exponents += exponents;                                                   \
        (product).mantissas = (leap_four)(bits - (exponents << LEAP_MANTISSA_BITS));        \
    } while (0)

/* The leaf's log Jacobian, from the product of its widths. */
LEAP_HD double leap_leaf_log_jacobian(const leap_leaf *leaf, const leap_long_product *widths)
{
    const leap_four m = widths->mantissas;
    const leap_four_bits e = widths->exponents;
    const double sum = leap_fixed_log((m[0] * m[1]) * (m[2] * m[3]) * widths->rest) +
                       M_LN2 * (double)(int64_t)(e[0] + e[1] + e[2] + e[3]);
    return leaf->piece.block->unit == 0.0
               ? sum
               : sum - (double)leaf->piece.range.count * leap_fixed_log(leaf->scale);
}

/* From the leaf's coordinates to its parameters, or back. Returns its log Jacobian if it is shared.
 */
LEAP_INLINE double leap_leaf_map(const leap_leaf *leaf, leap_transform_way way, const double *from,
                                 double *to)
{
    const double unit = leaf->piece.block->unit, inverse = 1.0 / leaf->scale;
    const double precision = inverse * inverse, per_deviation = unit * inverse;
    const double *curvature = leaf->curvature, *pulls = leaf->pull, *locations = leaf->location;
    const bool is_shared = !leap_transform_is_local(leaf->piece.block);
    const int end_coarse = leaf->end_coarse, end_pull = leaf->end_pull, end = leaf->count;
    const int64_t count = leaf->piece.range.count;
    leap_long_product widths = {{1.0, 1.0, 1.0, 1.0}, {0}, 1.0};
    LEAP_TEAM_FOR(count, {
        const leap_some variance = 1.0 / (LEAP_AT_I(curvature) + precision);
        const leap_some width = LEAP_LEAF_ROOT(variance);
        leap_some pull = LEAP_AT_I(pulls), location = {0};
        for (const leap_leaf_weights *w = leaf->weights; w < leaf->weights + end_coarse; w++)
            pull += (w->values[0] * LEAP_LEAF_FIELD(w->array, 0) +
                     w->values[1] * LEAP_LEAF_FIELD(w->array, 1)) +
                    (w->values[2] * LEAP_LEAF_FIELD(w->array, 2) +
                     w->values[3] * LEAP_LEAF_FIELD(w->array, 3));
        LEAP_LEAF_ADD(pull, leaf, end_coarse, end_pull);
        if (locations) {
            location = LEAP_AT_I(locations);
            LEAP_LEAF_ADD(location, leaf, end_pull, end);
            pull -= LEAP_AT_I(curvature) * location;
        }
        if (way == LEAP_TO_PROGRAM) {
            const leap_some deviation = pull * variance + LEAP_AT_I(from) * width;
            LEAP_AT_I(to) = unit == 0.0 ? location + deviation : per_deviation * deviation;
        } else {
            const leap_some deviation =
                unit == 0.0 ? LEAP_AT_I(from) - location : LEAP_AT_I(from) / per_deviation;
            LEAP_AT_I(to) = (deviation - pull * variance) / width;
        }
        if (is_shared)
            LEAP_LEAF_MULTIPLY(widths, width);
    });
    return is_shared ? leap_leaf_log_jacobian(leaf, &widths) : 0.0;
}

/* The derivatives of the log density by what a leaf depends on. */
typedef struct {
    double by_scale;
    leap_team_parts by_value[LEAP_MAX_LEAF_LINKS][LEAP_COARSE_FIELDS];
} leap_leaf_slopes;

/* Converts the leaf's own gradient in place, with `own_share` of the Jacobian's. Returns its log
 * Jacobian if it is local. */
LEAP_INLINE double leap_leaf_reverse(const leap_leaf *leaf, leap_transform_way way,
                                     const double *coordinates, const double *parameters,
                                     double own_share, double *own, leap_leaf_slopes *slopes)
{
    const double unit = leaf->piece.block->unit, inverse = 1.0 / leaf->scale;
    const double precision = inverse * inverse, centred = unit == 0.0 ? 1.0 : 0.0;
    const double per_deviation = centred + unit * inverse, per_parameter = 1.0 / per_deviation;
    const double *curvature = leaf->curvature, *locations = unit == 0.0 ? leaf->location : NULL;
    const bool is_local = leap_transform_is_local(leaf->piece.block);
    const int end_coarse = leaf->end_coarse, end_pull = leaf->end_pull, end = leaf->count;
    const int64_t count = leaf->piece.range.count;
    leap_team_parts by_precision = {0}, by_division = {0};
    leap_long_product widths = {{1.0, 1.0, 1.0, 1.0}, {0}, 1.0};
    memset(slopes->by_value, 0, (size_t)end * sizeof slopes->by_value[0]);
    LEAP_TEAM_FOR(count, {
        const leap_some variance = 1.0 / (LEAP_AT_I(curvature) + precision);
        const leap_some width = LEAP_LEAF_ROOT(variance);
        leap_some deviation = per_parameter * LEAP_AT_I(parameters);
        if (locations) {
            leap_some location = LEAP_AT_I(locations);
            LEAP_LEAF_ADD(location, leaf, end_pull, end);
            deviation -= location;
        }
        const leap_some by_deviation =
            way == LEAP_TO_SAMPLER ? per_deviation * LEAP_AT_I(own) : LEAP_AT_I(own) / width;
        const leap_some by_pull = by_deviation * variance;
        LEAP_AT_I(own) =
            by_deviation * (way == LEAP_TO_SAMPLER ? width : per_parameter + (leap_some){0});
        LEAP_PART(by_precision) += by_pull * (0.5 * LEAP_AT_I(coordinates) * width - deviation) -
                                   0.5 * own_share * variance;
        LEAP_PART(by_division) += by_deviation * deviation;
        for (int k = 0; k < end_coarse; k++) {
            const double *array = leaf->weights[k].array;
            const leap_some a = LEAP_LEAF_FIELD(array, 0), b = LEAP_LEAF_FIELD(array, 1),
                            c = LEAP_LEAF_FIELD(array, 2), d = LEAP_LEAF_FIELD(array, 3);
            LEAP_PART(slopes->by_value[k][0]) += a * by_pull;
            LEAP_PART(slopes->by_value[k][1]) += b * by_pull;
            LEAP_PART(slopes->by_value[k][2]) += c * by_pull;
            LEAP_PART(slopes->by_value[k][3]) += d * by_pull;
        }
        for (int k = end_coarse; k < end_pull; k++)
            LEAP_PART(slopes->by_value[k][0]) += LEAP_AT_I(leaf->weights[k].array) * by_pull;
        for (int k = end_pull; k < end; k++)
            LEAP_PART(slopes->by_value[k][0]) +=
                LEAP_AT_I(leaf->weights[k].array) *
                (centred * by_deviation - by_pull * LEAP_AT_I(curvature));
        if (is_local)
            LEAP_LEAF_MULTIPLY(widths, width);
    });
    slopes->by_scale =
        -inverse * (2.0 * precision * leap_team_total(&by_precision) +
                    (1.0 - centred) * (leap_team_total(&by_division) + own_share * (double)count));
    return is_local ? leap_leaf_log_jacobian(leaf, &widths) : 0.0;
}

#endif

#endif
