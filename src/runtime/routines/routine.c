/* Hands a call to its routine, lane by lane, and holds a solver to its budget. */
#include "runtime/routines/routine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/routines/ode.h"
#include "runtime/storage.h"

bool leap_routines_set_budget(leap_workspace *w, leap_solver_budget *budget, int chain)
{
    w->routines = calloc(1, sizeof *w->routines);
    if (w->routines)
        *w->routines = (leap_routines){.budget = budget, .chain = chain};
    return w->routines != NULL;
}

void leap_routines_destroy(leap_routines *routines)
{
    if (!routines)
        return;
    leap_ode_solvers_destroy(routines->idle_solvers);
    for (size_t i = 0; i < LEAP_COUNT(routines->latest); i++)
        free(routines->latest[i].words);
    free(routines->return_buffer);
    free(routines);
}

double *leap_routine_scratch(leap_workspace *w, int64_t count)
{
    return leap_storage_more_scratch(&w->context, count);
}

double *leap_routine_push(leap_workspace *w, int64_t count)
{
    leap_context *context = &w->context;
    ptrdiff_t n_bytes = count * (ptrdiff_t)sizeof(double);
    if (context->tape_end - context->tape_top <= n_bytes &&
        !leap_storage_more_tape(context, context->tape_top, (size_t)n_bytes))
        return NULL;
    context->tape_top += n_bytes;
    return (double *)context->tape_top - count;
}

double *leap_routine_pop(leap_workspace *w, int64_t count)
{
    w->context.tape_top -= count * (ptrdiff_t)sizeof(double);
    return (double *)w->context.tape_top;
}

bool leap_routine_has_failed(const leap_workspace *w)
{
    return w->context.has_failed || w->status != LEAP_OK;
}

bool leap_routine_fail(leap_workspace *w, const leap_invocation *call, leap_failure_kind kind,
                       const char *format, double value)
{
    leap_routines *r = w->routines;
    const bool is_first = !leap_routine_has_failed(w) && leap_workspace_call_fails_first(w);
    w->context.has_failed = true;
    if (!is_first)
        return false;
    snprintf(r->format, sizeof r->format, "%.64s: %s", call->name, format);
    r->site = (leap_site){kind, call->file, call->line, call->column, 1, .format = r->format};
    w->context.runtime->fail(&w->context, &r->site, LEAP_EVERY_CHAIN, 1,
                             (const double[]){1, value});
    return false;
}

int64_t leap_routine_list_wanted(const leap_invocation *call, int64_t first, int64_t end,
                                 int64_t *words)
{
    int64_t count = 0;
    for (int64_t i = first; call->wanted && i < end; i++)
        if (call->wanted[i] != 0)
            words[count++] = i;
    return count;
}

static bool run_solver(leap_workspace *w, const leap_invocation *call)
{
    bool (*solve)(leap_workspace *, const leap_invocation *) =
        call->routine == LEAP_ROUTINE_ode ? leap_routine_ode : leap_routine_integral;
    leap_routines *r = w->routines;
    leap_solver_budget *budget = r->budget;
    if (!budget || r->is_solving || call->sweep == LEAP_SWEEP_REVERSE)
        return solve(w, call);
    r->is_solving = true;
    r->work = 0.0;
    r->work_limit = budget->find_limit(budget->owner, r->chain);
    const bool is_solved = solve(w, call);
    r->is_solving = false;
    double most = 0.0;
#pragma omp atomic read
    most = budget->works[r->chain];
    if (r->work <= most)
        return is_solved;
#pragma omp critical(leap_solver_budget)
    {
        most = fmax(budget->works[r->chain], r->work);
#pragma omp atomic write
        budget->works[r->chain] = most;
        budget->has_solved = true;
    }
    return is_solved;
}

static bool run_lane(leap_workspace *w, const leap_invocation *call)
{
    switch (call->routine) {
    case LEAP_ROUTINE_function:
        return leap_routine_function(w, call);
    case LEAP_ROUTINE_send:
    case LEAP_ROUTINE_receive:
        return leap_routine_return(w, call);
    case LEAP_ROUTINE_ode:
    case LEAP_ROUTINE_integral:
        return run_solver(w, call);
    default:
        return leap_routine_dense(w, call);
    }
}

/* Not inlined, so that its locals stay out of the stack frame that recursion repeats. */
__attribute__((noinline)) static bool run_lanes(leap_workspace *w, const leap_invocation *call)
{
    leap_invocation one = *call;
    int n_lanes = call->n_lanes;
    one.n_lanes = 1;
    one.from = leap_routine_scratch(w, call->n_from + call->n_to);
    if (!one.from)
        return false;
    one.to = one.from + call->n_from;
    int64_t mark = w->context.scratch_used;
    for (int turn = 0; turn < n_lanes; turn++) {
        int lane = call->sweep == LEAP_SWEEP_REVERSE ? n_lanes - 1 - turn : turn;
        if (!(call->running >> lane & 1))
            continue;
        for (int64_t i = 0; i < call->n_from; i++)
            one.from[i] = call->from[i * n_lanes + lane];
        memset(one.to, 0, (size_t)call->n_to * sizeof(double));
        if (!run_lane(w, &one))
            return false;
        for (int64_t i = 0; i < call->n_to; i++)
            call->to[i * n_lanes + lane] = one.to[i];
        w->context.scratch_used = mark;
    }
    return true;
}

bool leap_routine_call(leap_context *context, const leap_invocation *call)
{
    leap_workspace *w = context->workspace;
    if (!w->routines)
        w->routines = calloc(1, sizeof *w->routines);
    if (!w->routines) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    if (call->own_serial > 0) {
        w->call_order =
            (leap_order){{call->first_serial, call->row ? *call->row : w->row, call->own_serial}};
        w->call_serial = call->own_serial;
    }
    int64_t mark = context->scratch_used;
    bool is_done = call->n_lanes == 1 ? run_lane(w, call) : run_lanes(w, call);
    context->scratch_used = mark;
    return is_done;
}
