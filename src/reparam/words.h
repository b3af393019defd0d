/* Writes, checks and describes the words of a transform (kernels/sampler/transform/words.h). Local.
 */
#ifndef LEAP_REPARAM_WORDS_H
#define LEAP_REPARAM_WORDS_H

#include <stdio.h>

#include "kernels/sampler/chain.h"
#include "reparam/structure.h"

/* What a transform may take: words, and vectors for the local parameters. */
typedef struct {
    int64_t n_words, n_vectors;
} leap_transform_room;

static inline leap_transform_room leap_words_room_of(const leap_sampler_settings *settings)
{
    return (leap_transform_room){settings->transform_length, settings->n_transform_vectors};
}

/* A transform in someone else's memory, as one shard holds it. */
typedef struct {
    const double *words, *vectors;
    leap_transform_room room;
} leap_stored_transform;

/* The most that a chain of a run may have, on a shard with these counts of parameters. */
leap_transform_room leap_words_limit(int64_t n_shared, int64_t n_local, int64_t n_chains);
/* What a fit of this structure can use. It has no words if even the least are over the limit. The
 * least vectors are always granted. */
leap_transform_room leap_words_count(const leap_structure *structure, leap_transform_room limit);
leap_transform_room leap_words_count_least(const leap_structure *structure);

typedef struct {
    const leap_structure *structure;
    double *words, *vectors;
    leap_transform_room room; /* at least the least */
    int64_t n, n_shared;      /* this shard's parameters */
} leap_words_writer;

/* Collective. Its memory is the prober's. */
leap_words_writer leap_words_create(leap_prober *prober, const leap_structure *structure,
                                    leap_transform_room room);

static inline leap_stored_transform leap_words_written(const leap_words_writer *writer)
{
    return (leap_stored_transform){writer->words, writer->vectors, writer->room};
}

/* Starts the words afresh: each block has its prior, zeroed columns, and a link that adds nothing
 * to its pull for each of its parents, in their order. */
void leap_words_begin(const leap_words_writer *writer);
/* The values of a block's arrays, here and below, are the block's step apart. Only a centred block
 * is sure to have locations, and only one that may have gains has those and log gains. */
double *leap_words_column(const leap_words_writer *writer, int block, leap_transform_column column);
double *leap_words_weights(const leap_words_writer *writer, int block,
                           const leap_transform_link *link);

static inline bool leap_words_may_have_gains(const leap_effect_block *block)
{
    return block->family->n_hypers == 0 && block->is_diagonal && block->n_parents > 0;
}

/* The block's link from its parents of this number. */
const leap_transform_link *leap_words_parent_link(const double *words, int block, int number);

/* For one more link. */
bool leap_words_has_room(const leap_words_writer *writer, int block, bool may_be_coarse);
/* False if there is no room. If the block is long or local, and the weights may be coarse, they are
 * rounded to what is stored. */
bool leap_words_add_weights(const leap_words_writer *writer, int block, leap_transform_link link,
                            bool may_be_coarse, double *weights);
/* Returns the new, zeroed weights, or NULL if there is no room. */
double *leap_words_add_link(const leap_words_writer *writer, int block, leap_transform_link link);
/* Makes room for up to that many directions, and returns how many. */
int leap_words_reserve_directions(const leap_words_writer *writer, int count);
/* Returns the next of those, zeroed. */
double *leap_words_add_direction(const leap_words_writer *writer);

/* Once for each hyperparameter at most. */
void leap_words_add_warp(const leap_words_writer *writer, leap_transform_warp warp);

static inline int64_t leap_words_used(const double *words)
{
    return (int64_t)leap_transform_head_of(words)->length;
}

/* The vectors that valid words use. */
int64_t leap_words_count_vectors(const double *words);

/* Whether a transform from a file is safe to follow on this shard, which has n parameters. It is a
 * bijection if that is so on them all. */
bool leap_words_are_valid(leap_stored_transform transform, const leap_parameter_layout *layout,
                          int64_t n);

/* A line for each parameter that has blocks, which begins with the prefix. */
void leap_words_describe(const double *words, leap_parameters parameters, const char *prefix,
                         FILE *stream);

#endif
