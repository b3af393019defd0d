#include "reparam/words.h"

#include <assert.h>
#include <string.h>

#include "base/minmax.h"

/* In words: for each parameter at least and at most, in all the chains, and besides. */
enum { MIN_EACH = 24, MAX_EACH = 96, BUDGET = 1 << 22, FOR_RECORDS = 2048 };

/* The scale of a block whose prior is not known, so that the curvature is all there is. */
static const double flat_scale = 1e15;

int64_t leap_words_limit(int64_t n_parameters, int64_t n_chains)
{
    return FOR_RECORDS +
           leap_max(MIN_EACH * n_parameters, leap_min(MAX_EACH * n_parameters, BUDGET / n_chains));
}

static const leap_factor *factor_of(const leap_effect_block *block, int column)
{
    static const leap_factor flat = {.constant = flat_scale};
    const leap_family *family = block->family;
    return family->n_hypers > 0 ? &family->factors[block->component * family->n_components + column]
                                : &flat;
}

/* The first component with which the prior correlates the block's, or that one itself. */
static int find_first_correlated(const leap_effect_block *block)
{
    for (int i = 0; block->family->n_hypers > 0 && i < block->component; i++) {
        if (factor_of(block, i)->constant != 0.0)
            return i;
    }
    return block->component;
}

static int64_t count_link(const leap_effect_block *block)
{
    return LEAP_WORDS_OF(leap_transform_link) + block->count;
}

int64_t leap_words_count_least(const leap_structure *s)
{
    int64_t count =
        LEAP_WORDS_OF(leap_transform_head) + s->n_hypers * LEAP_WORDS_OF(leap_transform_warp);
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        count += LEAP_WORDS_OF(leap_transform_block) + LEAP_N_COLUMNS * block->count;
        for (int i = find_first_correlated(block); i <= block->component; i++)
            count += LEAP_WORDS_OF(leap_transform_factor) +
                     factor_of(block, i)->n_terms * LEAP_WORDS_OF(leap_transform_term);
        for (int p = 0; p < block->n_parents; p++)
            count +=
                count_link(block) + 2 * block->count + s->blocks[block->parents[p].block].count + 1;
    }
    return count;
}

int64_t leap_words_count(const leap_structure *s, int64_t limit)
{
    int64_t count = leap_words_count_least(s);
    if (s->n_blocks == 0 || count > limit)
        return 0;
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        const int n_located =
            leap_family_is_centred(block->family) ? s->n_globals + block->n_parents : 0;
        count += (s->n_globals + n_located + (block->n_parents > 0)) * count_link(block);
    }
    if (s->n_blocks > 1 || !s->is_tree)
        count += LEAP_MAX_TRANSFORM_DIRECTIONS * (s->n_effects + 1);
    return leap_min(count, limit);
}

static leap_transform_head *head_of(const leap_words_writer *w)
{
    return (leap_transform_head *)w->words;
}

static leap_transform_block *record_of(const leap_words_writer *w, int block)
{
    return (leap_transform_block *)(head_of(w) + 1) + block;
}

/* The offset of that many more words, or 0. */
static int64_t reserve(const leap_words_writer *w, int64_t count)
{
    const int64_t offset = leap_words_used(w->words);
    if (offset + count > w->capacity)
        return 0;
    head_of(w)->length += (double)count;
    return offset;
}

static double append(const leap_words_writer *w, const void *words, int64_t count)
{
    const int64_t offset = reserve(w, count);
    assert(offset > 0);
    if (count > 0)
        memcpy(w->words + offset, words, (size_t)count * sizeof(double));
    return (double)offset;
}

static double write_factors(const leap_words_writer *w, const leap_effect_block *block, int first)
{
    leap_transform_factor records[LEAP_MAX_COMPONENTS];
    for (int i = first; i <= block->component; i++) {
        const leap_factor *factor = factor_of(block, i);
        records[i - first] = (leap_transform_factor){
            factor->constant, factor->n_terms,
            append(w, factor->terms, factor->n_terms * LEAP_WORDS_OF(leap_transform_term))};
    }
    return append(w, records,
                  (block->component - first + 1) * LEAP_WORDS_OF(leap_transform_factor));
}

