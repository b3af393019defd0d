/* Stands for OpenBLAS in the bundle, which has no room for it. It is linked with leapshard's own
 * calls, so it takes those functions, and no others, from the reference LAPACK and BLAS. */
#include <cblas.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-*,bugprone-reserved-identifier,cert-dcl*): the archives fix these. They
 * replace all that would need Fortran's library. Only a bug of ours passes a wrong argument. */
void cblas_xerbla(blasint p, char *rout, char *form, ...)
{
    (void)p, (void)rout, (void)form;
    abort();
}

void xerbla_(void)
{
    abort();
}

void _gfortran_concat_string(size_t length, char *to, size_t n_left, const char *left,
                             size_t n_right, const char *right)
{
    memset(to, ' ', length);
    for (size_t i = 0; i < length && i < n_left + n_right; i++)
        to[i] = *(i < n_left ? left + i : right + (i - n_left));
}
/* NOLINTEND(readability-*,bugprone-reserved-identifier,cert-dcl*) */

void openblas_set_num_threads(int num_threads)
{
    (void)num_threads;
}

int openblas_get_parallel(void)
{
    return OPENBLAS_SEQUENTIAL;
}
