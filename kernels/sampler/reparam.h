/* A chain that has a transform (transform/map.h) moves in the sampler's coordinates, and so do its
 * metric and history. It asks for results, and gives its draws, in the program's. For that it keeps
 * *points*, each a position in the program's coordinates and then the program's log density.
 * Under the identity its own vectors serve instead. */
#ifndef LEAP_KERNELS_SAMPLER_REPARAM_H
#define LEAP_KERNELS_SAMPLER_REPARAM_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/transform/gradient.h"

LEAP_HD bool leap_reparam_is_possible(const leap_chain *chain)
{
    return chain->settings->transform_length > 0;
}

LEAP_HD double *leap_reparam_point(const leap_chain *chain, leap_point which)
{
    return chain->vectors + leap_chain_reparam_offset(chain->settings) +
           which * (chain->settings->n_parameters + 1);
}

/* Where the parts are among the vectors of a chain whose transform_length is not 0, in this order.
 * What follows them, up to leap_chain_resting_length, is scratch that need not be saved. */
typedef struct {
    /* Each point is this shard's n_parameters, and then one value that all shards have. The first
     * is the chain's draw. */
    int64_t points, n_points;
    int64_t work, n_work;   /* scratch, which leap_sampler_resume fills again */
    int64_t words, n_words; /* the same on every shard */
    /* Each has a value for each of this shard's local parameters. A checkpoint must also hold the
     * settings' transform_length and n_transform_vectors. The words and these vectors together are
     * the transform. */
    int64_t vectors, n_vectors;
} leap_reparam_parts;

LEAP_HD leap_reparam_parts leap_reparam_describe_parts(const leap_sampler_settings *settings)
{
    leap_reparam_parts parts;
    parts.points = leap_chain_reparam_offset(settings);
    parts.n_points = LEAP_N_POINTS;
    parts.work = parts.points + parts.n_points * (settings->n_parameters + 1);
    parts.n_work = LEAP_N_WORK_ARRAYS * leap_count_shared(settings);
    parts.words = parts.work + parts.n_work;
    parts.n_words = settings->transform_length;
    parts.vectors = parts.words + parts.n_words;
    parts.n_vectors = settings->n_transform_vectors;
    return parts;
}

/* [transform_length] */
LEAP_HD double *leap_reparam_words(const leap_chain *chain)
{
    return chain->vectors + leap_reparam_describe_parts(chain->settings).words;
}

/* [n_transform_vectors][local parameters] */
LEAP_HD double *leap_reparam_vectors(const leap_chain *chain)
{
    return chain->vectors + leap_reparam_describe_parts(chain->settings).vectors;
}

/* Whether the chain's transform is more than the identity. */
LEAP_HD bool leap_reparam_is_on(const leap_chain *chain)
{
    return leap_reparam_is_possible(chain) &&
           leap_transform_head_of(leap_reparam_words(chain))->n_blocks > 0.0;
}

LEAP_HD leap_transform leap_reparam_transform(const leap_chain *chain)
{
    const leap_sampler_settings *settings = chain->settings;
    const leap_reparam_parts parts = leap_reparam_describe_parts(settings);
    const leap_transform transform = {chain->vectors + parts.words,
                                      chain->vectors + parts.vectors,
                                      &settings->layout,
                                      settings->n_parameters,
                                      leap_count_shared(settings),
                                      chain->vectors + parts.work,
                                      chain->vectors + parts.vectors +
                                          parts.n_vectors * leap_count_local(settings),
                                      LEAP_TILE_EFFECTS,
                                      false};
    return transform;
}

/* Where a chain on a GPU asks for results. The launches are captured, so it cannot change. */
LEAP_HD double *leap_reparam_asked_on_device(const leap_chain *chain)
{
    return leap_reparam_is_possible(chain) ? leap_reparam_point(chain, LEAP_POINT_ASKED)
                                           : leap_chain_vector(chain, LEAP_VECTOR_POSITION);
}

/* Where the chain asks for a result, in the program's coordinates, until it next waits. */
LEAP_HD double *leap_reparam_asked(const leap_chain *chain)
{
#ifndef LEAP_TEAM_IS_SUPPLIED
    if (!leap_reparam_is_on(chain))
        return leap_chain_vector(chain, LEAP_VECTOR_POSITION);
#endif
    return leap_reparam_asked_on_device(chain);
}

