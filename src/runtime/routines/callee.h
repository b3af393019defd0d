/* Evaluates a callee, which is a Stan function that is compiled on its own, with its Jacobian. A
 * solver calls its ODE's rates or its integrand through this. Local. */
#ifndef LEAP_RUNTIME_ROUTINES_CALLEE_H
#define LEAP_RUNTIME_ROUTINES_CALLEE_H

#include "runtime/routines/routine.h"

/* A callee's values and their derivatives, at the arguments in frame. */
typedef struct {
    leap_workspace *w;
    const leap_invocation *call;
    int64_t n_values;
    double *frame; /* a copy of call->from */
    double *seeds, *adjoints;
} leap_sampling;

bool leap_sampling_start(leap_sampling *s, leap_workspace *w, const leap_invocation *call,
                         int64_t n_values);
/* slopes is [n_values][n_words], for the listed words of the frame. n_words may be 0. */
bool leap_sampling_take(const leap_sampling *s, double *values, int64_t n_words,
                        const int64_t *words, double *slopes);

#endif
