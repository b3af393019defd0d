/* Where a transform's blocks are on one shard. A shared block is one *piece*. What the shard holds
 * of a local block is cut into pieces of one tile each, so that the several loops over a piece
 * read the memory only once. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_PIECE_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_PIECE_H

#include <stdbool.h>
#include <string.h>

#include "kernels/model/parameters.h"
#include "kernels/sampler/team.h"
#include "kernels/sampler/transform/words.h"

typedef struct {
    const double *words;
    const double *vectors; /* each of n - n_shared values */
    const leap_parameter_layout *layout;
    int64_t n, n_shared; /* this shard's parameters */
    double *work;        /* [LEAP_N_WORK_ARRAYS][n_shared] */
    double *tiles;       /* [LEAP_N_TILE_ARRAYS][tile_room], which the local blocks divide */
    int64_t tile_room;
    bool has_no_leaves; /* so that every block fills its working arrays */
} leap_transform;

typedef enum { LEAP_TO_PROGRAM, LEAP_TO_SAMPLER } leap_transform_way;

/* What the blocks depend on, besides each other. */
typedef struct {
    const double *position; /* in the program's coordinates */
    double
        along[LEAP_MAX_TRANSFORM_DIRECTIONS]; /* the stretched coordinates times each direction */
} leap_transform_sources;

/* The value that a link without parents takes from its source. *slope becomes its derivative. */
LEAP_HD double leap_transform_link_value(const leap_transform *t, const leap_transform_link *link,
                                         const leap_transform_sources *sources, double *slope)
{
    const int64_t source = (int64_t)link->source;
    const double x =
        source < t->n_shared ? sources->position[source] : sources->along[source - t->n_shared];
    *slope = 1.0;
    if (link->reach == 0.0)
        return x;
    const double distance = (x - link->centre) / link->reach;
    const double share = 1.0 / sqrt(1.0 + distance * distance);
    *slope = share * share * share;
    return link->centre + share * (x - link->centre);
}

/* Evenly spaced parameters. */
typedef struct {
    int64_t start, stride, count;
} leap_range;

/* NULL if the parameter at that place in the program's order is shared. */
LEAP_HD const leap_local_variable *leap_local_variable_at(const leap_parameter_layout *layout,
                                                          int64_t index)
{
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable *v = &layout->variables[k];
        if (index >= v->first && index < v->first + v->n_runs * v->stride)
            return v;
    }
    return NULL;
}

/* How many of the variable's first `count` values this shard holds. */
LEAP_HD int64_t leap_count_held(const leap_local_variable *v, int64_t count)
{
    const int64_t rest = count % v->stride - v->start;
    return count / v->stride * v->length + (rest < 0 ? 0 : rest < v->length ? rest : v->length);
}

/* From a range of one local variable in the program's order, to what this shard holds of it in its
 * own. The stride must divide what each shard holds of a run. */
LEAP_HD leap_range leap_range_hold(const leap_parameter_layout *layout, leap_range whole)
{
    const leap_local_variable *v = leap_local_variable_at(layout, whole.start);
    const int64_t phase = (whole.start - v->first) % whole.stride;
    const int64_t skipped = whole.start - v->first - phase, before = leap_count_held(v, skipped);
    leap_range held = {layout->n_shared + before + phase, whole.stride,
                       (leap_count_held(v, skipped + whole.count * whole.stride) - before) /
                           whole.stride};
    for (const leap_local_variable *earlier = layout->variables; earlier < v; earlier++)
        held.start += earlier->n_runs * earlier->length;
    return held;
}

/* The block's parameters in this shard's position. */
LEAP_HD leap_range leap_transform_range(const leap_parameter_layout *layout,
                                        const leap_transform_block *block)
{
    const leap_range range = {(int64_t)block->start, (int64_t)block->stride, (int64_t)block->count};
    return leap_transform_is_local(block) ? leap_range_hold(layout, range) : range;
}

/* Exactly one shard leads. It alone adds what no shard's rows or local effects give. */
LEAP_HD bool leap_shard_leads(const leap_parameter_layout *layout)
{
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable *v = &layout->variables[k];
        if (v->n_runs * v->stride > 0)
            return v->start == 0 && v->length > 0;
    }
    return true;
}

enum { LEAP_MAX_LEAF_LINKS = 64 };

/* Whether the block's effects are consecutive, and depend on nothing but a few sources outside the
 * blocks. A shared one must be in no direction. */
