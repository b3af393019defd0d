/* The routines of kernels/model/routine.h. Local; they work in the caller's workspace. */
#ifndef LEAP_RUNTIME_ROUTINES_ROUTINE_H
#define LEAP_RUNTIME_ROUTINES_ROUTINE_H

#include "kernels/model/routine.h"
#include "runtime/solver_budget.h"
#include "runtime/workspace.h"

/* The service leap_runtime.call. */
bool leap_routine_call(leap_context *context, const leap_invocation *call);

/* What a workspace's routines keep between calls. */
typedef struct leap_routines leap_routines;
/* Holds a new workspace's solvers to that chain's budget. False if memory ran out. */
bool leap_routines_set_budget(leap_workspace *w, leap_solver_budget *budget, int chain);
void leap_routines_destroy(leap_routines *routines);

/* The rest is for the files of this folder. */

typedef struct leap_ode_solver leap_ode_solver;

/* A decomposition's argument, and then its results. */
typedef struct {
    leap_routine_kind routine;
    int64_t n_from, n_to;
    double *words;
} leap_decomposition;

struct leap_routines {
    int depth;
    double *return_buffer; /* carries results whose size only the callee knows */
    int64_t return_capacity;
    leap_ode_solver *idle_solvers;
    leap_solver_budget *budget; /* or NULL */
    int chain;
    bool is_solving;
    double work, work_limit; /* of the outermost solver's call */
    unsigned n_evaluations;  /* of any solver's function, since the workspace was made */
    /* This pass's latest decompositions, since a program often asks for each factor separately. */
    leap_decomposition latest[LEAP_MAX_BATCH_WIDTH];
    int64_t n_decomposed;
    /* The site of a routine's own failure. The code stops at that, so one is enough. */
    leap_site site;
    char format[256];
};

/* Each of these does one sweep for one lane, and returns false once it has recorded a failure. */
bool leap_routine_function(leap_workspace *w, const leap_invocation *call);
bool leap_routine_return(leap_workspace *w, const leap_invocation *call); /* send and receive */
bool leap_routine_dense(leap_workspace *w, const leap_invocation *call);
bool leap_routine_ode(leap_workspace *w, const leap_invocation *call);
bool leap_routine_integral(leap_workspace *w, const leap_invocation *call);

/* count words that last until the routine returns, or NULL. */
double *leap_routine_scratch(leap_workspace *w, int64_t count);
/* The next count words of the tape, or NULL. They move at the next push. */
double *leap_routine_push(leap_workspace *w, int64_t count);
double *leap_routine_pop(leap_workspace *w, int64_t count);

/* Fails the point, with a format that shows value once at most. Returns false. */
bool leap_routine_fail(leap_workspace *w, const leap_invocation *call, leap_failure_kind kind,
                       const char *format, double value);
bool leap_routine_has_failed(const leap_workspace *w);

/* Lists the words of call->from, from first up to end, that have a derivative, and counts them. */
int64_t leap_routine_list_wanted(const leap_invocation *call, int64_t first, int64_t end,
                                 int64_t *words);

#endif
