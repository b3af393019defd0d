/* The triangular factor of a QR decomposition, built from a few rows at a time. Local. */
#ifndef LEAP_LINALG_STREAMING_QR_H
#define LEAP_LINALG_STREAMING_QR_H

#include <stdint.h>

/* Makes triangle[n][n] the factor of itself with rows[n_rows][n] below it, so that its Gram matrix
 * gains theirs. It may be singular. The rows and work[n] are overwritten. */
void leap_streaming_qr_add(double *triangle, int64_t n, double *rows, int64_t n_rows, double *work);

#endif
