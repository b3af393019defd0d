/* Checks the words of a transform that a file gave. */
#include <math.h>
#include <stdlib.h>

#include "kernels/sampler/transform/warp.h"
#include "reparam/words.h"

/* Beyond these, the widths or the stretches could overflow. */
static const double max_curvature = 1e100, max_skew = 0.99, unit_tolerance = 1e-6;

typedef struct {
    const double *words;
    leap_transform transform; /* without work */
    double length, n_vectors, n_shared;
    bool *is_effect; /* [this shard's parameters] */
} checker;

static bool is_index(double value, double end)
{
    return value >= 0.0 && value < end && value == floor(value);
}

static bool has_room(const checker *c, double offset, double count, int64_t each)
{
    return is_index(offset, c->length + 1.0) && is_index(count, c->length + 1.0) &&
           offset + count * (double)each <= c->length;
}

static bool is_global(const checker *c, double parameter)
{
    return is_index(parameter, c->n_shared) && !c->is_effect[(int64_t)parameter];
}

/* All that this shard holds of a block whose range has been checked. */
static leap_piece hold(const checker *c, const leap_transform_block *block)
{
    const leap_range range = leap_transform_range(c->transform.layout, block);
    return (leap_piece){block, range, 0, leap_transform_is_local(block) ? range.stride : 1};
}

/* With other shards too, it must hold whole groups. */
static bool lies_in_local_variable(const checker *c, const leap_transform_block *block)
{
    const leap_parameter_layout *layout = c->transform.layout;
    const double n = leap_has_local_parameters(layout) ? (double)layout->n_all : 0.0;
    if (!is_index(block->start, n) || !is_index(block->stride - 1.0, n) ||
        !is_index(block->count - 1.0, n))
        return false;
    const leap_local_variable *v = leap_local_variable_at(layout, (int64_t)block->start);
    const int64_t stride = (int64_t)block->stride;
    return v && v->stride % stride == 0 && v->start % stride == 0 && v->length % stride == 0 &&
           block->start + (block->count - 1.0) * block->stride <
               (double)(v->first + v->n_runs * v->stride);
}

static bool lies_among_shared(const checker *c, const leap_transform_block *block)
{
    return is_index(block->start, c->n_shared) && is_index(block->stride, c->n_shared + 1.0) &&
           is_index(block->count - 1.0, c->n_shared) &&
           block->start + (block->count - 1.0) * block->stride < c->n_shared;
}

/* Also marks its parameters. */
static bool check_range(const checker *c, const leap_transform_block *block)
{
    if (!(leap_transform_is_local(block) ? lies_in_local_variable : lies_among_shared)(c, block))
        return false;
    const leap_range range = hold(c, block).range;
    for (int64_t j = 0; j < range.count; j++) {
        bool *is_effect = &c->is_effect[range.start + j * range.stride];
        if (*is_effect)
            return false;
        *is_effect = true;
    }
    return true;
}

static bool have_same_groups(const checker *c, const leap_transform_block *block,
                             const leap_transform_block *other)
{
    return leap_transform_is_local(block) == leap_transform_is_local(other) &&
           hold(c, block).range.count == hold(c, other).range.count;
}

static bool has_array(const checker *c, const leap_transform_block *block, double place)
{
    return leap_transform_is_local(block) ? is_index(place, c->n_vectors)
                                          : has_room(c, place, block->count, 1);
}

static bool check_prior(const checker *c, const leap_transform_block *block, int64_t b)
{
    if (block->unit < 0.0 || !is_index(block->n_earlier, (double)b + 1.0) ||
        !has_room(c, block->factors, block->n_earlier + 1.0, LEAP_WORDS_OF(leap_transform_factor)))
        return false;
    for (int64_t k = 0; k <= (int64_t)block->n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(c->words, block, k);
        if (!have_same_groups(c, block, block - k) ||
            !has_room(c, factor->terms, factor->n_terms, LEAP_WORDS_OF(leap_transform_term)))
            return false;
        for (int64_t t = 0; t < (int64_t)factor->n_terms; t++) {
            if (!is_global(c, leap_transform_terms_of(c->words, factor)[t].parameter))
                return false;
        }
    }
    return true;
}

static bool check_parents(const checker *c, const leap_transform_block *block,
                          const leap_transform_link *link)
{
    const leap_transform_block *source = leap_transform_block_at(c->words, (int64_t)link->source);
    if (leap_transform_is_local(source))
        return link->parents == LEAP_SAME_GROUP && have_same_groups(c, block, source);
    if (!has_array(c, block, link->parents))
        return false;
    const leap_piece piece = hold(c, block);
    const double *parents = leap_piece_values(&c->transform, &piece, link->parents);
    bool is_valid = true;
    for (int64_t j = 0; j < piece.range.count; j++)
        is_valid &= is_index(parents[j * piece.step], source->count);
    if (leap_transform_is_local(block))
        return is_valid;
    if (!has_room(c, link->parents, 2.0 * block->count + source->count + 1.0, 1))
        return false;
    const double *order = parents + piece.range.count, *starts = order + piece.range.count;
    for (int64_t j = 0; j < piece.range.count; j++)
        is_valid &= is_index(order[j], block->count);
    for (int64_t p = 0; p <= (int64_t)source->count; p++)
        is_valid &=
            is_index(starts[p], block->count + 1.0) && (p == 0 || starts[p] >= starts[p - 1]);
    return is_valid;
}

static bool has_source(const checker *c, int64_t b, const leap_transform_link *link)
{
    const leap_transform_block *block = leap_transform_block_at(c->words, b);
    if (link->parents != 0.0)
        return is_index(link->source, (double)b) && check_parents(c, block, link);
    return is_global(c, link->source) ||
           (leap_transform_is_local(block) &&
            is_index(link->source - c->n_shared, leap_transform_head_of(c->words)->n_directions));
}