LEAP_HD bool leap_transform_is_plain(const double *words, const leap_transform_block *block)
{
    const bool is_local = leap_transform_is_local(block);
    const double n_columns = is_local ? block->columns : (double)LEAP_N_COLUMNS;
    bool is_plain = block->stride == 1.0 && block->n_earlier == 0.0 && block->has_gain == 0.0 &&
                    n_columns > LEAP_COLUMN_PULL &&
                    (is_local || leap_transform_head_of(words)->n_directions == 0.0);
    int count = 0;
    for (const leap_transform_link *link = leap_transform_link_at(words, block->link);
         is_plain && link; link = leap_transform_link_at(words, link->next))
        is_plain = ++count <= LEAP_MAX_LEAF_LINKS && link->parents == 0.0 &&
                   link->column < n_columns &&
                   (link->weights >= 0.0 || link->column == LEAP_COLUMN_PULL);
    return is_plain;
}

/* A *leaf* is a plain block on which no other depends, such as an effect for each row. Bit b says
 * whether block b is one. A larger team than a CPU's has none. */
LEAP_HD uint64_t leap_transform_find_leaves(const leap_transform *t, int64_t n_blocks)
{
#ifdef LEAP_TEAM_IS_SUPPLIED
    n_blocks = 0;
#endif
    uint64_t leaves = 0;
    for (int64_t b = 0; !t->has_no_leaves && b < n_blocks; b++) {
        const leap_transform_block *block = leap_transform_block_at(t->words, b);
        if (leap_transform_is_plain(t->words, block)) {
            leaves |= UINT64_C(1) << b;
            continue;
        }
        for (int64_t k = 1; k <= b && k <= (int64_t)block->n_earlier; k++)
            leaves &= ~(UINT64_C(1) << (b - k));
        for (const leap_transform_link *link = leap_transform_link_at(t->words, block->link);
             leaves != 0 && link; link = leap_transform_link_at(t->words, link->next))
            leaves &= link->parents != 0.0 ? ~(UINT64_C(1) << (int64_t)link->source) : leaves;
    }
    return leaves;
}

/* The blocks are taken in *rounds*: first all the shared ones, and then each tile of the local. A
 * leaf is in none. */
typedef struct {
    int64_t n_shared_blocks, n_blocks;
    int64_t tile, n_rounds;
    int64_t n_local_effects; /* on this shard */
    uint64_t leaves;
} leap_transform_plan;

LEAP_HD bool leap_plan_has_leaf(const leap_transform_plan *plan, int64_t b)
{
    return (plan->leaves >> b & 1) != 0;
}

LEAP_HD leap_transform_plan leap_transform_make_plan(const leap_transform *t)
{
    const int64_t n_blocks = (int64_t)leap_transform_head_of(t->words)->n_blocks;
    const int64_t n_local = leap_transform_count_local_blocks(t->words);
    leap_transform_plan plan = {
        n_blocks - n_local, n_blocks, 0, 1, 0, leap_transform_find_leaves(t, n_blocks)};
    for (int64_t b = plan.n_shared_blocks; b < n_blocks; b++) {
        const int64_t count =
            leap_transform_range(t->layout, leap_transform_block_at(t->words, b)).count;
        plan.tile = t->tile_room / n_local & ~3;
        plan.n_local_effects += count;
        if (!leap_plan_has_leaf(&plan, b) && count > (plan.n_rounds - 1) * plan.tile)
            plan.n_rounds = 1 + (count + plan.tile - 1) / plan.tile;
    }
    return plan;
}

LEAP_HD int64_t leap_round_begin(const leap_transform_plan *plan, int64_t round)
{
    return round == 0 ? 0 : plan->n_shared_blocks;
}

LEAP_HD int64_t leap_round_end(const leap_transform_plan *plan, int64_t round)
{
    return round == 0 ? plan->n_shared_blocks : plan->n_blocks;
}

typedef struct {
    const leap_transform_block *block;
    leap_range range; /* in this shard's position */
    int64_t tile;
    int64_t step; /* between two effects' values in a column or a link */
} leap_piece;

LEAP_HD leap_piece leap_transform_piece(const leap_transform *t, const leap_transform_plan *plan,
                                        int64_t round, int64_t b)
{
    const leap_transform_block *block = leap_transform_block_at(t->words, b);
    leap_piece piece = {block, leap_transform_range(t->layout, block), plan->tile, 1};
    if (leap_plan_has_leaf(plan, b)) {
        piece.range.count = 0;
    } else if (round > 0) {
        const int64_t done = (round - 1) * plan->tile, left = piece.range.count - done;
        piece.range.count = left < 0 ? 0 : left < plan->tile ? left : plan->tile;
        piece.range.start += left < 0 ? 0 : done * piece.range.stride;
        piece.step = piece.range.stride;
    }
    return piece;
}

/* A working array's part for any shared block, or for any local one in the piece's round. */
LEAP_HD double *leap_transform_work(const leap_transform *t, const leap_piece *piece, int array,
                                    const leap_transform_block *block)
{
    const int64_t first = (int64_t)block->first;
    return first >= 0 ? t->work + array * t->n_shared + first
                      : t->tiles + array * t->tile_room + (-1 - first) * piece->tile;
}

