/* How a reparameterisation (map.h) is stored: as an array of doubles that holds no pointer,
 * so that it travels with its chain. docs/formats.md specifies the same layout.
 *
 * The array begins with a head and then the blocks' records. All else is reached through offsets
 * into it. An array of zeros is the identity.
 *
 * The words are the same on every shard. A block of local parameters keeps its arrays in the
 * transform's *vectors*, which have a value for each of the shard's local parameters, and gives a
 * vector's number in place of an offset. Shared parameters are named by their place in a shard's
 * position. */
#ifndef LEAP_KERNELS_SAMPLER_TRANSFORM_WORDS_H
#define LEAP_KERNELS_SAMPLER_TRANSFORM_WORDS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

enum { LEAP_MAX_TRANSFORM_DIRECTIONS = 8 };

typedef struct {
    double n_blocks;  /* the shared ones come first */
    double n_effects; /* of the shared blocks, which number them in their own order */
    double n_directions;
    double directions; /* each is its stretch, and then a unit vector of n_effects */
    double n_warps, warps;
    double length; /* the words that are in use */
} leap_transform_head;

/* Unconstrained parameters with one role, such as the intercepts of all the groups. */
typedef struct {
    double start, stride, count; /* in the position or, if it is local, in the program's order */
    double first;                /* among the effects, or -1, -2 and so on for the local blocks */
    /* 0 if the parameters are the effects themselves. Otherwise they are this times the effects as
     * their prior standardises them. */
    double unit;
    double n_earlier; /* the blocks just before it that its prior correlates it with */
    /* Its row of the prior's Cholesky factor: n_earlier + 1 of leap_transform_factor. */
    double factors;
    double has_gain; /* 1, or 0 if the gains are all 1 */
    /* LEAP_N_COLUMNS arrays of count. If it is local, how many are stored, as the first vectors. */
    double columns;
    double link; /* the first, or 0 */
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
 * A local block can also take the stretched coordinates' product with a direction. */
typedef struct {
    double column;
    double
        source; /* the parameter, the block, or the shared parameters' count plus the direction */
    /* 0, or three arrays: each effect's parent, the effects in the order of their parents, and
     * where in that order each parent's begin, with the count at the end. A local block has only
     * the first, or LEAP_SAME_GROUP if the source is local too. */
    double parents;
    /* If it is negative, they are coarse: -1 - weights is LEAP_COARSE_FIELDS times the place of an
     * array, plus the number of a field in its values. Only a link without parents may have such.
     */
    double weights;
    /* Unless the reach is 0, a parameter's value levels off, at that distance from the centre. */
    double centre, reach;
    double next; /* a later offset, or 0 */
} leap_transform_link;

enum { LEAP_SAME_GROUP = -1 };

/* A coarse weight is the first bits of a double, so it is right to within 3%. Several share a value
 * of an array, from its highest bits down. */
enum { LEAP_COARSE_FIELDS = 4, LEAP_COARSE_BITS = 16 };

/* With u = (coordinate - centre) / width, a parameter outside the blocks is its coordinate plus
 * width skew (1 - sqrt(1 + u^2)). The skew is between -1 and 1. */
typedef struct {
    double parameter, centre, width, skew;
} leap_transform_warp;

/* Working arrays, with a value for each effect. A map leaves the shared blocks' five from the
 * coordinate on, for their gradient. */
typedef enum {
    LEAP_WORK_GAIN_SLOPE, /* a slope is a derivative of the log density */
    LEAP_WORK_COORDINATE, /* stretched */
    LEAP_WORK_EFFECT,
    LEAP_WORK_STANDARD, /* the effect, as its prior standardises it */
    LEAP_WORK_WIDTH,
    LEAP_WORK_GAIN,
    LEAP_WORK_COORDINATE_SLOPE,
    LEAP_WORK_EFFECT_SLOPE,
    LEAP_WORK_STANDARD_SLOPE,
    LEAP_N_WORK_ARRAYS,
    LEAP_WORK_CURVATURE = LEAP_N_WORK_ARRAYS, /* only in a tile, if its column has gaps */
    LEAP_N_TILE_ARRAYS,
} leap_work_array;

/* Local effects are taken a tile at a time, so that their working arrays stay in the cache. */
enum { LEAP_TILE_EFFECTS = 1024, LEAP_TILE_WORDS = LEAP_N_TILE_ARRAYS * LEAP_TILE_EFFECTS };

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

LEAP_HD bool leap_transform_is_local(const leap_transform_block *block)
{
    return block->first < 0.0;
}

/* The column's offset, or the number of its vector. */
LEAP_HD double leap_transform_place_column(const leap_transform_block *block, int column)
{
    return leap_transform_is_local(block) ? column : block->columns + column * block->count;
}

/* The same for a link's weights. */
LEAP_HD double leap_transform_place_weights(const leap_transform_link *link)
{
    return link->weights < 0.0 ? floor((-1.0 - link->weights) / LEAP_COARSE_FIELDS) : link->weights;
}

/* 0 unless they are coarse. */
LEAP_HD int leap_transform_field_of(const leap_transform_link *link)
{
    return link->weights < 0.0 ? (int)((int64_t)(-1.0 - link->weights) % LEAP_COARSE_FIELDS) : 0;
}

LEAP_HD int64_t leap_transform_count_local_blocks(const double *words)
{
    const int64_t n_blocks = (int64_t)leap_transform_head_of(words)->n_blocks;
    const double last = n_blocks > 0 ? leap_transform_block_at(words, n_blocks - 1)->first : 0.0;
    return last < 0.0 ? (int64_t)-last : 0;
}

/* Its stretch, and then its unit vector. */
LEAP_HD const double *leap_transform_direction_at(const double *words, int64_t index)
{
    const leap_transform_head *head = leap_transform_head_of(words);
    return words + (int64_t)head->directions + index * ((int64_t)head->n_effects + 1);
}

/* NULL at the offset 0. */
LEAP_HD const leap_transform_link *leap_transform_link_at(const double *words, double offset)
{
    return offset > 0.0 ? (const leap_transform_link *)(words + (int64_t)offset) : NULL;
}

#endif
