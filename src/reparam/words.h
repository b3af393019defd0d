/* Writes, checks and describes the words of a transform (kernels/sampler/transform_words.h). Local.
 */
#ifndef LEAP_REPARAM_WORDS_H
#define LEAP_REPARAM_WORDS_H

#include <stdio.h>

#include "reparam/structure.h"

/* The most words that a chain of a run may have. */
int64_t leap_words_limit(int64_t n_parameters, int64_t n_chains);
/* The words that a fit of this structure can use, or 0 if even the least is over the limit. */
int64_t leap_words_count(const leap_structure *structure, int64_t limit);
int64_t leap_words_count_least(const leap_structure *structure);

typedef struct {
    double *words;
    int64_t capacity;
} leap_words_writer;

/* Starts the words afresh: each block has its prior, zeroed columns, and a link that adds nothing
 * to its pull for each of its parents, in their order. The capacity is at least the least. */
void leap_words_begin(const leap_words_writer *writer, const leap_structure *structure);
double *leap_words_column(const leap_words_writer *writer, int block, leap_transform_column column);
/* The block's link from its parents of this number. */
const leap_transform_link *leap_words_parent_link(const double *words, int block, int number);

/* These return the new, zeroed weights or directions, or NULL if there is no room. */
double *leap_words_add_link(const leap_words_writer *writer, int block, leap_transform_link link);
double *leap_words_add_directions(const leap_words_writer *writer, int count);

/* Once for each hyperparameter at most. */
void leap_words_add_warp(const leap_words_writer *writer, leap_transform_warp warp);

static inline int64_t leap_words_used(const double *words)
{
    return (int64_t)leap_transform_head_of(words)->length;
}

/* Whether words from a file are a bijection on that many parameters, and safe to follow. */
bool leap_words_are_valid(const double *words, int64_t length, int64_t n_parameters);

/* A line for each parameter that has blocks, which begins with the prefix. */
void leap_words_describe(const double *words, leap_parameters parameters, const char *prefix,
                         FILE *stream);

#endif
