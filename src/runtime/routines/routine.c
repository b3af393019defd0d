/* Hands a call to its routine, lane by lane, and runs the program's own functions. */
#include "runtime/routines/routine.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/routines/ode.h"

enum { MAX_DEPTH = 10000, UNWATCHED_DEPTH = 8, SPARE_STACK_BYTES = 1 << 18 };

/* Evaluations of a solver's function between two questions to the interrupter. */
enum { UNINTERRUPTED_TAKES = 512 };

bool leap_routines_follow(leap_workspace *w, leap_solver_budget *budget, int chain)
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
    free(routines->mail);
    free(routines);
}

double *leap_routine_scratch(leap_workspace *w, int64_t count)
{
    return w->context.host->more_scratch(&w->context, count);
}

double *leap_routine_push(leap_workspace *w, int64_t count)
{
    leap_context *context = &w->context;
    ptrdiff_t n_bytes = count * (ptrdiff_t)sizeof(double);
    if (context->tape_end - context->tape_top <= n_bytes &&
        !context->host->more_tape(context, context->tape_top, (size_t)n_bytes))
        return NULL;
    context->tape_top += n_bytes;
    return (double *)context->tape_top - count;
}

double *leap_routine_pop(leap_workspace *w, int64_t count)
{
    w->context.tape_top -= count * (ptrdiff_t)sizeof(double);
    return (double *)w->context.tape_top;
}

/* The tape may have moved since it was this high. */
static void lower_tape(leap_workspace *w, ptrdiff_t height)
{
    if (w->tape)
        w->context.tape_top = w->tape + height;
}

bool leap_routine_has_failed(const leap_workspace *w)
{
    return w->context.has_failed || w->status != LEAP_OK;
}

bool leap_routine_fail(leap_workspace *w, const leap_invocation *call, leap_failure_kind kind,
                       const char *format, double value)
{
    leap_routines *r = w->routines;
    const bool is_first = !leap_routine_has_failed(w) && leap_workspace_call_leads(w);
    w->context.has_failed = true;
    if (!is_first)
        return false;
    snprintf(r->format, sizeof r->format, "%.64s: %s", call->name, format);
    r->site = (leap_site){kind, call->file, call->line, call->column, 1, .format = r->format};
    w->context.host->fail(&w->context, &r->site, LEAP_EVERY_CHAIN, 1, (const double[]){1, value});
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

bool leap_sampling_start(leap_sampling *s, leap_workspace *w, const leap_invocation *call,
                         int64_t n_values)
{
    double *words = leap_routine_scratch(w, 2 * call->n_from + n_values);
    if (!words)
        return false;
    *s = (leap_sampling){w, call, n_values, words, words + 2 * call->n_from, words + call->n_from};
    memcpy(s->frame, call->from, (size_t)call->n_from * sizeof(double));
    memset(s->adjoints, 0, (size_t)(call->n_from + n_values) * sizeof(double));
    return true;
}

/* Counts one evaluation. False if the solver must end. */
static bool may_go_on(const leap_sampling *s)
{
    leap_routines *r = s->w->routines;
    if (!r->budget)
        return true;
    if (++r->n_takes % UNINTERRUPTED_TAKES == 0 && leap_interrupter_ask(r->budget->interrupter))
        s->w->status = LEAP_FAIL(&s->w->err, LEAP_STOPPED, "inside %s", s->call->name);
    if (++r->work > r->work_limit)
        return leap_routine_fail(
            s->w, s->call, LEAP_FAILURE_REJECT,
            "the solver needs over %v evaluations, far more than at the points "
            "before",
            r->work_limit);
    return s->w->status == LEAP_OK;
}

bool leap_sampling_take(const leap_sampling *s, double *values, int64_t n_words,
                        const int64_t *words, double *slopes)
{
    if (!may_go_on(s))
        return false;
    leap_context *context = &s->w->context;
    ptrdiff_t height = context->tape_top - s->w->tape;
    s->call->forward(context, s->frame, values);
    char *top = context->tape_top;
    for (int64_t i = 0; n_words > 0 && i < s->n_values && !leap_routine_has_failed(s->w); i++) {
        for (int64_t j = 0; j < n_words; j++)
            s->adjoints[words[j]] = 0;
        s->seeds[i] = 1;
        context->tape_top = top;
        s->call->reverse(context, s->seeds, s->adjoints);
        s->seeds[i] = 0;
        for (int64_t j = 0; j < n_words; j++)
            slopes[i * n_words + j] = s->adjoints[words[j]];
    }
    lower_tape(s->w, height);
    return !leap_routine_has_failed(s->w);
}

static bool is_stack_low(void)
{
    static _Thread_local void *bottom;
    pthread_attr_t attributes;
    if (!bottom && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        size_t size = 0;
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)bottom < SPARE_STACK_BYTES;
}

static bool call_function(leap_workspace *w, const leap_invocation *call)
{
    int depth = w->routines->depth;
    if (depth >= MAX_DEPTH)
        return leap_routine_fail(w, call, LEAP_FAILURE_FATAL,
                                 "recursion can be at most %v calls deep", MAX_DEPTH);
    if (depth >= UNWATCHED_DEPTH && is_stack_low())
        return leap_routine_fail(w, call, LEAP_FAILURE_FATAL,
                                 "the thread's stack is full after %v recursive calls; raise "
                                 "`ulimit -s` and OMP_STACKSIZE",
                                 depth);
    ptrdiff_t height = w->context.tape_top - w->tape;
    w->routines->depth++;
    (call->sweep == LEAP_SWEEP_REVERSE ? call->reverse : call->forward)(&w->context, call->from,
                                                                        call->to);
    w->routines->depth--;
    if (call->sweep == LEAP_SWEEP_VALUE)
        lower_tape(w, height);
    return !leap_routine_has_failed(w);
}

/* Sending and receiving are each other's reverse. */
static bool pass_mail(leap_workspace *w, const leap_invocation *call)
{
    leap_routines *r = w->routines;
    if ((call->routine == LEAP_ROUTINE_send) == (call->sweep == LEAP_SWEEP_REVERSE)) {
        assert(r->mail && call->n_to <= r->mail_capacity);
        memcpy(call->to, r->mail, (size_t)call->n_to * sizeof(double));
        return true;
    }
    if (call->n_from > r->mail_capacity) {
        free(r->mail);
        r->mail = leap_aligned_zeros((size_t)call->n_from, 2 * sizeof(double));
        r->mail_capacity = r->mail ? 2 * call->n_from : 0;
    }
    if (!r->mail) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    memcpy(r->mail, call->from, (size_t)call->n_from * sizeof(double));
    return true;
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
        return call_function(w, call);
    case LEAP_ROUTINE_send:
    case LEAP_ROUTINE_receive:
        return pass_mail(w, call);
    case LEAP_ROUTINE_ode:
    case LEAP_ROUTINE_integral:
        return run_solver(w, call);
    default:
        return leap_routine_dense(w, call);
    }
}

/* Kept out of the stack frame that recursion repeats. */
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
    leap_workspace *w = (leap_workspace *)context;
    if (!w->routines)
        w->routines = calloc(1, sizeof *w->routines);
    if (!w->routines) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    if (call->own_serial > 0) {
        w->call_order = (leap_order){{call->first_serial, w->row, call->own_serial}};
        w->call_serial = call->own_serial;
    }
    int64_t mark = context->scratch_used;
    bool is_done = call->n_lanes == 1 ? run_lane(w, call) : run_lanes(w, call);
    context->scratch_used = mark;
    return is_done;
}
