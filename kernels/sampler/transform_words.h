/* How a reparameterisation (transform.h) is stored: as an array of doubles that holds no pointer,
 * so that it travels with its chain. docs/formats.md specifies the same layout.
 *
 * The array begins with a head and then the blocks' records. All else is reached through offsets
 * into it. An array of zeros is the identity. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_WORDS_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_WORDS_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

typedef struct {
    double n_blocks;
    double n_effects; /* of all the blocks, which number them in their own order */
    double n_directions;
    double directions; /* each is its stretch, and then a unit vector of n_effects */
    double n_warps, warps;
    double length; /* the words that are in use */
} leap_transform_head;

/* Unconstrained parameters with one role, such as the intercepts of all the groups. */
typedef struct {
    double start, stride, count; /* in the position */
    double first;                /* among the effects */
    /* 0 if the parameters are the effects themselves. Otherwise they are this times the effects as
     * their prior standardises them. */
    double unit;
    double n_earlier; /* the blocks just before it that its prior correlates it with */
    /* Its row of the prior's Cholesky factor: n_earlier + 1 of leap_transform_factor. */
    double factors;
    double has_gain; /* 1, or 0 if the gains are all 1 */
    double columns;  /* LEAP_N_COLUMNS arrays of count */
    double link;     /* the first, or 0 */
} leap_transform_block;

/* Apart from its prior, an effect e has about the log density pull e - curvature e^2 / 2. */
typedef enum {
    LEAP_COLUMN_CURVATURE,
    LEAP_COLUMN_PULL,
    LEAP_COLUMN_LOCATION, /* of the prior */
    LEAP_COLUMN_LOG_GAIN, /* which multiplies the effect's deviation from that */
    LEAP_N_COLUMNS,
} leap_transform_column;

/* A constant times some terms. */
typedef struct {
    double constant, n_terms, terms;
} leap_transform_factor;

typedef enum { LEAP_SIGN_NONE, LEAP_SIGN_TANH, LEAP_SIGN_LINEAR, LEAP_N_SIGNS } leap_sign_form;

/* With t = rate x position[parameter], it is exp(slope t + bend log(1 + e^t)), times tanh(t / 2) or
 * t if the sign says so. These are the functions that Stan's transforms make scales and
 * correlations from. */
typedef struct {
    double parameter, rate, slope, bend, sign;
} leap_transform_term;

/* Adds to one of a block's columns but its curvature, for each effect, a weight times another
 * value. That is a parameter outside the blocks, or else the effect's parent in an earlier block.
 */
typedef struct {
    double column;
    double source; /* the parameter, or the block */
    /* 0, or three arrays: each effect's parent, the effects in the order of their parents, and
     * where in that order each parent's begin, with the count at the end. */
    double parents;
    double weights;
    /* Unless the reach is 0, a parameter's value levels off, at that distance from the centre. */
    double centre, reach;
    double next; /* a later offset, or 0 */
} leap_transform_link;

/* With u = (coordinate - centre) / width, a parameter outside the blocks is its coordinate plus
 * width skew (1 - sqrt(1 + u^2)). The skew is between -1 and 1. */
typedef struct {
    double parameter, centre, width, skew;
} leap_transform_warp;

/* Working arrays, with a value for each effect. A map leaves the first five, for one gradient. */
typedef enum {
    LEAP_WORK_COORDINATE, /* stretched */
    LEAP_WORK_EFFECT,
    LEAP_WORK_STANDARD, /* the effect, as its prior standardises it */
    LEAP_WORK_WIDTH,
    LEAP_WORK_GAIN,
    LEAP_WORK_COORDINATE_SLOPE, /* these three hold derivatives of the log density */
    LEAP_WORK_EFFECT_SLOPE,
    LEAP_WORK_STANDARD_SLOPE,
    LEAP_N_WORK_ARRAYS,
} leap_work_array;

/* Local effects are taken a tile at a time, so that their working arrays stay in the cache. */
enum { LEAP_TILE_EFFECTS = 2048, LEAP_TILE_WORDS = (LEAP_N_WORK_ARRAYS + 1) * LEAP_TILE_EFFECTS };

#define LEAP_WORDS_OF(type) ((int64_t)(sizeof(type) / sizeof(double)))

LEAP_HD const leap_transform_head *leap_transform_head_of(const double *words)
{
    return (const leap_transform_head *)words;
}

LEAP_HD const leap_transform_block *leap_transform_block_at(const double *words, int64_t index)
{
    return (const leap_transform_block *)(leap_transform_head_of(words) + 1) + index;
}

LEAP_HD const leap_transform_factor *
leap_transform_factor_at(const double *words, const leap_transform_block *block, int64_t index)
{
    return (const leap_transform_factor *)(words + (int64_t)block->factors) + index;
}

LEAP_HD const double *leap_transform_column_of(const double *words,
                                               const leap_transform_block *block,
                                               leap_transform_column column)
{
    return words + (int64_t)block->columns + column * (int64_t)block->count;
}

/* NULL at the offset 0. */
LEAP_HD const leap_transform_link *leap_transform_link_at(const double *words, double offset)
{
    return offset > 0.0 ? (const leap_transform_link *)(words + (int64_t)offset) : NULL;
}

#endif
