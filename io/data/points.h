/* A JSON list of unconstrained vectors, such as [[0.1, 2], [0, -1]]. Local. */
#ifndef LEAP_IO_DATA_POINTS_H
#define LEAP_IO_DATA_POINTS_H

#include <stdint.h>

#include "base/status.h"

/* Gives (*values)[*n_points][n_parameters], which the caller frees and which is never NULL on
 * success. A vector of another length is bad input. */
leap_status leap_points_read(const char *path, int64_t n_parameters, double **values,
                             int64_t *n_points, leap_error *err);

#endif
