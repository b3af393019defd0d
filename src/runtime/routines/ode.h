/* An initial value problem with its forward sensitivities, as one system, and its solvers. */
#ifndef LEAP_RUNTIME_ROUTINES_ODE_H
#define LEAP_RUNTIME_ROUTINES_ODE_H

#include "runtime/routines/callee.h"

/* The system's state is [1 + n_columns][n]: y, then its derivative in each wanted word. */
typedef struct {
    leap_callee_jacobian rates;
    leap_ode_method method;
    int64_t n, n_columns, length; /* length is that of the state */
    double relative_tolerance, absolute_tolerance;
    int64_t max_steps;     /* from one time to the next */
    double start, reached; /* reached is counted from the start */
    int64_t n_times;
    const double *times;
    double *state;  /* at the start */
    double *states; /* the solver fills these: [n_times][length] */

    /* The words of the arguments that the rates are differentiated in: those of y, then the
     * parameters. Each parameter has one of the first columns. */
    int64_t n_parameters, *words;
    double *slopes; /* [n][n + n_parameters] */
} leap_ode;

/* These return false once a failure is recorded. */
bool leap_ode_rates(const leap_ode *ode, double time, const double *state, double *rates);
/* The derivatives of the rates in y, by row. Needs the callee's reverse. */
bool leap_ode_jacobian(const leap_ode *ode, double time, const double *state, double *jacobian);

/* Fills ode->states. */
bool leap_ode_solve(leap_ode *ode);
/* Destroys a list of solvers, which may be empty. */
void leap_ode_solvers_destroy(leap_ode_solver *solvers);

#endif
