#include "linalg/blas.h"

#include <cblas.h>
#include <lapack.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/minmax.h"

/* OpenBLAS maps a buffer for each call that runs beside others, and keeps it. If a limit leaves no
 * room for one, it tries for ever. */
static struct {
    pthread_once_t once;
    int n_inside, n_buffers, max_buffers;
    pthread_mutex_t lock;
    pthread_cond_t has_left;
} openblas = {.once = PTHREAD_ONCE_INIT,
              .lock = PTHREAD_MUTEX_INITIALIZER,
              .has_left = PTHREAD_COND_INITIALIZER};

/* Not before the first call, since a program that links this library may use OpenBLAS too. */
static void configure(void)
{
    openblas_set_num_threads(1);
    /* Its serial build has no locks of its own. */
    openblas.max_buffers = openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : INT_MAX;
}

static bool has_room_for_buffer(void)
{
    void *room = mmap(NULL, LEAP_BLAS_BUFFER_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room != MAP_FAILED && munmap(room, LEAP_BLAS_BUFFER_BYTES) == 0;
}

/* Where there can be no more buffers, the calls take turns. */
static void enter(void)
{
    pthread_once(&openblas.once, configure);
    pthread_mutex_lock(&openblas.lock);
    if (openblas.n_inside == openblas.n_buffers && openblas.n_buffers < openblas.max_buffers) {
        if (openblas.n_buffers == 0 || has_room_for_buffer())
            openblas.n_buffers++;
        else
            openblas.max_buffers = openblas.n_buffers;
    }
    while (openblas.n_inside == openblas.n_buffers)
        pthread_cond_wait(&openblas.has_left, &openblas.lock);
    openblas.n_inside++;
    pthread_mutex_unlock(&openblas.lock);
}

static void leave(void)
{
    pthread_mutex_lock(&openblas.lock);
    openblas.n_inside--;
    pthread_cond_signal(&openblas.has_left);
    pthread_mutex_unlock(&openblas.lock);
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool leap_blas_prepare(void)
{
    if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
        return true;
    pthread_mutex_lock(&openblas.lock);
    const bool has_buffer = openblas.n_buffers > 0;
    pthread_mutex_unlock(&openblas.lock);
    double one = 1.0;
    return (has_buffer || has_room_for_buffer()) &&
           leap_blas_cholesky((leap_matrix){.words = &one, .rows = 1, .cols = 1, .stride = 1});
}

static int *new_ints(leap_matrix_pool *pool, int count)
{
    return (int *)leap_matrix_new(pool, count, 1).words;
}

static int count_free(const leap_matrix_pool *pool)
{
    return (int)leap_min(pool->end - pool->next, INT_MAX);
}

static CBLAS_TRANSPOSE form(leap_matrix m)
{
    return m.is_transposed ? CblasTrans : CblasNoTrans;
}

void leap_blas_multiply(leap_matrix to, double keep, double scale, leap_matrix x, leap_matrix y)
{
    enter();
    cblas_dgemm(CblasColMajor, form(x), form(y), to.rows, to.cols, leap_matrix_cols(x), scale,
                x.words, x.stride, y.words, y.stride, keep, to.words, to.stride);
    leave();
}

leap_matrix leap_blas_product(leap_matrix_pool *pool, leap_matrix x, leap_matrix y)
{
    leap_matrix product = leap_matrix_new(pool, leap_matrix_rows(x), leap_matrix_cols(y));
    leap_blas_multiply(product, 0, 1, x, y);
    return product;
}

static void divide(leap_matrix x, CBLAS_SIDE side, leap_matrix t, leap_triangle triangle)
{
    enter();
    cblas_dtrsm(CblasColMajor, side, triangle == LEAP_LOWER ? CblasLower : CblasUpper, form(t),
                CblasNonUnit, x.rows, x.cols, 1, t.words, t.stride, x.words, x.stride);
    leave();
}

void leap_blas_divide_left(leap_matrix x, leap_matrix t, leap_triangle triangle)
{
    divide(x, CblasLeft, t, triangle);
}

void leap_blas_divide_right(leap_matrix x, leap_matrix t, leap_triangle triangle)
{
    divide(x, CblasRight, t, triangle);
}

bool leap_blas_cholesky(leap_matrix m)
{
    int info = 0;
    enter();
    LAPACK_dpotrf("L", &m.rows, m.words, &m.stride, &info);
    leave();
    leap_matrix_keep(m, LEAP_LOWER);
    return info == 0;
}

bool leap_blas_regress(leap_matrix x, leap_matrix y, leap_matrix weights, leap_matrix gram)
{
    leap_blas_multiply(gram, 0, 1, leap_matrix_transpose(x), x);
    leap_blas_multiply(weights, 0, 1, leap_matrix_transpose(x), y);
    if (!leap_blas_cholesky(gram))
        return false;
    leap_blas_divide_left(weights, gram, LEAP_LOWER);
    leap_blas_divide_left(weights, leap_matrix_transpose(gram), LEAP_LOWER);
    leap_blas_multiply(y, 1, -1, x, weights);
    return true;
}

leap_blas_lu leap_blas_factor_lu(leap_matrix_pool *pool, leap_matrix a)
{
    const leap_matrix m = leap_matrix_clone(pool, a);
    int *pivots = new_ints(pool, m.rows), info = 0;
    enter();
    LAPACK_dgetrf(&m.rows, &m.rows, m.words, &m.stride, pivots, &info);
    leave();
    return (leap_blas_lu){m, pivots};
}

void leap_blas_solve_lu(leap_matrix x, leap_blas_lu lu)
{
    const leap_matrix m = lu.factors;
    int info = 0;
    enter();
    LAPACK_dgetrs(m.is_transposed ? "T" : "N", &m.rows, &x.cols, m.words, &m.stride, lu.pivots,
                  x.words, &x.stride, &info);
    leave();
}

void leap_blas_qr(leap_matrix_pool *pool, leap_matrix q, leap_matrix r)
{
    double *scales = leap_matrix_new(pool, q.cols, 1).words;
    int n_free = count_free(pool), info = 0;
    enter();
    LAPACK_dgeqrf(&q.rows, &q.cols, q.words, &q.stride, scales, pool->next, &n_free, &info);
    leap_matrix_copy(r, q);
    LAPACK_dorgqr(&q.rows, &q.cols, &q.cols, q.words, &q.stride, scales, pool->next, &n_free,
                  &info);
    leave();
    leap_matrix_keep(r, LEAP_UPPER);
}

/* The sign of a unit vector's first element that is clear of rounding error. LAPACK's own choice
 * can differ between the CPUs of one job. */
static double leading_sign(leap_matrix m, int j)
{
    int i = 0;
    while (i + 1 < m.rows && fabs(LEAP_AT(m, i, j)) < 1e-6)
        i++;
    return LEAP_AT(m, i, j) < 0 ? -1 : 1;
}

void leap_blas_eigen(leap_matrix_pool *pool, leap_matrix m, double *values)
{
    int n_ints = 5 * m.rows + 3, *ints = new_ints(pool, n_ints);
    int n_free = count_free(pool), info = 0;
    enter();
    LAPACK_dsyevd("V", "L", &m.rows, m.words, &m.stride, values, pool->next, &n_free, ints, &n_ints,
                  &info);
    leave();
    for (int j = 0; j < m.cols; j++)
        leap_matrix_scale_column(m, j, leading_sign(m, j));
    if (info != 0)
        leap_matrix_fill(leap_matrix_over(values, m.rows, 1), NAN);
}

void leap_blas_svd(leap_matrix_pool *pool, leap_matrix a, leap_matrix u, double *values,
                   leap_matrix v)
{
    int *ints = new_ints(pool, 8 * u.cols);
    const leap_matrix m = leap_matrix_clone(pool, a), vt = leap_matrix_new(pool, u.cols, m.cols);
    int n_free = count_free(pool), info = 0;
    enter();
    LAPACK_dgesdd("S", &m.rows, &m.cols, m.words, &m.stride, values, u.words, &u.stride, vt.words,
                  &vt.stride, pool->next, &n_free, ints, &info);
    leave();
    leap_matrix_copy(v, leap_matrix_transpose(vt));
    for (int j = 0; j < u.cols; j++) {
        const double sign = info == 0 ? leading_sign(v, j) : NAN;
        leap_matrix_scale_column(u, j, sign);
        leap_matrix_scale_column(v, j, sign);
        values[j] *= fabs(sign);
    }
}