/* A counting sort. An effect without a parent counts as the first one's, with no weight. */
static double write_parents(const leap_words_writer *w, const int64_t *of, int64_t count,
                            int64_t n_parents)
{
    const int64_t offset = reserve(w, 2 * count + n_parents + 1);
    double *parents = w->words + offset, *order = parents + count, *starts = order + count;
    for (int64_t j = 0; j < count; j++) {
        parents[j] = (double)leap_max(of[j], 0);
        starts[(int64_t)parents[j]]++;
    }
    for (int64_t p = 1; p <= n_parents; p++)
        starts[p] += starts[p - 1];
    for (int64_t j = count - 1; j >= 0; j--)
        order[(int64_t)--starts[(int64_t)parents[j]]] = (double)j;
    return (double)offset;
}

void leap_words_begin(const leap_words_writer *w, const leap_structure *s)
{
    assert(w->capacity >= leap_words_count_least(s));
    memset(w->words, 0, (size_t)w->capacity * sizeof(double));
    *head_of(w) = (leap_transform_head){
        .n_blocks = s->n_blocks,
        .n_effects = (double)s->n_effects,
        .length = (double)(LEAP_WORDS_OF(leap_transform_head) +
                           s->n_blocks * LEAP_WORDS_OF(leap_transform_block)),
    };
    head_of(w)->warps = (double)reserve(w, s->n_hypers * LEAP_WORDS_OF(leap_transform_warp));
    for (int b = 0; b < s->n_blocks; b++) {
        const leap_effect_block *block = &s->blocks[b];
        const int first = find_first_correlated(block);
        *record_of(w, b) = (leap_transform_block){
            .start = (double)block->start,
            .stride = (double)block->stride,
            .count = (double)block->count,
            .first = (double)block->first,
            .unit = block->family->n_hypers > 0 ? block->family->unit : 0.0,
            .n_earlier = block->component - first,
            .factors = write_factors(w, block, first),
        };
        record_of(w, b)->columns = (double)reserve(w, LEAP_N_COLUMNS * block->count);
        for (const leap_parents *p = block->parents; p < block->parents + block->n_parents; p++) {
            const double parents = write_parents(w, p->of, block->count, s->blocks[p->block].count);
            leap_words_add_link(
                w, b, (leap_transform_link){LEAP_COLUMN_PULL, p->block, .parents = parents});
        }
    }
}

double *leap_words_column(const leap_words_writer *w, int block, leap_transform_column column)
{
    return w->words + (leap_transform_column_of(w->words, record_of(w, block), column) - w->words);
}

const leap_transform_link *leap_words_parent_link(const double *words, int block, int number)
{
    const leap_transform_link *link =
        leap_transform_link_at(words, leap_transform_block_at(words, block)->link);
    for (; number > 0; number--)
        link = leap_transform_link_at(words, link->next);
    return link;
}

double *leap_words_add_link(const leap_words_writer *w, int block, leap_transform_link link)
{
    leap_transform_block *record = record_of(w, block);
    const int64_t offset = reserve(w, LEAP_WORDS_OF(leap_transform_link) + (int64_t)record->count);
    if (offset == 0)
        return NULL;
    double *last = &record->link;
    while (*last > 0.0)
        last = &((leap_transform_link *)(w->words + (int64_t)*last))->next;
    *last = (double)offset;
    record->has_gain = record->has_gain != 0.0 || link.column == LEAP_COLUMN_LOG_GAIN;
    link.weights = (double)(offset + LEAP_WORDS_OF(leap_transform_link));
    link.next = 0.0;
    memcpy(w->words + offset, &link, sizeof link);
    return w->words + (int64_t)link.weights;
}

double *leap_words_add_directions(const leap_words_writer *w, int count)
{
    leap_transform_head *head = head_of(w);
    const int64_t offset = reserve(w, count * ((int64_t)head->n_effects + 1));
    if (offset == 0)
        return NULL;
    head->directions = (double)offset;
    head->n_directions = count;
    return w->words + offset;
}

void leap_words_add_warp(const leap_words_writer *w, leap_transform_warp warp)
{
    leap_transform_head *head = head_of(w);
    ((leap_transform_warp *)(w->words + (int64_t)head->warps))[(int64_t)head->n_warps++] = warp;
}
