#include "io/data/points.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/formats/json.h"

static leap_status check_points(const leap_variable *points, int64_t n_parameters, leap_error *err)
{
    const leap_shape *shape = &points->shape;
    if (points->problem)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s", points->path, points->problem);
    if (shape->rank == 1 && shape->dims[0] == 0)
        return LEAP_OK;
    if (shape->rank != 2) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: expected a list of vectors, such as [[0.1, 2], [0, -1]]",
                         points->path);
    }
    if (shape->dims[1] != n_parameters) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s: the points have size %" PRId64
                         ", but the program's unconstrained parameters have size %" PRId64,
                         points->path, shape->dims[1], n_parameters);
    }
    return LEAP_OK;
}

leap_status leap_points_read(const char *path, int64_t n_parameters, double **values,
                             int64_t *n_points, leap_error *err)
{
    leap_variables variables = {0};
    *values = NULL;
    leap_text text;
    leap_status status = leap_text_open(&text, path, (leap_data_progress){0}, err);
    if (status == LEAP_OK)
        status = leap_json_read_whole(&text, "points", &variables, err);
    status = leap_text_close(&text, status, err);
    leap_variable *points = leap_variables_find(&variables, "points");
    if (status == LEAP_OK)
        status = check_points(points, n_parameters, err);
    if (status == LEAP_OK) {
        *n_points = points->shape.dims[0];
        *values = calloc((size_t)leap_shape_count(&points->shape) + 1, sizeof **values);
        status = *values ? leap_variable_read(points, leap_slab_whole(&points->shape), false,
                                              *values, err)
                         : LEAP_OUT_OF_MEMORY(err);
    }
    leap_variables_clear(&variables);
    return status;
}
