#include "io/variable/variable.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A double tells whole numbers apart below this. */
static const double INT_LIMIT = 0x1p53;

leap_variable *leap_variables_add(leap_variables *variables, const char *name, const char *path)
{
    if (variables->count == variables->capacity) {
        size_t capacity = 2 * variables->capacity + 16;
        leap_variable **items = reallocarray(variables->items, capacity, sizeof *items);
        variables->items = items ? items : variables->items;
        leap_variable **last =
            items ? reallocarray(variables->last_named, capacity, sizeof *last) : NULL;
        if (!last)
            return NULL;
        variables->last_named = last;
        variables->capacity = capacity;
    }
    leap_variable *namesake = leap_variables_find(variables, name);
    leap_variable *variable = malloc(sizeof *variable);
    const int64_t number = variable ? leap_labels_add(&variables->names, name) : 0;
    if (number == 0) {
        free(variable);
        return NULL;
    }
    variables->last_named[number - 1] = variable;
    *variable = (leap_variable){
        .name = variables->names.items[number - 1],
        .namesake = namesake,
        .path = path,
        .series = {.spool = &variables->spool, .block_size = LEAP_SERIES_BLOCK},
    };
    variables->items[variables->count++] = variable;
    return variable;
}

leap_status leap_variables_begin(leap_variables *variables, const leap_data_options *options,
                                 const char *name, const char *path, bool is_column,
                                 leap_variable **out, leap_error *err)
{
    leap_variable *variable = *out = leap_variables_add(variables, name, path);
    if (!variable)
        return LEAP_OUT_OF_MEMORY(err);
    variable->is_column = variable->is_hidden = is_column;
    if (leap_data_wants(options, name, is_column))
        return LEAP_OK;
    return leap_variable_reject(variable, err, "%s was not read", name);
}

leap_status leap_variables_add_scalar(leap_variables *variables, const char *name, const char *path,
                                      double value, leap_error *err)
{
    leap_variable *variable = leap_variables_add(variables, name, path);
    if (!variable)
        return LEAP_OUT_OF_MEMORY(err);
    const leap_status status = leap_series_append(&variable->series, value, err);
    return status == LEAP_OK ? leap_series_flush(&variable->series, err) : status;
}

leap_variable *leap_variables_find(const leap_variables *variables, const char *name)
{
    const int64_t number = leap_labels_find(&variables->names, name);
    return number > 0 ? variables->last_named[number - 1] : NULL;
}

void leap_variables_clear(leap_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        leap_variable *variable = variables->items[i];
        if (variable->ops)
            variable->ops->release(variable, true);
        leap_series_clear(&variable->series);
        leap_labels_clear(&variable->own_labels);
        leap_labels_clear(&variable->columns);
        free(variable->table);
        free(variable->problem);
        free(variable);
    }
    free(variables->items);
    free(variables->last_named);
    leap_labels_clear(&variables->names);
    leap_spool_clear(&variables->spool);
    *variables = (leap_variables){0};
}

leap_status leap_variable_reject(leap_variable *variable, leap_error *err, const char *format, ...)
{
    if (variable->problem)
        return LEAP_OK;
    leap_series_clear(&variable->series);
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&variable->problem, format, arguments);
    va_end(arguments);
    if (length >= 0)
        return LEAP_OK;
    variable->problem = NULL;
    return LEAP_OUT_OF_MEMORY(err);
}

leap_shape leap_variable_shape(const leap_variable *variable)
{
    return variable->is_transposed ? leap_shape_reverse(&variable->shape) : variable->shape;
}

bool leap_is_in_table(const leap_variable *variable)
{
    return variable->is_column || variable->table;
}

bool leap_share_a_table(const leap_variable *a, const leap_variable *b)
{
    return a->path == b->path &&
           (a->table && b->table ? strcmp(a->table, b->table) == 0 : a->is_column && b->is_column);
}

bool leap_variable_is_whole(const leap_variable *variable)
{
    return variable->ops ? variable->int_bytes > 0 : leap_variable_int_bytes(variable) < 8;
}

int leap_variable_int_bytes(const leap_variable *variable)
{
    const int bytes = variable->ops ? variable->int_bytes : variable->series.value_bytes;
    return bytes > 0 ? bytes : 8;
}

int leap_variable_real_bytes(const leap_variable *variable)
{
    const int bytes = leap_variable_int_bytes(variable);
    return bytes <= 2 ? bytes : variable->is_single ? 4 : 8;
}

void leap_variable_release(leap_variable *variable, bool is_holder)
{
    variable->n_holders -= is_holder;
    variable->is_done = variable->is_done || !is_holder || variable->is_hidden;
    if (variable->n_holders > 0 || !variable->is_done)
        return;
    if (variable->ops)
        variable->ops->release(variable, false);
    else if (leap_shape_count(&variable->shape) > 1) { /* a size may be asked for at any time */
        const int value_bytes = variable->series.value_bytes;
        leap_series_clear(&variable->series);
        variable->series.value_bytes = value_bytes;
        variable->is_released = true;
    }
}

