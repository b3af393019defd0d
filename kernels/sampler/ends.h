/* The two ends of a trajectory that doubles, and its span 0 (spans.h). The local parameters take
 * the first step of a doubling in the same pass. */
#ifndef LEAP_KERNELS_SAMPLER_ENDS_H
#define LEAP_KERNELS_SAMPLER_ENDS_H

#include "kernels/sampler/local.h"
#include "kernels/sampler/point.h"
#include "kernels/sampler/spans.h"

typedef enum {
    LEAP_ENDS_BEGIN,   /* the point is the whole trajectory */
    LEAP_ENDS_GO_ON,   /* it has completed a doubling, and the next goes the same way */
    LEAP_ENDS_REVERSE, /* the next goes on from the far end */
} leap_ends_change;

LEAP_INLINE void leap_ends_update_at(const leap_chain *chain, const leap_phase_point point,
                                     leap_ends_change change, double step)
{
    const leap_local_move move = leap_local_plan_move(chain, step);
    double *position = leap_chain_vector(chain, LEAP_VECTOR_POSITION);
    double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    double *force = leap_chain_force(chain);
    double *far_position = leap_chain_vector(chain, LEAP_VECTOR_FAR_POSITION) + point.first;
    double *far_force = leap_chain_vector(chain, LEAP_VECTOR_FAR_FORCE) + point.first;
    double *far_momentum = leap_chain_vector(chain, LEAP_VECTOR_FAR_MOMENTUM) + point.first;
    const bool has_spans = chain->state->trajectory_kind == LEAP_TRAJECTORY_NO_U_TURN;
    const leap_span_momenta whole = leap_span_at(chain, 0, point.first);
    const float *added = leap_span_at(chain, chain->state->trajectory.depth, point.first).sum;
    LEAP_TEAM_FOR(point.n, {
        leap_some q = LEAP_AT_I(point.position);
        leap_some f = LEAP_POINT_FORCE(point);
        leap_some p = LEAP_POINT_MOMENTUM(point);
        if (change == LEAP_ENDS_BEGIN) {
            LEAP_AT_I(far_position) = q;
            LEAP_AT_I(far_force) = f;
            LEAP_AT_I(far_momentum) = p;
        } else if (change == LEAP_ENDS_REVERSE) {
            LEAP_SWAP_AT_I(far_position, q);
            LEAP_SWAP_AT_I(far_force, f);
            LEAP_SWAP_AT_I(far_momentum, p);
        }
        if (has_spans) {
            const leap_some sum =
                change == LEAP_ENDS_BEGIN ? p : LEAP_FLOAT_AT_I(whole.sum) + LEAP_FLOAT_AT_I(added);
            LEAP_SET_FLOAT(whole.sum, sum);
            LEAP_SET_FLOAT(whole.last, p);
        }
        if (point.is_local) {
            LEAP_LOCAL_MOVE(move, q, f, p);
        } else if (change == LEAP_ENDS_REVERSE) {
            LEAP_AT_I(position) = q;
            LEAP_AT_I(force) = f;
            LEAP_AT_I(momentum) = p;
        }
    });
}

/* For a chain that has drawn its momentum, and whose first step is this. */
LEAP_TEAM_WIDE void leap_ends_begin(const leap_chain *chain, double step)
{
    leap_ends_update_at(chain, leap_point_at_start(chain, false), LEAP_ENDS_BEGIN, step);
    if (!leap_has_locals(chain->settings))
        return;
    leap_ends_update_at(chain, leap_point_at_start(chain, true), LEAP_ENDS_BEGIN, step);
    leap_team_barrier();
}

/* After last_step has completed a doubling with this result, when another follows. */
LEAP_TEAM_WIDE void leap_ends_double(const leap_chain *chain, double last_step, double step,
                                     const double *result)
{
    const leap_ends_change change = step == last_step ? LEAP_ENDS_GO_ON : LEAP_ENDS_REVERSE;
    leap_ends_update_at(chain, leap_point_at_end(chain, false, last_step, result), change, step);
    if (!leap_has_locals(chain->settings))
        return;
    leap_team_barrier();
    leap_ends_update_at(chain, leap_point_at_end(chain, true, last_step, result), change, step);
    leap_team_barrier();
}

#endif
