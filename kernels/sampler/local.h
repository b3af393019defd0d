/* The dynamics of a shard's local parameters (kernels/model/parameters.h), whose metric is
 * diagonal. The other headers move the shared ones, and take the decisions.
 *
 * A step makes two passes over them. The first comes before the all-reduce, and finds this shard's
 * part of every sum that the step could need. The pass of the density may yet be abandoned, so it
 * changes nothing that the chain relies on. The second moves them, once the decisions are known.
 * In between, their momentum lacks the half step that ends a leapfrog step.
 *
 * A copy of a whole vector gives its local part to other members of a team than these loops do, so
 * a move has a barrier on each side. */
#ifndef LEAP_KERNELS_SAMPLER_LOCAL_H
#define LEAP_KERNELS_SAMPLER_LOCAL_H

#include "kernels/sampler/point.h"

LEAP_HD double *leap_local_vector(const leap_chain *chain, leap_vector which)
{
    return leap_chain_vector(chain, which) + leap_count_shared(chain->settings);
}

LEAP_HD void leap_local_set_sum(const leap_chain *chain, int64_t index, double total)
{
    if (leap_team_member() == 0)
        leap_chain_sums(chain)[index] = total;
}

/* See leap_integrator_start. */
LEAP_HD void leap_local_draw_momentum(const leap_chain *chain, leap_random_purpose purpose,
                                      uint64_t trial)
{
    const leap_parameter_layout *layout = &chain->settings->layout;
    double *momentum = leap_local_vector(chain, LEAP_VECTOR_FAR_MOMENTUM);
    if (!leap_has_locals(chain->settings))
        return;
    leap_team_barrier();
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable v = layout->variables[k];
        for (int64_t run = 0; run < v.n_runs; run++, momentum += v.length)
            leap_integrator_fill_normal(chain, purpose, trial, v.first + run * v.stride + v.start,
                                        v.length, momentum);
    }
    leap_team_barrier();
}

/* The first half of a step: see leap_integrator_begin_step. */
typedef struct {
    double *position, *momentum;
    const double *scale;
    double kick, drift;
} leap_local_move;

LEAP_HD leap_local_move leap_local_plan_move(const leap_chain *chain, double step)
{
    const leap_local_move move = {
        leap_local_vector(chain, LEAP_VECTOR_POSITION),
        leap_local_vector(chain, LEAP_VECTOR_MOMENTUM), leap_local_vector(chain, LEAP_VECTOR_SCALE),
        leap_integrator_kick(chain->state, step), leap_integrator_drift(chain->state, step)};
    return move;
}

/* Within LEAP_TEAM_FOR, makes that move from a position, a force and a momentum. */
#define LEAP_LOCAL_MOVE(move, q, f, p)                                                 \
    do {                                                                               \
        const leap_some kicked = (p) + (move).kick * (f);                              \
        const leap_some moved = (q) + (move).drift * LEAP_AT_I((move).scale) * kicked; \
        LEAP_AT_I((move).momentum) = kicked;                                           \
        LEAP_AT_I((move).position) = moved;                                            \
    } while (0)

/* It goes backward, since the last values that the first pass read may still be in cache. */
LEAP_INLINE void leap_local_leave(const leap_chain *chain, const leap_phase_point from, double step)
{
    const leap_local_move move = leap_local_plan_move(chain, step);
    leap_team_barrier();
    LEAP_TEAM_FOR_BACKWARD(from.n, {
        LEAP_LOCAL_MOVE(move, LEAP_AT_I(from.position), LEAP_POINT_FORCE(from),
                        LEAP_POINT_MOMENTUM(from));
    });
    leap_team_barrier();
}

/* The first step from the chain's draw, with a fresh momentum. */
LEAP_TEAM_WIDE void leap_local_set_out(const leap_chain *chain, leap_random_purpose purpose,
                                       uint64_t trial, double step)
{
    leap_local_draw_momentum(chain, purpose, trial);
    if (leap_has_locals(chain->settings))
        leap_local_leave(chain, leap_point_at_start(chain, true), step);
}

/* Ends the step that gave this result, and begins one more in the same direction. */
LEAP_TEAM_WIDE void leap_local_go_on(const leap_chain *chain, double step, const double *result)
{
    if (leap_has_locals(chain->settings))
        leap_local_leave(chain, leap_point_at_end(chain, true, step, result), step);
}

/* The sum for the energy at the start of the trajectory. */
LEAP_HD void leap_local_sum_start(const leap_chain *chain)
{
    const leap_phase_point start = leap_point_at_start(chain, true);
    leap_local_set_sum(chain, LEAP_SUM_START,
                       leap_team_dot(start.momentum, start.momentum, start.n));
}

/* The sum for the energy at the end of the step. */
LEAP_TEAM_WIDE void leap_local_sum_end(const leap_chain *chain, double step, const double *result)
{
    const leap_phase_point end = leap_point_at_end(chain, true, step, result);
    leap_team_parts squares = {0};
    LEAP_TEAM_FOR(end.n, {
        const leap_some p = LEAP_POINT_MOMENTUM(end);
        LEAP_PART(squares) += p * p;
    });
    leap_local_set_sum(chain, LEAP_SUM_END, leap_team_total(&squares));
}

/* The sums of chees.h, at the end of the last step. */
LEAP_HD void leap_local_sum_distances(const leap_chain *chain, double step, const double *result)
{
    const leap_phase_point end = leap_point_at_end(chain, true, step, result);
    const double *centre = leap_local_vector(chain, LEAP_VECTOR_CENTRE);
    const double *sample = leap_local_vector(chain, LEAP_VECTOR_SAMPLE);
    leap_team_parts change = {0}, rate = {0};
    LEAP_TEAM_FOR(end.n, {
        const leap_some before = (LEAP_AT_I(sample) - LEAP_AT_I(centre)) / LEAP_AT_I(end.scale);
        const leap_some after =
            (LEAP_AT_I(end.position) - LEAP_AT_I(centre)) / LEAP_AT_I(end.scale);
        LEAP_PART(change) += after * after - before * before;
        LEAP_PART(rate) += after * LEAP_POINT_MOMENTUM(end);
    });
    leap_local_set_sum(chain, LEAP_SUM_CHANGE, leap_team_total(&change));
    leap_local_set_sum(chain, LEAP_SUM_RATE, leap_team_total(&rate));
}

#endif