leap_slab leap_slab_whole(const leap_shape *shape)
{
    return (leap_slab){.count = shape->rank > 0 ? shape->dims[0] : 1};
}

leap_shape leap_slab_shape(const leap_shape *shape, leap_slab slab)
{
    leap_shape result = *shape;
    result.dims[slab.axis] = slab.count;
    return result;
}

leap_status leap_variable_fail(const leap_variable *variable, leap_slab slab, int64_t position,
                               const char *text, const char *why, leap_error *err)
{
    const leap_shape box = leap_slab_shape(&variable->shape, slab);
    leap_shape index = {.rank = box.rank};
    leap_shape_locate(&box, position, index.dims);
    index.dims[slab.axis] += slab.first;
    if (variable->is_transposed)
        index = leap_shape_reverse(&index);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s%s is %s, %s", variable->path, variable->name,
                     leap_shape_subscript(index.rank, index.dims).text, text, why);
}

static leap_status fail_not_int(const leap_variable *variable, leap_slab slab, int64_t position,
                                double value, leap_error *err)
{
    /* Seventeen digits only where fewer would show another number, such as a whole one. */
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    const bool is_too_large = isfinite(value) && value == trunc(value);
    const char *why = is_too_large ? "too large for an int" : "but the program declares an int";
    return leap_variable_fail(variable, slab, position, text, why, err);
}

static leap_status read_series(const leap_variable *variable, leap_slab slab, double *values,
                               leap_error *err)
{
    const leap_shape *shape = &variable->shape;
    int64_t n_runs = 1, inner = 1;
    for (int axis = 0; axis < slab.axis; axis++)
        n_runs *= shape->dims[axis];
    for (int axis = slab.axis + 1; axis < shape->rank; axis++)
        inner *= shape->dims[axis];
    const int64_t length = slab.count * inner;
    leap_status status = LEAP_OK;
    for (int64_t run = 0; run < n_runs && status == LEAP_OK; run++) {
        const int64_t first = (run * shape->dims[slab.axis] + slab.first) * inner;
        status = leap_series_read(&variable->series, first, length, values + run * length, err);
    }
    return status;
}

static leap_status read_stored(leap_variable *variable, leap_slab slab, int64_t count, bool is_int,
                               void *values, leap_error *err)
{
    const bool as_integers = is_int && variable->ops && variable->int_bytes > 0;
    const leap_status status = variable->ops
                                   ? variable->ops->read(variable, slab, as_integers, values, err)
                                   : read_series(variable, slab, values, err);
    if (status != LEAP_OK || !is_int || as_integers)
        return status;
    for (double *at = values, *end = at + count; at < end; at++) {
        if (!(fabs(*at) < INT_LIMIT) || *at != (double)(int64_t)*at)
            return fail_not_int(variable, slab, at - (double *)values, *at, err);
        const int64_t whole = (int64_t)*at;
        memcpy(at, &whole, sizeof whole);
    }
    return LEAP_OK;
}

/* from has the shape box, and to gets its axes in reverse order. */
static void reverse_axes(const leap_shape *box, int64_t count, const int64_t *from, char *to)
{
    int64_t index[LEAP_MAX_RANK] = {0}, strides[LEAP_MAX_RANK] = {1}, position = 0;
    for (int axis = 1; axis < box->rank; axis++)
        strides[axis] = strides[axis - 1] * box->dims[axis - 1];
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + position * 8, &from[i], 8);
        for (int axis = box->rank - 1; axis >= 0; axis--) {
            position += strides[axis];
            if (++index[axis] < box->dims[axis])
                break;
            position -= strides[axis] * box->dims[axis];
            index[axis] = 0;
        }
    }
}

leap_status leap_variable_read(leap_variable *variable, leap_slab slab, bool is_int, void *values,
                               leap_error *err)
{
    if (variable->is_released)
        return LEAP_FAIL(err, LEAP_FAILED, "%s is read after its release", variable->name);
    const bool is_reordered = variable->is_transposed && variable->shape.rank > 1;
    if (is_reordered)
        slab.axis = variable->shape.rank - 1 - slab.axis;
    const leap_shape box = leap_slab_shape(&variable->shape, slab);
    const int64_t count = leap_shape_count(&box);
    if (count == 0)
        return LEAP_OK;
    if (!is_reordered)
        return read_stored(variable, slab, count, is_int, values, err);
    void *stored = calloc((size_t)count, 8);
    if (!stored)
        return LEAP_OUT_OF_MEMORY(err);
    const leap_status status = read_stored(variable, slab, count, is_int, stored, err);
    if (status == LEAP_OK)
        reverse_axes(&box, count, stored, values);
    free(stored);
    return status;
}
