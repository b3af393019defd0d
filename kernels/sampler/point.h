/* A point of a trajectory, in either the shared parameters or this shard's local ones. The code
 * that builds trees is the same for both, and is compiled once for each.
 *
 * The shared ones keep a force, and a whole momentum. The local ones keep neither, to spare passes:
 * a loop that reads them scales the gradient and adds the half step that the momentum lacks. */
#ifndef LEAP_KERNELS_SAMPLER_POINT_H
#define LEAP_KERNELS_SAMPLER_POINT_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/team.h"

typedef struct {
    bool is_local;
    int64_t first, n; /* among a vector's values. The arrays start at `first` */
    const double *position, *gradient, *momentum;
    const double *force; /* of the shared parameters */
    const double *scale; /* of the local ones */
    double kick;         /* that their momentum lacks */
} leap_phase_point;

/* These two are for LEAP_TEAM_FOR. */
#define LEAP_POINT_FORCE(point)                                                \
    ((point).is_local ? LEAP_AT_I((point).scale) * LEAP_AT_I((point).gradient) \
                      : LEAP_AT_I((point).force))
#define LEAP_POINT_MOMENTUM(point)                                                           \
    ((point).is_local ? LEAP_AT_I((point).momentum) + (point).kick * LEAP_POINT_FORCE(point) \
                      : LEAP_AT_I((point).momentum))

LEAP_INLINE leap_phase_point leap_point_at(const leap_chain *chain, bool is_local,
                                           leap_vector position, const double *gradient,
                                           leap_vector momentum, double kick)
{
    const int64_t n_shared = leap_count_shared(chain->settings), first = is_local ? n_shared : 0;
    const leap_phase_point point = {is_local,
                                    first,
                                    is_local ? leap_count_local(chain->settings) : n_shared,
                                    leap_chain_vector(chain, position) + first,
                                    gradient + first,
                                    leap_chain_vector(chain, momentum) + first,
                                    leap_chain_force(chain),
                                    leap_chain_vector(chain, LEAP_VECTOR_SCALE) + first,
                                    kick};
    return point;
}

/* The chain's draw with its fresh momentum. That of the shared parameters holds only until they
 * move, and that of the local ones until the trajectory first reverses. */
LEAP_INLINE leap_phase_point leap_point_at_start(const leap_chain *chain, bool is_local)
{
    return leap_point_at(chain, is_local, LEAP_VECTOR_SAMPLE,
                         leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT),
                         is_local ? LEAP_VECTOR_FAR_MOMENTUM : LEAP_VECTOR_MOMENTUM, 0.0);
}

/* The end of the step that gave this result: for the shared parameters, after
 * leap_integrator_end_step. */
LEAP_INLINE leap_phase_point leap_point_at_end(const leap_chain *chain, bool is_local, double step,
                                               const double *result)
{
    return leap_point_at(chain, is_local, LEAP_VECTOR_POSITION, result + 1, LEAP_VECTOR_MOMENTUM,
                         is_local ? leap_integrator_kick(chain->state, step) : 0.0);
}

#endif
