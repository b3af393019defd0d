/* How generated C calls the runtime's routines, and through them its own functions.
 *
 * A routine turns one flat array of reals, its *argument buffer*, into another of results. The
 * buffer starts with its own length. Then comes each argument: its sizes, then its elements in
 * Stan's order, so that a matrix is stored by column. Ints are stored as reals. */
#ifndef LEAP_KERNELS_MODEL_ROUTINE_H
#define LEAP_KERNELS_MODEL_ROUTINE_H

#include "kernels/model/abi.h"

/* Each with its arguments, and then its results, which have no sizes before them. */
#define LEAP_EACH_ROUTINE(X)                                                                     \
    X(function)       /* the callee's; the callee's */                                           \
    X(send)           /* anything; nothing. The buffer waits for the next receive. */            \
    X(receive)        /* ignored; the buffer that was sent last */                               \
    X(ode)            /* t0, y0, the callee's others, times, a leap_ode_method, the relative and \
                         absolute tolerances, the most steps, the count of times; the states */  \
    X(integral)       /* a, b, the callee's others, the relative tolerance; the integral */      \
    X(product)        /* A, B; A B */                                                            \
    X(cholesky)       /* A; its lower factor, or NaN if it is not positive definite */           \
    X(solve_lower)    /* A, B; A \ B, from one triangle of A */                                  \
    X(solve_upper)    /* likewise */                                                             \
    X(solve)          /* A, B; A \ B */                                                          \
    X(determinant)    /* A; the logarithm of its determinant's magnitude, then its sign */       \
    X(eigen)          /* a symmetric A; its eigenvalues, rising, then its eigenvectors */        \
    X(qr)             /* A, not wide; the thin Q, then R, whose diagonal is not negative */      \
    X(svd)            /* A; the thin U, the singular values, falling, then the thin V */         \
    X(pseudo_inverse) /* A, not wide; its Moore-Penrose inverse */

#define LEAP_ROUTINE_ENUMERATOR(name) LEAP_ROUTINE_##name,
typedef enum { LEAP_EACH_ROUTINE(LEAP_ROUTINE_ENUMERATOR) LEAP_N_ROUTINES } leap_routine_kind;

typedef enum { LEAP_ODE_RK45, LEAP_ODE_CKRK, LEAP_ODE_ADAMS, LEAP_ODE_BDF } leap_ode_method;

typedef enum {
    LEAP_SWEEP_VALUE,   /* no reverse will follow */
    LEAP_SWEEP_FORWARD, /* leaves on the tape what its reverse needs */
    LEAP_SWEEP_REVERSE, /* takes that back, and turns the results' adjoints into the arguments' */
} leap_sweep;

/* One sweep of a Stan function that is compiled on its own, for one chain. The reverse adds to
 * `to`, may change `from`, and leaves the tape's contents as they are, so that it can be repeated.
 */
typedef void leap_callee_code(leap_context *context, const double *from, double *to);

struct leap_invocation {
    leap_routine_kind routine;
    leap_sweep sweep;
    const char *name; /* of what the user called, with its place */
    int file, line, column;
    int first_serial, own_serial; /* of its leap_order, in the density; otherwise 0 */
    const int64_t *row; /* of that order, where the engine cannot tell it; otherwise NULL */
    leap_callee_code *forward, *reverse; /* either may be NULL */
    /* The buffers are [element][n_lanes]. A routine with a callee has one lane. */
    int n_lanes;
    unsigned running; /* a bit for each lane to work on */
    double *from, *to;
    int64_t n_from, n_to;
    const double *wanted; /* if not NULL: not 0 for each word of `from` that has a derivative */
};

#endif
