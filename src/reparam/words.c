#include "reparam/words.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/minmax.h"

/* In words: for each parameter at least and at most, in all the chains, and besides. */
enum { MIN_EACH = 24, MAX_EACH = 96, BUDGET = 1 << 22, FOR_RECORDS = 2048 };
/* With the three points, a local parameter then takes 8 words. */
enum { MIN_VECTORS = 5 };
/* A shorter shared block has room for exact weights. */
enum { MIN_COARSE_SHARED = 1024 };

/* The scale of a block whose prior is not known, so that the curvature is all there is. */
static const double flat_scale = 1e15;

leap_transform_room leap_words_limit(int64_t n_shared, int64_t n_local, int64_t n_chains)
{
    const int64_t budget = BUDGET / n_chains;
    return (leap_transform_room){
        FOR_RECORDS + leap_max(MIN_EACH * n_shared, leap_min(MAX_EACH * n_shared, budget)),
        leap_max(MIN_VECTORS, leap_min(MAX_EACH, budget / leap_max(n_local, 1)))};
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

/* The words of one of the block's arrays. */
static int64_t count_array(const leap_effect_block *block)
{
    return block->is_local ? 0 : block->count;
}

static int64_t count_link(const leap_effect_block *block)
{
    return LEAP_WORDS_OF(leap_transform_link) + count_array(block);
}

static int count_columns(const leap_effect_block *block)
{
    if (!block->is_local || leap_words_may_have_gains(block))
        return LEAP_N_COLUMNS;
    return leap_family_is_centred(block->family) ? LEAP_COLUMN_LOG_GAIN : LEAP_COLUMN_LOCATION;
}

/* Adds the block, if it has that many links besides those to its parents' effects. */
static void count_block(const leap_structure *s, const leap_effect_block *block, int64_t n_links,
                        leap_transform_room *room)
{
    n_links += block->n_parents;
    int64_t n_vectors = count_columns(block) + n_links;
    room->n_words += LEAP_WORDS_OF(leap_transform_block) + LEAP_N_COLUMNS * count_array(block) +
                     n_links * count_link(block);
    for (int i = find_first_correlated(block); i <= block->component; i++)
        room->n_words += LEAP_WORDS_OF(leap_transform_factor) +
                         factor_of(block, i)->n_terms * LEAP_WORDS_OF(leap_transform_term);
    for (const leap_parents *p = block->parents; p < block->parents + block->n_parents; p++) {
        room->n_words += block->is_local ? 0 : 2 * block->count + s->blocks[p->block].count + 1;
        n_vectors += !s->blocks[p->block].is_local;
    }
    room->n_vectors = leap_max(room->n_vectors, block->is_local ? n_vectors : 0);
}

static leap_transform_room count_head(const leap_structure *s)
{
    return (leap_transform_room){
        LEAP_WORDS_OF(leap_transform_head) + s->n_hypers * LEAP_WORDS_OF(leap_transform_warp), 0};
}

leap_transform_room leap_words_count_least(const leap_structure *s)
{
    leap_transform_room room = count_head(s);
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++)
        count_block(s, block, 0, &room);
    return room;
}

leap_transform_room leap_words_count(const leap_structure *s, leap_transform_room limit)
{
    const leap_transform_room least = leap_words_count_least(s);
    if (s->n_blocks == 0 || least.n_words > limit.n_words)
        return (leap_transform_room){0};
    const int n_directions = leap_structure_may_have_ridges(s) ? LEAP_MAX_TRANSFORM_DIRECTIONS : 0;
    leap_transform_room room = count_head(s);
    room.n_words += n_directions * (s->n_shared_effects + 1);
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        const int n_located =
            leap_family_is_centred(block->family) ? s->n_globals + block->n_parents : 0;
        count_block(s, block,
                    s->n_globals + n_located + (block->n_parents > 0) +
                        (block->is_local ? n_directions : 0),
                    &room);
    }
    return (leap_transform_room){
        leap_min(room.n_words, limit.n_words),
        leap_min(room.n_vectors, leap_max(limit.n_vectors, least.n_vectors))};
}

/* The number of the first vector that a local block does not use. */
static int64_t count_block_vectors(const double *words, const leap_transform_block *block)
{
    double count = block->columns;
    for (const leap_transform_link *link = leap_transform_link_at(words, block->link); link;
         link = leap_transform_link_at(words, link->next))
        count = fmax(count, fmax(leap_transform_place_weights(link), link->parents) + 1.0);
    return (int64_t)count;
}

int64_t leap_words_count_vectors(const double *words)
{
    int64_t count = 0;
    for (int64_t b = 0; b < (int64_t)leap_transform_head_of(words)->n_blocks; b++) {
        const leap_transform_block *block = leap_transform_block_at(words, b);
        if (leap_transform_is_local(block))
            count = leap_max(count, count_block_vectors(words, block));
    }
    return count;
}

