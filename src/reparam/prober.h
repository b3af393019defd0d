/* Asks for the program's log density and gradient at points that no chain is at. All of this folder
 * learns about a program in that way, so the spelling of the program cannot matter. Local to rank
 * 0, inside leap_arena_run. */
#ifndef LEAP_REPARAM_PROBER_H
#define LEAP_REPARAM_PROBER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
    int64_t n; /* parameters */
    /* From positions[count][n] to results[count][n + 1], which are not finite where the program
     * fails. solver_work is as in runtime/solver_budget.h. Fails only if the run must stop. */
    leap_status (*evaluate)(const void *context, const double *positions, int count,
                            double solver_work, double *results, leap_error *err);
    const void *context;
} leap_oracle;

typedef struct {
    const leap_oracle *oracle;
    leap_arena *arena;
    int64_t n;
    double solver_work;
    int64_t n_gradients; /* so far */
    uint64_t n_randoms;
    double *points[2];  /* the caller fills them */
    double *results[2]; /* the log density, and then the gradient */
} leap_prober;

leap_prober leap_prober_begin(leap_arena *arena, const leap_oracle *oracle, double solver_work);

/* Evaluates the first point, or both. False if any result is not finite. */
bool leap_prober_run(leap_prober *prober, int count);

/* Sets both points to this one. */
void leap_prober_place(const leap_prober *prober, const double *position);

/* A number of size 1/2 to 1 and either sign. The sequence is the same in every run. */
double leap_prober_random(leap_prober *prober);

/* A zeroed array from the arena. */
static inline double *leap_prober_array(const leap_prober *prober, int64_t count)
{
    return LEAP_NEW(prober->arena, double, (size_t)count);
}

bool leap_are_finite(const double *values, int64_t count);

/* The difference of two gradients, or 0 if rounding could have made it. */
double leap_prober_change(double after, double before);

#endif
