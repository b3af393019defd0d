/* Checks the words of a transform that a file gave. */
#include <math.h>
#include <stdlib.h>

#include "kernels/sampler/transform_warp.h"
#include "reparam/words.h"

/* Beyond these, the widths or the stretches could overflow. */
static const double max_curvature = 1e100, max_skew = 0.99, unit_tolerance = 1e-6;

typedef struct {
    const double *words;
    double length, n;
    bool *is_effect; /* [n] */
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
    return is_index(parameter, c->n) && !c->is_effect[(int64_t)parameter];
}

/* Also marks its parameters. */
static bool check_range(const checker *c, const leap_transform_block *block, double first)
{
    if (!is_index(block->start, c->n) || !is_index(block->stride, c->n + 1.0) ||
        !is_index(block->count - 1.0, c->n) || block->first != first ||
        block->start + (block->count - 1.0) * block->stride >= c->n)
        return false;
    for (int64_t j = 0; j < (int64_t)block->count; j++) {
        bool *is_effect = &c->is_effect[(int64_t)block->start + j * (int64_t)block->stride];
        if (*is_effect)
            return false;
        *is_effect = true;
    }
    return true;
}

static bool check_prior(const checker *c, const leap_transform_block *block, int64_t b)
{
    if (block->unit < 0.0 || !is_index(block->n_earlier, (double)b + 1.0) ||
        !has_room(c, block->factors, block->n_earlier + 1.0, LEAP_WORDS_OF(leap_transform_factor)))
        return false;
    for (int64_t k = 0; k <= (int64_t)block->n_earlier; k++) {
        const leap_transform_factor *factor = leap_transform_factor_at(c->words, block, k);
        if ((block - k)->count != block->count ||
            !has_room(c, factor->terms, factor->n_terms, LEAP_WORDS_OF(leap_transform_term)))
            return false;
        for (int64_t t = 0; t < (int64_t)factor->n_terms; t++) {
            if (!is_global(c, leap_transform_terms_of(c->words, factor)[t].parameter))
                return false;
        }
    }
    return true;
}

static bool check_parents(const checker *c, const leap_transform_link *link, double count)
{
    const double n_parents = leap_transform_block_at(c->words, (int64_t)link->source)->count;
    if (!has_room(c, link->parents, 2.0 * count + n_parents + 1.0, 1))
        return false;
    const double *parents = c->words + (int64_t)link->parents, *order = parents + (int64_t)count,
                 *starts = order + (int64_t)count;
    bool is_valid = true;
    for (int64_t j = 0; j < (int64_t)count; j++)
        is_valid &= is_index(parents[j], n_parents) && is_index(order[j], count);
    for (int64_t p = 0; p <= (int64_t)n_parents; p++)
        is_valid &= is_index(starts[p], count + 1.0) && (p == 0 || starts[p] >= starts[p - 1]);
    return is_valid;
}

static bool check_block(const checker *c, int64_t b)
{
    const leap_transform_block *block = leap_transform_block_at(c->words, b);
    if (!check_prior(c, block, b) || !has_room(c, block->columns, block->count, LEAP_N_COLUMNS))
        return false;
    const double *curvature = leap_transform_column_of(c->words, block, LEAP_COLUMN_CURVATURE);
    for (int64_t j = 0; j < (int64_t)block->count; j++) {
        if (curvature[j] < 0.0 || curvature[j] > max_curvature)
            return false;
    }
    double before = 0.0, offset = block->link;
    while (offset != 0.0) {
        if (offset <= before || !has_room(c, offset, 1.0, LEAP_WORDS_OF(leap_transform_link)))
            return false;
        const leap_transform_link *link = leap_transform_link_at(c->words, offset);
        const bool has_source = link->parents == 0.0 ? is_global(c, link->source)
                                                     : is_index(link->source, (double)b) &&
                                                           check_parents(c, link, block->count);
        const double n_columns = block->has_gain != 0.0 ? LEAP_N_COLUMNS : LEAP_COLUMN_LOG_GAIN;
        if (!has_source || !is_index(link->column - 1.0, n_columns - 1.0) ||
            !has_room(c, link->weights, block->count, 1))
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
        const double *direction = c->words + (int64_t)head->directions + k * (count + 1);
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
    double n_effects = 0.0;
    for (int64_t b = 0; b < (int64_t)head->n_blocks; b++) {
        if (!check_range(c, leap_transform_block_at(c->words, b), n_effects))
            return false;
        n_effects += leap_transform_block_at(c->words, b)->count;
    }
    for (int64_t b = 0; b < (int64_t)head->n_blocks; b++) {
        if (!check_block(c, b))
            return false;
    }
    return head->n_effects == n_effects && check_directions(c, head) && check_warps(c, head);
}

bool leap_words_are_valid(const double *words, int64_t length, int64_t n_parameters)
{
    if (length < LEAP_WORDS_OF(leap_transform_head) || !leap_are_finite(words, length))
        return false;
    const checker c = {words, (double)length, (double)n_parameters,
                       calloc((size_t)n_parameters + 1, sizeof(bool))};
    const bool is_valid = c.is_effect && check(&c);
    free(c.is_effect);
    return is_valid;
}