leap_words_writer leap_words_create(leap_prober *prober, const leap_structure *structure,
                                    leap_transform_room room)
{
    const int64_t n_local = prober->n - prober->n_shared;
    double *words = leap_prober_array(prober, room.n_words + room.n_vectors * n_local);
    return (leap_words_writer){structure, words,     words + room.n_words,
                               room,      prober->n, prober->n_shared};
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
    if (offset + count > w->room.n_words)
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

/* The block's array at this offset, or in the vector of this number. */
static double *array_at(const leap_words_writer *w, int b, double place)
{
    const leap_effect_block *block = &w->structure->blocks[b];
    if (!block->is_local)
        return w->words + (int64_t)place;
    return w->vectors + (int64_t)place * (w->n - w->n_shared) + (block->start - w->n_shared);
}

/* Returns what a link's `parents` must be. An effect without a parent counts as the first one's,
 * with no weight. A shared block's are also ordered, by a counting sort. */
static double write_parents(const leap_words_writer *w, int b, const leap_parents *p)
{
    const leap_effect_block *block = &w->structure->blocks[b];
    const leap_effect_block *source = &w->structure->blocks[p->block];
    if (source->is_local)
        return LEAP_SAME_GROUP;
    const int64_t count = block->count;
    const double place = (double)(block->is_local ? count_block_vectors(w->words, record_of(w, b))
                                                  : reserve(w, 2 * count + source->count + 1));
    double *parents = array_at(w, b, place);
    for (int64_t j = 0; j < count; j++)
        parents[j * block->step] = (double)leap_max(leap_parent_of(p, j), 0);
    if (block->is_local)
        return place;
    double *order = parents + count, *starts = order + count;
    for (int64_t j = 0; j < count; j++)
        starts[(int64_t)parents[j]]++;
    for (int64_t k = 1; k <= source->count; k++)
        starts[k] += starts[k - 1];
    for (int64_t j = count - 1; j >= 0; j--)
        order[(int64_t)--starts[(int64_t)parents[j]]] = (double)j;
    return place;
}

/* Where the words say that the block begins. */
static int64_t find_start(const leap_effect_block *block)
{
    const leap_family *family = block->family;
    if (!block->is_local)
        return block->start;
    return family->parameter->local->first +
           block->component * (family->group_stride > 1 ? 1 : family->n_all_groups);
}

void leap_words_begin(const leap_words_writer *w)
{
    const leap_structure *s = w->structure;
    assert(w->room.n_words >= leap_words_count_least(s).n_words &&
           w->room.n_vectors >= leap_words_count_least(s).n_vectors);
    leap_team_fill(w->vectors, 0.0, leap_words_count_vectors(w->words) * (w->n - w->n_shared));
    leap_team_fill(w->words, 0.0, leap_words_used(w->words));
    *head_of(w) = (leap_transform_head){
        .n_blocks = s->n_blocks,
        .n_effects = (double)s->n_shared_effects,
        .length = (double)(LEAP_WORDS_OF(leap_transform_head) +
                           s->n_blocks * LEAP_WORDS_OF(leap_transform_block)),
    };
    head_of(w)->warps = (double)reserve(w, s->n_hypers * LEAP_WORDS_OF(leap_transform_warp));
    for (int b = 0; b < s->n_blocks; b++) {
        const leap_effect_block *block = &s->blocks[b];
        const int first = find_first_correlated(block);
        *record_of(w, b) = (leap_transform_block){
            .start = (double)find_start(block),
            .stride = (double)block->stride,
            .count = (double)block->family->n_all_groups,
            .first = (double)(block->is_local ? s->n_shared_blocks - b - 1 : block->first),
            .unit = block->family->n_hypers > 0 ? block->family->unit : 0.0,
            .n_earlier = block->component - first,
            .factors = write_factors(w, block, first),
        };
        record_of(w, b)->columns = block->is_local
                                       ? count_columns(block)
                                       : (double)reserve(w, LEAP_N_COLUMNS * block->count);
        for (const leap_parents *p = block->parents; p < block->parents + block->n_parents; p++) {
            const double parents = write_parents(w, b, p);
            leap_words_add_link(
                w, b, (leap_transform_link){LEAP_COLUMN_PULL, p->block, .parents = parents});
        }
    }
}

double *leap_words_column(const leap_words_writer *w, int block, leap_transform_column column)
{
    return array_at(w, block, leap_transform_place_column(record_of(w, block), column));
}

double *leap_words_weights(const leap_words_writer *w, int block, const leap_transform_link *link)
{
    return array_at(w, block, leap_transform_place_weights(link));
}

const leap_transform_link *leap_words_parent_link(const double *words, int block, int number)
{
    const leap_transform_link *link =
        leap_transform_link_at(words, leap_transform_block_at(words, block)->link);
    for (; number > 0; number--)
        link = leap_transform_link_at(words, link->next);
    return link;
}

/* What the block's next link must have as its weights. */
static double place_weights(const leap_words_writer *w, int b, double parents, bool may_be_coarse)
{
    const leap_transform_block *block = record_of(w, b);
    const bool is_local = leap_transform_is_local(block);
    const double array =
        is_local ? fmax((double)count_block_vectors(w->words, block), parents + 1.0)
                 : (double)(leap_words_used(w->words) + LEAP_WORDS_OF(leap_transform_link));
    if (!may_be_coarse || (!is_local && block->count < MIN_COARSE_SHARED))
        return array;
    double last_coarse = 0.0;
    for (const leap_transform_link *link = leap_transform_link_at(w->words, block->link); link;
         link = leap_transform_link_at(w->words, link->next))
        last_coarse = fmin(last_coarse, link->weights);
    return (int64_t)last_coarse % LEAP_COARSE_FIELDS != 0 ? last_coarse - 1.0
                                                          : -1.0 - LEAP_COARSE_FIELDS * array;
}

/* The words that the link takes, unless its weights go in an earlier one's array. */
static int64_t count_new_words(const leap_effect_block *block, const leap_transform_link *link)
{
    return leap_transform_field_of(link) > 0 ? LEAP_WORDS_OF(*link) : count_link(block);
}

bool leap_words_has_room(const leap_words_writer *w, int b, bool may_be_coarse)
{
    const leap_effect_block *block = &w->structure->blocks[b];
    const leap_transform_link link = {.weights = place_weights(w, b, 0.0, may_be_coarse)};
    return leap_words_used(w->words) + count_new_words(block, &link) <= w->room.n_words &&
           (!block->is_local || leap_transform_place_weights(&link) < (double)w->room.n_vectors);
}

/* NULL if there is no room. */
static const leap_transform_link *append_link(const leap_words_writer *w, int b,
                                              leap_transform_link link, bool may_be_coarse)
{
    if (!leap_words_has_room(w, b, may_be_coarse))
        return NULL;
    leap_transform_block *record = record_of(w, b);
    link.weights = place_weights(w, b, link.parents, may_be_coarse);
    const int64_t offset = reserve(w, count_new_words(&w->structure->blocks[b], &link));
    link.next = 0.0;
    double *last = &record->link;
    while (*last > 0.0)
        last = &((leap_transform_link *)(w->words + (int64_t)*last))->next;
    *last = (double)offset;
    record->has_gain = record->has_gain != 0.0 || link.column == LEAP_COLUMN_LOG_GAIN;
    return memcpy(w->words + offset, &link, sizeof link);
}

double *leap_words_add_link(const leap_words_writer *w, int b, leap_transform_link link)
{
    const leap_transform_link *added = append_link(w, b, link, false);
    return added ? leap_words_weights(w, b, added) : NULL;
}

/* Rounds the weight, and puts it in a field of the value that is still 0. */
static void pack(double *weight, int field, double *value)
{
    enum { N_LOST = 64 - LEAP_COARSE_BITS };
    uint64_t bits, fields;
    memcpy(&bits, weight, sizeof bits);
    memcpy(&fields, value, sizeof fields);
    bits = (bits + (UINT64_C(1) << (N_LOST - 1))) >> N_LOST << N_LOST;
    fields |= bits >> (field * LEAP_COARSE_BITS);
    memcpy(weight, &bits, sizeof bits);
    memcpy(value, &fields, sizeof fields);
}

bool leap_words_add_weights(const leap_words_writer *w, int b, leap_transform_link link,
                            bool may_be_coarse, double *weights)
{
    const leap_effect_block *block = &w->structure->blocks[b];
    const leap_transform_link *added = append_link(w, b, link, may_be_coarse);
    if (!added)
        return false;
    double *values = leap_words_weights(w, b, added);
    for (int64_t j = 0, at = 0; j < block->count; j++, at += block->step) {
        if (added->weights < 0.0)
            pack(&weights[at], leap_transform_field_of(added), &values[at]);
        else
            values[at] = weights[at];
    }
    return true;
}

int leap_words_reserve_directions(const leap_words_writer *w, int count)
{
    leap_transform_head *head = head_of(w);
    const int64_t each = (int64_t)head->n_effects + 1;
    count = (int)leap_min(count, (w->room.n_words - leap_words_used(w->words)) / each);
    if (count > 0)
        head->directions = (double)reserve(w, count * each);
    return count;
}

double *leap_words_add_direction(const leap_words_writer *w)
{
    const int64_t index = (int64_t)head_of(w)->n_directions++;
    return w->words + (leap_transform_direction_at(w->words, index) - w->words);
}

void leap_words_add_warp(const leap_words_writer *w, leap_transform_warp warp)
{
    leap_transform_head *head = head_of(w);
    ((leap_transform_warp *)(w->words + (int64_t)head->warps))[(int64_t)head->n_warps++] = warp;
}
