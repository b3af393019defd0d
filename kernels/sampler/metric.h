/* The metric, as a map A from whitened coordinates to the unconstrained ones:
 *
 *     A = diag(scale) (I + sum over k of stretch[k] u[k] u[k]'),  with orthonormal directions u[k]
 *
 * The inverse mass matrix is A A'. Momenta and forces are kept whitened, so the kinetic energy is
 * half a sum of squares and only the functions here know the metric. They take LEAP_RANK_BLOCK
 * directions at a time, whose sums do not wait for each other; those past the rank are zero.
 *
 * These functions take the shared parameters. The local ones have only a scale (local.h). */
#ifndef LEAP_KERNELS_SAMPLER_METRIC_H
#define LEAP_KERNELS_SAMPLER_METRIC_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/team.h"

/* The stretched components of a whitened vector along the block of directions from `first`. */
LEAP_HD void leap_metric_project(const leap_chain *chain, int first, const double *vector,
                                 double *components)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *u = leap_chain_directions(chain) + first * n;
    leap_team_parts a = {0}, b = {0}, c = {0}, d = {0};
    LEAP_TEAM_FOR(n, {
        LEAP_PART(a) += LEAP_AT_I(u) * LEAP_AT_I(vector);
        LEAP_PART(b) += LEAP_AT_I(u + n) * LEAP_AT_I(vector);
        LEAP_PART(c) += LEAP_AT_I(u + 2 * n) * LEAP_AT_I(vector);
        LEAP_PART(d) += LEAP_AT_I(u + 3 * n) * LEAP_AT_I(vector);
    });
    const double *stretch = leap_chain_stretches(chain) + first;
    components[0] = stretch[0] * leap_team_total(&a);
    components[1] = stretch[1] * leap_team_total(&b);
    components[2] = stretch[2] * leap_team_total(&c);
    components[3] = stretch[3] * leap_team_total(&d);
}

/* Within LEAP_TEAM_FOR, the block's directions weighted by the components. */
#define LEAP_METRIC_COMBINE(u, n, components)                                    \
    (((components)[0] * LEAP_AT_I(u) + (components)[1] * LEAP_AT_I((u) + (n))) + \
     ((components)[2] * LEAP_AT_I((u) + 2 * (n)) + (components)[3] * LEAP_AT_I((u) + 3 * (n))))

/* force = A' gradient. The directions are orthogonal, so each block can work in place. */
LEAP_TEAM_WIDE void leap_metric_whiten(const leap_chain *chain, const double *gradient,
                                       double *force)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    LEAP_TEAM_FOR(n, { LEAP_AT_I(force) = LEAP_AT_I(scale) * LEAP_AT_I(gradient); });
    for (int k = 0; k < chain->state->rank; k += LEAP_RANK_BLOCK) {
        const double *u = leap_chain_directions(chain) + k * n;
        double components[LEAP_RANK_BLOCK];
        leap_metric_project(chain, k, force, components);
        LEAP_TEAM_FOR(n, { LEAP_AT_I(force) += LEAP_METRIC_COMBINE(u, n, components); });
    }
}

/* position += step A momentum */
LEAP_HD void leap_metric_move(const leap_chain *chain, double step, const double *momentum,
                              double *position)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    LEAP_TEAM_FOR(n, { LEAP_AT_I(position) += step * LEAP_AT_I(scale) * LEAP_AT_I(momentum); });
    for (int k = 0; k < chain->state->rank; k += LEAP_RANK_BLOCK) {
        const double *u = leap_chain_directions(chain) + k * n;
        double components[LEAP_RANK_BLOCK];
        leap_metric_project(chain, k, momentum, components);
        LEAP_TEAM_FOR(n, {
            LEAP_AT_I(position) += step * LEAP_AT_I(scale) * LEAP_METRIC_COMBINE(u, n, components);
        });
    }
}

/* offset = A^-1 (position - centre) */
LEAP_TEAM_WIDE void leap_metric_locate(const leap_chain *chain, const double *position,
                                       const double *centre, double *offset)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    LEAP_TEAM_FOR(
        n, { LEAP_AT_I(offset) = (LEAP_AT_I(position) - LEAP_AT_I(centre)) / LEAP_AT_I(scale); });
    for (int k = 0; k < chain->state->rank; k += LEAP_RANK_BLOCK) {
        double components[LEAP_RANK_BLOCK];
        leap_metric_project(chain, k, offset, components);
        for (int j = 0; j < LEAP_RANK_BLOCK; j++)
            components[j] /= 1.0 + leap_chain_stretches(chain)[k + j];
        LEAP_TEAM_FOR(n, {
            LEAP_AT_I(offset) -=
                LEAP_METRIC_COMBINE(leap_chain_directions(chain) + k * n, n, components);
        });
    }
}

#endif
