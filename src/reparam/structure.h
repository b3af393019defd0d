/* The hierarchical structure of a program: which parameters form blocks of effects, how their
 * priors' scales and correlations follow from other parameters, and which blocks lie within which.
 * It is found near the origin of the unconstrained space, so it does not depend on the seed.
 *
 * Each shard has its own copy. Only starts, counts and parents differ among those, and only for
 * local parameters. */
#ifndef LEAP_REPARAM_STRUCTURE_H
#define LEAP_REPARAM_STRUCTURE_H

#include "kernels/sampler/transform/factor.h"
#include "kernels/sampler/transform/piece.h"
#include "reparam/prober.h"

enum {
    LEAP_MIN_GROUPS = 3,
    LEAP_MAX_COMPONENTS = 12,
    LEAP_MAX_BLOCKS = 64,
    LEAP_MAX_GLOBALS = 128, /* that the effects may follow */
};

/* A parameter of the program, or a part of a shared vector. */
typedef struct {
    const char *name;
    int64_t start, count; /* in this shard's position */
    int64_t n_all;        /* its values on all the shards */
    int64_t slowest,
        fastest; /* the sizes of the first and last axes of those, as they are stored */
    bool is_bounded;
    const leap_local_variable *local; /* NULL if it is shared */
} leap_parameter;

typedef struct {
    const leap_parameter *items;
    int count;
} leap_parameters;

typedef struct {
    double constant;
    leap_transform_term *terms;
    int n_terms;
} leap_factor;

/* A parameter on which a prior's factor depends. */
typedef struct {
    int64_t index;
    double widening; /* the direction in which it widens the prior, or 0 if neither does */
} leap_hyperparameter;

/* A parameter seen as some groups, each with the same few components. Each component is a block. */
typedef struct {
    const leap_parameter *parameter;
    int64_t n_groups, group_stride, component_stride; /* in this shard's position */
    int64_t n_all_groups;
    int n_components;
    bool *starts_part; /* [n_groups], or NULL unless ranges of them seem to have their own scales */
    /* The rest is 0 unless the prior has a scale that depends on other parameters. */
    leap_hyperparameter *hypers;
    int n_hypers;
    double unit;          /* as in leap_transform_block */
    leap_factor *factors; /* [n_components][n_components], the lower triangle by row */
} leap_family;

typedef struct {
    int block;
    int64_t *of; /* [the child's groups]: its parent there, or -1. NULL if that is the same group */
} leap_parents;

typedef struct {
    const leap_family *family;
    int64_t start, stride, count; /* in this shard's position */
    int64_t first;                /* among this shard's effects */
    int64_t step;                 /* as in leap_piece */
    leap_parents *parents;        /* in the earlier blocks that it lies within, in order */
    int n_parents;
    int component;
    bool is_local;
    bool is_diagonal; /* no effect's gradient depends on another of the block */
} leap_effect_block;

typedef struct {
    leap_effect_block *blocks; /* the shared ones come first, and then those with fewer groups */
    int n_blocks, n_shared_blocks;
    int64_t n_effects, largest; /* this shard's, and the most of those in one block */
    int64_t n_shared_effects, n_all_effects;
    int64_t *globals; /* the first of the shared parameters that are in no block */
    int n_globals;
    leap_hyperparameter *hypers; /* of all the blocks, each once */
    int n_hypers;
    bool is_tree; /* effects depend on each other only through their parents */
} leap_structure;

/* It has no blocks if there is nothing to gain. */
leap_structure leap_structure_find(leap_prober *prober, leap_parameters parameters);

bool leap_structure_is_hyperparameter(const leap_structure *structure, int64_t index);

/* Whether the blocks alone may leave the shared effects correlated with any others. */
static inline bool leap_structure_may_have_ridges(const leap_structure *structure)
{
    return structure->n_shared_blocks > 0 && (structure->n_blocks > 1 || !structure->is_tree);
}

static inline bool leap_parameter_is_vector(const leap_parameter *parameter)
{
    return parameter->slowest == parameter->n_all || parameter->fastest == parameter->n_all;
}

static inline int64_t leap_parent_of(const leap_parents *parents, int64_t group)
{
    return parents->of ? parents->of[group] : group;
}

static inline int64_t leap_family_index(const leap_family *family, int64_t group, int component)
{
    return family->parameter->start + group * family->group_stride +
           component * family->component_stride;
}

static inline bool leap_family_is_centred(const leap_family *family)
{
    return family->n_hypers > 0 && family->unit == 0.0;
}

static inline double leap_factor_at(const leap_factor *factor, const double *position)
{
    return leap_transform_multiply(factor->terms, factor->n_terms, factor->constant, position, -1);
}

/* The calls below are for structure.c. */

/* scales.c. Fills the family's prior, if it has a scale. origin holds the gradient at 0. */
void leap_scales_find(leap_prober *prober, leap_parameters parameters, const double *origin,
                      leap_family *family);

/* parts.c. Local. Notes where changes / x, over a shared vector's groups, steps from one constant
 * to another. */
void leap_parts_note(leap_arena *arena, leap_family *family, const double *x,
                     const double *changes);
/* The other parameters, and then the family's parts. */
leap_parameters leap_parts_replace(leap_arena *arena, leap_parameters parameters,
                                   const leap_family *family);

/* parents.c. It starts from a point that is not special, since at 0 an autoregression or a
 * correlation ties nothing together. */
typedef struct {
    double *point, *gradient;
} leap_base;

bool leap_parents_is_diagonal(leap_prober *prober, const leap_base *base,
                              const leap_effect_block *block);
/* Sets the blocks' parents, and is_tree. */
void leap_parents_find(leap_prober *prober, const leap_base *base, leap_structure *structure);

#endif