/* The chain's draw, in the program's coordinates. */
LEAP_HD double *leap_reparam_draw(const leap_chain *chain)
{
    return leap_reparam_is_on(chain) ? leap_reparam_point(chain, LEAP_POINT_DRAW)
                                     : leap_chain_vector(chain, LEAP_VECTOR_SAMPLE);
}

/* The program's log density there. */
LEAP_HD double leap_reparam_draw_lp(const leap_chain *chain)
{
    if (!leap_reparam_is_on(chain))
        return chain->state->log_density;
    return leap_team_share(leap_reparam_draw(chain) + chain->settings->n_parameters);
}

LEAP_HD void leap_reparam_set_lp(const leap_chain *chain, leap_point which, double lp)
{
    if (leap_team_member() == 0)
        leap_reparam_point(chain, which)[chain->settings->n_parameters] = lp;
}

LEAP_HD void leap_reparam_copy_point(const leap_chain *chain, leap_point to, leap_point from)
{
    const int64_t n = chain->settings->n_parameters;
    if (!leap_reparam_is_on(chain))
        return;
    leap_team_copy(leap_reparam_point(chain, to), leap_reparam_point(chain, from), n);
    if (leap_team_member() == 0)
        leap_reparam_point(chain, to)[n] = leap_reparam_point(chain, from)[n];
}

/* For a chain whose draw is this position in the program's coordinates. */
LEAP_HD void leap_reparam_begin(const leap_chain *chain, const double *position, double lp)
{
    const int64_t n = chain->settings->n_parameters;
    if (!leap_reparam_is_possible(chain))
        return;
    leap_team_copy(leap_reparam_point(chain, LEAP_POINT_DRAW), position, n);
    leap_reparam_set_lp(chain, LEAP_POINT_DRAW, lp);
    leap_team_copy(leap_reparam_point(chain, LEAP_POINT_ASKED), position, n);
}

/* Once the chain has moved. It needs no other shard. Until the result comes, the point holds the
 * shared parameters' log Jacobian in its place. */
LEAP_HD void leap_reparam_ask(const leap_chain *chain)
{
    const double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    double *asked = leap_reparam_asked(chain);
    if (asked == position)
        return;
    const leap_transform transform = leap_reparam_transform(chain);
    leap_reparam_set_lp(chain, LEAP_POINT_ASKED,
                        leap_transform_map(&transform, LEAP_TO_PROGRAM, position, asked));
}

/* Returns the log Jacobian of this shard's local effects. */
LEAP_HD double leap_reparam_convert_gradient(const leap_chain *chain, double *result)
{
    const leap_transform transform = leap_reparam_transform(chain);
    return leap_transform_convert_gradient(&transform, LEAP_TO_SAMPLER,
                                           leap_chain_vector(chain, LEAP_VECTOR_POSITION),
                                           leap_reparam_point(chain, LEAP_POINT_ASKED), result + 1);
}

/* Only with local parameters, before the all-reduce: converts this shard's part of the gradient,
 * and fills LEAP_REPARAM_N_SUMS sums, which are 0. It may be repeated with a new result. */
LEAP_HD void leap_reparam_convert_part(const leap_chain *chain, double *result, double *sums)
{
    if (!leap_reparam_is_on(chain))
        return;
    const double log_jacobian = leap_reparam_convert_gradient(chain, result);
    if (leap_team_member() == 0)
        sums[0] = log_jacobian;
}

/* Makes the program's result what a trajectory should see. There are no sums unless the chain has
 * local parameters, and then the shards' parts of the gradient have added up to that already. */
LEAP_HD void leap_reparam_finish_result(const leap_chain *chain, double *result, const double *sums)
{
    if (!leap_reparam_is_on(chain))
        return;
    const bool has_locals = leap_has_locals(chain->settings);
    if (!has_locals)
        leap_reparam_convert_gradient(chain, result);
    leap_team_barrier();
    if (leap_team_member() == 0) {
        double *kept = leap_reparam_point(chain, LEAP_POINT_ASKED) + chain->settings->n_parameters;
        const double lp = result[0];
        result[0] = lp + *kept + (has_locals ? sums[0] : 0.0);
        *kept = lp;
    }
    leap_team_barrier();
}

#endif
