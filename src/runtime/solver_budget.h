/* How long the solvers of a pass may go on: ODEs and integrals, whose work depends on the position
 * and at an extreme one can be a million times the usual. Work is counted in evaluations of the
 * program's function in one call of a solver, so it is the same in every run.
 *
 * Until draws are kept, a point is rejected if it needs far more than its chain's usual work. The
 * usual work rises while the chain keeps needing more, so no region is excluded for good. Local. */
#ifndef LEAP_RUNTIME_SOLVER_BUDGET_H
#define LEAP_RUNTIME_SOLVER_BUDGET_H

#include <math.h>
#include <stdbool.h>

/* The usual work of a chain that may be anywhere: about that of a small, smooth problem. */
#define LEAP_MIN_SOLVER_WORK 250.0

/* usual is 0 while nothing is known, and then there is no limit. */
static inline double leap_solver_budget_limit(double usual)
{
    return usual > 0.0 ? 16.0 * fmax(usual, LEAP_MIN_SOLVER_WORK) : INFINITY;
}

/* The fraction by which one pass may raise the usual work. A search has few passes, and long steps.
 */
#define LEAP_SEARCH_PACE 0.25
#define LEAP_SAMPLER_PACE (1.0 / 64.0)

/* The usual work after a pass that took this much. It falls faster than it rises, and so stays
 * low even if most points are extreme. */
static inline double leap_solver_budget_learn(double usual, double work, double pace)
{
    if (usual == 0.0 || work == 0.0)
        return usual + work;
    return fmin(fmax(work, (1.0 - 2.0 * pace) * usual),
                (1.0 + pace) * fmax(usual, LEAP_MIN_SOLVER_WORK));
}

/* Any thread may ask this from time to time whether to abandon the pass. */
typedef struct {
    bool (*wants_stop)(void *context); /* may be NULL */
    void *context;
} leap_interrupter;

static inline bool leap_interrupter_ask(const leap_interrupter *interrupter)
{
    return interrupter->wants_stop && interrupter->wants_stop(interrupter->context);
}

/* What the solvers of one evaluator share. */
typedef struct {
    const leap_interrupter *interrupter;
    double (*find_limit)(const void *owner, int chain);
    const void *owner;
    double *works;   /* [the evaluator's chains]: each is raised to the most that a call takes */
    bool has_solved; /* is set with them */
} leap_solver_budget;

#endif
