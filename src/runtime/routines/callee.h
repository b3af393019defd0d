/* Evaluates a callee, which is a Stan function that is compiled on its own, with its Jacobian. A
 * solver calls its ODE's rates or its integrand through this. Local. */
#ifndef LEAP_RUNTIME_ROUTINES_CALLEE_H
#define LEAP_RUNTIME_ROUTINES_CALLEE_H

#include "runtime/routines/routine.h"

/* A callee's values and their derivatives, at `arguments`. */
typedef struct {
    leap_workspace *w;
    const leap_invocation *call;
    int64_t n_values;
    double *arguments; /* a copy of call->from */
    double *seeds, *adjoints;
} leap_callee_jacobian;

bool leap_callee_start(leap_callee_jacobian *s, leap_workspace *w, const leap_invocation *call,
                       int64_t n_values);
/* jacobian is [n_values][n_words], for the listed words of the arguments. n_words may be 0. */
bool leap_callee_evaluate(const leap_callee_jacobian *s, double *values, int64_t n_words,
                          const int64_t *words, double *jacobian);

#endif