LEAP_HD double *leap_piece_work(const leap_transform *t, const leap_piece *piece, int array)
{
    return leap_transform_work(t, piece, array, piece->block);
}

/* The piece's values in the array of its block that the words place there. */
LEAP_HD const double *leap_piece_values(const leap_transform *t, const leap_piece *piece,
                                        double place)
{
    if (!leap_transform_is_local(piece->block))
        return t->words + (int64_t)place;
    return t->vectors + (int64_t)place * (t->n - t->n_shared) + (piece->range.start - t->n_shared);
}

/* NULL for a column of zeros that is not stored. */
LEAP_HD const double *leap_piece_column(const leap_transform *t, const leap_piece *piece,
                                        int column)
{
    const leap_transform_block *block = piece->block;
    if (leap_transform_is_local(block) && column >= block->columns)
        return NULL;
    return leap_piece_values(t, piece, leap_transform_place_column(block, column));
}

/* A link's weights for a piece. The bits of each value are shifted up, and then masked. */
typedef struct {
    const double *values;
    uint64_t shift, mask;
} leap_link_weights;

LEAP_HD leap_link_weights leap_piece_weights(const leap_transform *t, const leap_piece *piece,
                                             const leap_transform_link *link)
{
    const leap_link_weights weights = {
        leap_piece_values(t, piece, leap_transform_place_weights(link)),
        (uint64_t)leap_transform_field_of(link) * LEAP_COARSE_BITS,
        ~UINT64_C(0) << (link->weights < 0.0 ? 64 - LEAP_COARSE_BITS : 0)};
    return weights;
}

LEAP_HD double leap_weight_at(leap_link_weights weights, int64_t i)
{
    uint64_t bits;
    double weight;
    memcpy(&bits, weights.values + i, sizeof bits);
    bits = bits << weights.shift & weights.mask;
    memcpy(&weight, &bits, sizeof weight);
    return weight;
}

/* The same within LEAP_TEAM_FOR. */
#ifdef LEAP_TEAM_IS_SUPPLIED
#define LEAP_WEIGHT_AT_I(weights) leap_weight_at(weights, i)
#else
typedef uint64_t leap_four_bits
    __attribute__((vector_size(4 * sizeof(uint64_t)), aligned(sizeof(uint64_t)), may_alias));
#define LEAP_WEIGHT_AT_I(weights)                                                                 \
    LEAP_IF_FOUR((leap_four)(*(const leap_four_bits *)((weights).values + i) << (weights).shift & \
                             (weights).mask),                                                     \
                 leap_weight_at(weights, i))
#endif

/* These two work on arrays whose values are `step` apart, beside others that have no gaps. */

LEAP_HD void leap_transform_gather(double *to, const double *from, int64_t step, int64_t count)
{
    if (step == 1)
        LEAP_TEAM_FOR(count, { LEAP_AT_I(to) = LEAP_AT_I(from); });
    for (LEAP_TEAM_EACH(j, step == 1 ? 0 : count))
        to[j] = from[j * step];
}

LEAP_HD void leap_transform_scatter(double *to, int64_t step, double factor, const double *from,
                                    int64_t count)
{
    if (step == 1)
        LEAP_TEAM_FOR(count, { LEAP_AT_I(to) = factor * LEAP_AT_I(from); });
    for (LEAP_TEAM_EACH(j, step == 1 ? 0 : count))
        to[j * step] = factor * from[j];
}

LEAP_HD void leap_transform_add(double *to, double factor, const double *from, int64_t count)
{
    LEAP_TEAM_FOR(count, { LEAP_AT_I(to) += factor * LEAP_AT_I(from); });
}

LEAP_HD void leap_transform_clear(double *to, int64_t count)
{
    LEAP_TEAM_FOR(count, {
        const leap_some zero = {0};
        LEAP_AT_I(to) = zero;
    });
}

/* Between a vector of this shard's parameters and a working array, for all of a round's pieces. */
LEAP_HD void leap_transform_load(const leap_transform *t, const leap_transform_plan *plan,
                                 int64_t round, const double *vector, int array)
{
    for (int64_t b = leap_round_begin(plan, round); b < leap_round_end(plan, round); b++) {
        const leap_piece piece = leap_transform_piece(t, plan, round, b);
        leap_transform_gather(leap_piece_work(t, &piece, array), vector + piece.range.start,
                              piece.range.stride, piece.range.count);
    }
    leap_team_barrier();
}

LEAP_HD void leap_transform_store(const leap_transform *t, const leap_transform_plan *plan,
                                  int64_t round, int array, double *vector)
{
    for (int64_t b = leap_round_begin(plan, round); b < leap_round_end(plan, round); b++) {
        const leap_piece piece = leap_transform_piece(t, plan, round, b);
        leap_transform_scatter(vector + piece.range.start, piece.range.stride, 1.0,
                               leap_piece_work(t, &piece, array), piece.range.count);
    }
    leap_team_barrier();
}

#endif
