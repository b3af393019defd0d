/* Gives each dense routine its matrices and workspace, and tapes what its reverse needs. */
#include "runtime/routines/dense.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/routines/routine.h"

/* The words for each row and column that LAPACK's blocked algorithms need. */
enum { BLOCK_WORDS = 128 };
enum { MAX_REMEMBERED_WORDS = 1 << 18 };

/* Finds the one or two matrices of an argument buffer, and their places in its adjoint, if there is
 * one. */
static void find_arguments(leap_dense *d, double *arguments, double *adjoint)
{
    d->a = d->d_a = leap_matrix_over(arguments + 3, (int)arguments[1], (int)arguments[2]);
    int64_t next = 3 + (int64_t)d->a.rows * d->a.cols;
    if (next < (int64_t)arguments[0])
        d->b = d->d_b =
            leap_matrix_over(arguments + next + 2, (int)arguments[next], (int)arguments[next + 1]);
    d->d_a.words = adjoint ? adjoint + 3 : NULL;
    d->d_b.words = adjoint && d->b.words ? adjoint + next + 2 : NULL;
}

static bool is_finite(leap_matrix m)
{
    for (int64_t i = 0; i < (int64_t)m.rows * m.cols; i++)
        if (!isfinite(m.words[i]))
            return false;
    return true;
}

static const leap_dense_routine *const routines[LEAP_N_ROUTINES] = {
    [LEAP_ROUTINE_product] = &leap_dense_routine_product,
    [LEAP_ROUTINE_cholesky] = &leap_dense_routine_cholesky,
    [LEAP_ROUTINE_solve_lower] = &leap_dense_routine_solve_lower,
    [LEAP_ROUTINE_solve_upper] = &leap_dense_routine_solve_upper,
    [LEAP_ROUTINE_solve] = &leap_dense_routine_solve,
    [LEAP_ROUTINE_determinant] = &leap_dense_routine_determinant,
    [LEAP_ROUTINE_eigen] = &leap_dense_routine_eigen,
    [LEAP_ROUTINE_qr] = &leap_dense_routine_qr,
    [LEAP_ROUTINE_svd] = &leap_dense_routine_svd,
    [LEAP_ROUTINE_pseudo_inverse] = &leap_dense_routine_pseudo_inverse,
};

static bool run(leap_workspace *w, const leap_invocation *call, leap_dense *d)
{
    const leap_dense_routine *routine = routines[call->routine];
    bool is_empty = d->a.rows == 0 || d->a.cols == 0;
    if (is_empty || (routine->iterates && !is_finite(d->a))) {
        for (int64_t i = 0; i < call->n_to; i++)
            call->to[i] = is_empty ? 0 : NAN;
        return true;
    }
    int64_t n_words = routine->pool_size * (call->n_from + call->n_to) +
                      BLOCK_WORDS * ((int64_t)d->a.rows + d->a.cols);
    double *words = leap_routine_scratch(w, n_words);
    if (!words)
        return false;
    d->pool = (leap_matrix_pool){words, words + n_words};
    (call->sweep == LEAP_SWEEP_REVERSE ? routine->reverse : routine->forward)(d);
    return true;
}

/* Finds the results of a recent decomposition of the same argument. */
static bool recall(const leap_routines *r, const leap_invocation *call)
{
    for (int64_t i = 0; i < r->n_decomposed && i < LEAP_MAX_BATCH_WIDTH; i++) {
        const leap_decomposition *old = &r->latest[i];
        if (old->routine == call->routine && old->n_from == call->n_from &&
            old->n_to == call->n_to &&
            memcmp(old->words, call->from, (size_t)call->n_from * sizeof(double)) == 0) {
            memcpy(call->to, old->words + old->n_from, (size_t)old->n_to * sizeof(double));
            return true;
        }
    }
    return false;
}

/* Keeps the results for recall(), unless they are large or memory is short. */
static void remember(leap_routines *r, const leap_invocation *call)
{
    leap_decomposition *old = &r->latest[r->n_decomposed % LEAP_MAX_BATCH_WIDTH];
    const int64_t n_words = call->n_from + call->n_to;
    double *words = old->words;
    if (n_words > MAX_REMEMBERED_WORDS)
        return;
    if (n_words != old->n_from + old->n_to)
        words = reallocarray(words, (size_t)n_words, sizeof(double));
    if (!words)
        return;
    *old = (leap_decomposition){call->routine, call->n_from, call->n_to, words};
    memcpy(words, call->from, (size_t)call->n_from * sizeof(double));
    memcpy(words + call->n_from, call->to, (size_t)call->n_to * sizeof(double));
    r->n_decomposed++;
}

static bool run_forward(leap_workspace *w, const leap_invocation *call, leap_dense *d)
{
    const bool is_costly = routines[call->routine]->iterates;
    if (is_costly && recall(w->routines, call))
        return true;
    if (!run(w, call, d))
        return false;
    if (is_costly)
        remember(w->routines, call);
    return true;
}

bool leap_routine_dense(leap_workspace *w, const leap_invocation *call)
{
    leap_dense d = {.results = call->to};
    if (call->sweep == LEAP_SWEEP_REVERSE) {
        double *kept = leap_routine_pop(w, call->n_to + call->n_from);
        find_arguments(&d, kept, call->to);
        d.results = kept + call->n_to;
        d.d_results = call->from;
        return run(w, call, &d);
    }
    find_arguments(&d, call->from, NULL);
    if (!run_forward(w, call, &d))
        return false;
    if (call->sweep == LEAP_SWEEP_VALUE)
        return true;
    double *kept = leap_routine_push(w, call->n_from + call->n_to);
    if (!kept)
        return false;
    /* The tape holds the arguments and then the results. */
    memcpy(kept, call->from, (size_t)call->n_from * sizeof(double));
    memcpy(kept + call->n_from, call->to, (size_t)call->n_to * sizeof(double));
    return true;
}
