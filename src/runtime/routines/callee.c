#include "runtime/routines/callee.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/storage.h"

enum { MAX_DEPTH = 10000, UNWATCHED_DEPTH = 8, SPARE_STACK_BYTES = 1 << 18 };

/* Evaluations of a solver's function between two polls of the interrupter. */
enum { UNINTERRUPTED_EVALUATIONS = 512 };

/* Takes a height, not a pointer, since the tape may have moved. */
static void lower_tape(leap_workspace *w, ptrdiff_t height)
{
    if (w->tape)
        w->context.tape_top = w->tape + height;
}

bool leap_callee_start(leap_callee_jacobian *s, leap_workspace *w, const leap_invocation *call,
                       int64_t n_values)
{
    double *words = leap_routine_scratch(w, 2 * call->n_from + n_values);
    if (!words)
        return false;
    *s = (leap_callee_jacobian){
        w, call, n_values, words, words + 2 * call->n_from, words + call->n_from};
    memcpy(s->arguments, call->from, (size_t)call->n_from * sizeof(double));
    memset(s->adjoints, 0, (size_t)(call->n_from + n_values) * sizeof(double));
    return true;
}

/* Counts one evaluation. False if the solver must end. */
static bool may_go_on(const leap_callee_jacobian *s)
{
    leap_routines *r = s->w->routines;
    if (!r->budget)
        return true;
    if (++r->n_evaluations % UNINTERRUPTED_EVALUATIONS == 0 &&
        leap_interrupter_ask(r->budget->interrupter))
        s->w->status = LEAP_FAIL(&s->w->err, LEAP_STOPPED, "inside %s", s->call->name);
    if (++r->work > r->work_limit)
        return leap_routine_fail(
            s->w, s->call, LEAP_FAILURE_REJECT,
            "the solver needs over %v evaluations, far more than at the points "
            "before",
            r->work_limit);
    return s->w->status == LEAP_OK;
}

bool leap_callee_evaluate(const leap_callee_jacobian *s, double *values, int64_t n_words,
                          const int64_t *words, double *jacobian)
{
    if (!may_go_on(s))
        return false;
    leap_context *context = &s->w->context;
    ptrdiff_t height = context->tape_top - s->w->tape;
    s->call->forward(context, s->arguments, values);
    char *top = context->tape_top;
    for (int64_t i = 0; n_words > 0 && i < s->n_values && !leap_routine_has_failed(s->w); i++) {
        for (int64_t j = 0; j < n_words; j++)
            s->adjoints[words[j]] = 0;
        s->seeds[i] = 1;
        context->tape_top = top;
        s->call->reverse(context, s->seeds, s->adjoints);
        s->seeds[i] = 0;
        for (int64_t j = 0; j < n_words; j++)
            jacobian[i * n_words + j] = s->adjoints[words[j]];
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

bool leap_routine_function(leap_workspace *w, const leap_invocation *call)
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
bool leap_routine_return(leap_workspace *w, const leap_invocation *call)
{
    leap_routines *r = w->routines;
    if ((call->routine == LEAP_ROUTINE_send) == (call->sweep == LEAP_SWEEP_REVERSE)) {
        assert(r->return_buffer && call->n_to <= r->return_capacity);
        memcpy(call->to, r->return_buffer, (size_t)call->n_to * sizeof(double));
        return true;
    }
    if (call->n_from > r->return_capacity) {
        free(r->return_buffer);
        r->return_buffer = leap_aligned_zeros((size_t)call->n_from, 2 * sizeof(double));
        r->return_capacity = r->return_buffer ? 2 * call->n_from : 0;
    }
    if (!r->return_buffer) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    memcpy(r->return_buffer, call->from, (size_t)call->n_from * sizeof(double));
    return true;
}