static bool check_weights(const checker *c, const leap_transform_block *block,
                          const leap_transform_link *link)
{
    if (!has_array(c, block, leap_transform_place_weights(link)))
        return false;
    if (link->weights >= 0.0)
        return true;
    if (link->parents != 0.0 || link->weights != floor(link->weights))
        return false;
    const leap_piece piece = hold(c, block);
    const leap_link_weights weights = leap_piece_weights(&c->transform, &piece, link);
    bool are_finite = true;
    for (int64_t j = 0; j < piece.range.count; j++)
        are_finite &= isfinite(leap_weight_at(weights, j * piece.step)) != 0;
    return are_finite;
}

static bool check_columns(const checker *c, const leap_transform_block *block)
{
    if (leap_transform_is_local(block)
            ? !is_index(block->columns - 1.0, fmin(c->n_vectors, LEAP_N_COLUMNS))
            : !has_room(c, block->columns, block->count, LEAP_N_COLUMNS))
        return false;
    const leap_piece piece = hold(c, block);
    const double *curvature = leap_piece_column(&c->transform, &piece, LEAP_COLUMN_CURVATURE);
    for (int64_t j = 0; j < piece.range.count; j++) {
        if (curvature[j * piece.step] < 0.0 || curvature[j * piece.step] > max_curvature)
            return false;
    }
    return true;
}

static bool check_block(const checker *c, int64_t b)
{
    const leap_transform_block *block = leap_transform_block_at(c->words, b);
    if (!check_prior(c, block, b) || !check_columns(c, block))
        return false;
    double before = 0.0, offset = block->link;
    while (offset != 0.0) {
        if (offset <= before || !has_room(c, offset, 1.0, LEAP_WORDS_OF(leap_transform_link)))
            return false;
        const leap_transform_link *link = leap_transform_link_at(c->words, offset);
        const double n_columns = block->has_gain != 0.0 ? LEAP_N_COLUMNS : LEAP_COLUMN_LOG_GAIN;
        if (!has_source(c, b, link) || !is_index(link->column - 1.0, n_columns - 1.0) ||
            !check_weights(c, block, link))
            return false;
        before = offset;
        offset = link->next;
    }
    return true;
}

static bool check_directions(const checker *c, const leap_transform_head *head)
{
    const int64_t count = (int64_t)head->n_effects;
    if (!has_room(c, head->directions, head->n_directions, count + 1))
        return false;
    for (int64_t k = 0; k < (int64_t)head->n_directions; k++) {
        const double *direction = leap_transform_direction_at(c->words, k);
        for (int64_t other = 0; other <= k; other++) {
            double product = 0.0;
            for (int64_t i = 1; i <= count; i++)
                product += direction[i] * direction[i - other * (count + 1)];
            if (direction[0] <= -1.0 || fabs(product - (other == 0)) > unit_tolerance)
                return false;
        }
    }
    return true;
}

/* Marks their parameters as it would effects, so that none has two. */
static bool check_warps(const checker *c, const leap_transform_head *head)
{
    if (!has_room(c, head->warps, head->n_warps, LEAP_WORDS_OF(leap_transform_warp)))
        return false;
    for (int64_t k = 0; k < (int64_t)head->n_warps; k++) {
        const leap_transform_warp *warp = leap_warp_at(c->words, k);
        if (!is_global(c, warp->parameter) || warp->width <= 0.0 || fabs(warp->skew) > max_skew)
            return false;
        c->is_effect[(int64_t)warp->parameter] = true;
    }
    return true;
}

static bool check(const checker *c)
{
    const leap_transform_head *head = leap_transform_head_of(c->words);
    if (!is_index(head->length, c->length + 1.0) || head->n_blocks > LEAP_MAX_BLOCKS ||
        head->n_directions > LEAP_MAX_TRANSFORM_DIRECTIONS ||
        !has_room(c, LEAP_WORDS_OF(leap_transform_head), head->n_blocks,
                  LEAP_WORDS_OF(leap_transform_block)))
        return false;
    double n_effects = 0.0, n_local_blocks = 0.0;
    for (int64_t b = 0; b < (int64_t)head->n_blocks; b++) {
        const leap_transform_block *block = leap_transform_block_at(c->words, b);
        n_local_blocks += n_local_blocks > 0.0 || leap_transform_is_local(block);
        if (block->first != (n_local_blocks > 0.0 ? -n_local_blocks : n_effects) ||
            !check_range(c, block))
            return false;
        n_effects += n_local_blocks > 0.0 ? 0.0 : block->count;
    }
    for (int64_t b = 0; b < (int64_t)head->n_blocks; b++) {
        if (!check_block(c, b))
            return false;
    }
    return head->n_effects == n_effects && check_directions(c, head) && check_warps(c, head);
}

bool leap_words_are_valid(leap_stored_transform t, const leap_parameter_layout *layout, int64_t n)
{
    const int64_t n_shared = leap_has_local_parameters(layout) ? layout->n_shared : n;
    if (t.room.n_words < LEAP_WORDS_OF(leap_transform_head) ||
        !leap_are_finite(t.words, t.room.n_words) ||
        !leap_are_finite(t.vectors, t.room.n_vectors * (n - n_shared)))
        return false;
    const checker c = {t.words,
                       {t.words, t.vectors, layout, n, .n_shared = n_shared},
                       (double)t.room.n_words,
                       (double)t.room.n_vectors,
                       (double)n_shared,
                       calloc((size_t)n + 1, sizeof(bool))};
    const bool is_valid = c.is_effect && check(&c);
    free(c.is_effect);
    return is_valid;
}
