/* Opens OpenBLAS, and gives each dense routine its matrices. */
#include "runtime/routines/dense.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/routines/routine.h"

/* Spare words for each row and column, which LAPACK's blocks need. */
enum { SPARE_PER_LINE = 128 };
enum { MAX_REMEMBERED_WORDS = 1 << 18 };

static struct {
    pthread_once_t once;
    leap_blas blas;
    bool is_open;
    leap_error err;
    /* OpenBLAS's serial build has no locks of its own. */
    bool needs_lock;
    pthread_mutex_t lock;
} library = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static void open_library(void)
{
#define ENTRY(name) LEAP_LIBRARY_ENTRY(leap_blas, name)
    static const leap_library_entry entries[] = {
        LEAP_BLAS_FUNCTIONS(ENTRY) ENTRY(openblas_set_num_threads) ENTRY(openblas_get_parallel)};
#undef ENTRY
    library.is_open = leap_routine_open("libopenblas.so.0", "libopenblas0-pthread", entries,
                                        LEAP_COUNT(entries), &library.blas, &library.err);
    if (!library.is_open)
        return;
    library.blas.openblas_set_num_threads(1);
    library.needs_lock = library.blas.openblas_get_parallel() == 0;
}

const leap_blas *leap_blas_open(const char *user, leap_error *err)
{
    pthread_once(&library.once, open_library);
    if (library.is_open)
        return &library.blas;
    leap_error_set(err, "%s needs %s", user, library.err.message);
    return NULL;
}

leap_matrix leap_matrix_over(double *words, int rows, int cols)
{
    return (leap_matrix){words, rows, cols, rows > 0 ? rows : 1, false};
}

leap_matrix leap_matrix_block(leap_matrix m, int row, int col, int rows, int cols)
{
    return (leap_matrix){&LEAP_AT(m, row, col), rows, cols, m.stride, false};
}

leap_matrix leap_matrix_transpose(leap_matrix m)
{
    m.is_transposed = !m.is_transposed;
    return m;
}

static int count_rows(leap_matrix m)
{
    return m.is_transposed ? m.cols : m.rows;
}

static int count_cols(leap_matrix m)
{
    return m.is_transposed ? m.rows : m.cols;
}

void leap_matrix_fill(leap_matrix m, double value)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < m.rows; i++)
            LEAP_AT(m, i, j) = value;
}

void leap_matrix_copy(leap_matrix to, leap_matrix from)
{
    for (int j = 0; j < to.cols; j++)
        for (int i = 0; i < to.rows; i++)
            LEAP_AT(to, i, j) = from.is_transposed ? LEAP_AT(from, j, i) : LEAP_AT(from, i, j);
}

void leap_matrix_keep(leap_matrix m, CBLAS_UPLO triangle)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < m.rows; i++)
            if (triangle == CblasLower ? i < j : i > j)
                LEAP_AT(m, i, j) = 0;
}

void leap_matrix_mirror(leap_matrix m)
{
    for (int j = 0; j < m.cols; j++)
        for (int i = 0; i < j; i++)
            LEAP_AT(m, i, j) = LEAP_AT(m, j, i);
}

leap_matrix leap_dense_new(leap_dense *d, int rows, int cols)
{
    leap_matrix m = leap_matrix_over(d->spare, rows, cols);
    d->spare += (int64_t)rows * cols;
    assert(d->spare <= d->spare_end);
    return m;
}

leap_matrix leap_dense_clone(leap_dense *d, leap_matrix m)
{
    leap_matrix clone = leap_dense_new(d, count_rows(m), count_cols(m));
    leap_matrix_copy(clone, m);
    return clone;
}

leap_matrix leap_dense_product(leap_dense *d, leap_matrix x, leap_matrix y)
{
    leap_matrix product = leap_dense_new(d, count_rows(x), count_cols(y));
    leap_dense_multiply(d, product, 0, 1, x, y);
    return product;
}

int *leap_dense_ints(leap_dense *d, int count)
{
    return (int *)leap_dense_new(d, count, 1).words;
}

int leap_dense_room(const leap_dense *d)
{
    return d->spare_end - d->spare < INT_MAX ? (int)(d->spare_end - d->spare) : INT_MAX;
}

static CBLAS_TRANSPOSE form(leap_matrix m)
{
    return m.is_transposed ? CblasTrans : CblasNoTrans;
}

void leap_dense_multiply(const leap_dense *d, leap_matrix to, double keep, double scale,
                         leap_matrix x, leap_matrix y)
{
    d->blas->cblas_dgemm(CblasColMajor, form(x), form(y), to.rows, to.cols, count_cols(x), scale,
                         x.words, x.stride, y.words, y.stride, keep, to.words, to.stride);
}

void leap_dense_divide(const leap_dense *d, leap_matrix x, CBLAS_SIDE side, leap_matrix t,
                       CBLAS_UPLO triangle)
{
    d->blas->cblas_dtrsm(CblasColMajor, side, triangle, form(t), CblasNonUnit, x.rows, x.cols, 1,
                         t.words, t.stride, x.words, x.stride);
}

/* Finds the one or two matrices of a frame, and their places in its adjoint, if there is one. */
static void find_arguments(leap_dense *d, double *frame, double *adjoint)
{
    d->a = d->d_a = leap_matrix_over(frame + 3, (int)frame[1], (int)frame[2]);
    int64_t next = 3 + (int64_t)d->a.rows * d->a.cols;
    if (next < (int64_t)frame[0])
        d->b = d->d_b = leap_matrix_over(frame + next + 2, (int)frame[next], (int)frame[next + 1]);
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
    if (!leap_blas_open(call->name, &w->err)) {
        w->status = LEAP_FAILED;
        return false;
    }
    int64_t n_spare = routine->spare * (call->n_from + call->n_to) +
                      SPARE_PER_LINE * ((int64_t)d->a.rows + d->a.cols);
    d->spare = leap_routine_scratch(w, n_spare);
    if (!d->spare)
        return false;
    d->spare_end = d->spare + n_spare;
    if (library.needs_lock)
        pthread_mutex_lock(&library.lock);
    (call->sweep == LEAP_SWEEP_REVERSE ? routine->reverse : routine->forward)(d);
    if (library.needs_lock)
        pthread_mutex_unlock(&library.lock);
    return true;
}

/* The tape holds the arguments and then the results. */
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

/* Only if there is room. */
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
    leap_dense d = {.blas = &library.blas, .results = call->to};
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
    memcpy(kept, call->from, (size_t)call->n_from * sizeof(double));
    memcpy(kept + call->n_from, call->to, (size_t)call->n_to * sizeof(double));
    return true;
}
