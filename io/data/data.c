/* Checks the variables against their declarations, and reads them. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"
#include "io/data/data_impl.h"
#include "io/text/text.h"

leap_variable *leap_data_find(const leap_data *data, const char *name, const leap_variable *other)
{
    leap_variable *first = NULL;
    for (leap_variable *v = leap_variables_find(&data->variables, name); v; v = v->namesake)
        first = v != other && !v->is_hidden ? v : first;
    return first;
}

bool leap_data_has(const leap_data *data, const char *name)
{
    return leap_data_find(data, name, NULL) != NULL;
}

const char *leap_data_name(const leap_data *data, size_t index)
{
    for (size_t i = 0; i < data->variables.count; i++) {
        const leap_variable *variable = data->variables.items[i];
        if (!variable->is_hidden && !variable->is_tuple && index-- == 0)
            return variable->name;
    }
    return NULL;
}

int64_t leap_data_count(const leap_data *data, const char *name)
{
    const leap_variable *variable = leap_data_find(data, name, NULL);
    return variable && !variable->problem ? leap_shape_count(&variable->shape) : 0;
}

/* Adds to a message about a missing variable. */
static void suggest(const leap_data *data, const char *name, int rank, leap_error *err)
{
    enum { MAX_LISTED = 8 };
    leap_spelling spelling = {.typed = name};
    leap_error columns = {""};
    int n_columns = 0;
    for (size_t i = 0; i < data->variables.count; i++) {
        const leap_variable *given = data->variables.items[i];
        if (given->is_column && rank == 0 && strcmp(given->name, name) == 0) {
            leap_error_set(
                err, "%s; a column of several rows cannot give a scalar, so pass --set %s=VALUE",
                err->message, name);
            return;
        }
        if (given->is_column && n_columns++ <= MAX_LISTED)
            leap_error_set(&columns, "%s%s%s", columns.message, n_columns > 1 ? ", " : "",
                           n_columns > MAX_LISTED ? "..." : leap_text_excerpt(given->name).text);
        /* Any two names of one letter differ by one edit, so suggest nothing for them. */
        if (given->path && (strlen(name) > 1 || leap_names_match(given->name, name)))
            leap_spelling_offer(&spelling, given->name);
    }
    if (n_columns > 0 && rank > 0)
        leap_error_set(err, "%s; the columns are %s, and --bind %s=COLUMN%s chooses among them",
                       err->message, columns.message, name, rank > 1 ? ",COLUMN..." : "");
    else if (spelling.nearest)
        leap_error_set(err, "%s; is it misspelt as \"%s\"?", err->message, spelling.nearest);
    else if (rank == 0)
        leap_error_set(err, "%s; --set %s=VALUE would give it", err->message, name);
}

leap_status leap_data_fail_missing(const leap_data *data, const char *name, int rank,
                                   leap_error *err)
{
    if (data->n_files == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "variable %s is missing: no data file was given",
                         name);
    leap_error_set(err, "variable %s is missing from %s", name, data->files[0].path);
    for (int i = 1; i < data->n_files; i++)
        leap_error_set(err, "%s, %s", err->message, data->files[i].path);
    suggest(data, name, rank, err);
    return LEAP_BAD_INPUT;
}

static bool has_dims(const leap_shape *given, const leap_shape *declared, bool is_reversed)
{
    bool is_equal = given->rank == declared->rank;
    for (int axis = 0; is_equal && axis < given->rank; axis++)
        is_equal = given->dims[is_reversed ? given->rank - 1 - axis : axis] == declared->dims[axis];
    return is_equal;
}

static leap_status check_shape(const leap_variable *variable, const leap_shape *declared,
                               leap_error *err)
{
    const leap_shape shape = leap_variable_shape(variable), *given = &shape;
    bool counts_agree = leap_shape_count(given) == leap_shape_count(declared);
    /* JSON cannot spell most empty shapes, and R cannot tell a scalar from an array of one. */
    if (has_dims(given, declared, false) || (counts_agree && leap_shape_count(given) <= 1))
        return LEAP_OK;
    leap_error_set(err, "%s: %s %s, but in the program it %s", variable->path, variable->name,
                   leap_shape_describe(given).text, leap_shape_describe(declared).text);
    if (has_dims(given, declared, true))
        leap_error_set(err, "%s; it looks transposed%s --transpose %s", err->message,
                       variable->is_turned ? ": leave out" : ", as R and Julia write HDF5: pass",
                       variable->name);
    else if (counts_agree)
        leap_error_set(err, "%s; the number of values is right, but not their nesting",
                       err->message);
    return LEAP_BAD_INPUT;
}

leap_status leap_data_check_usable(const leap_data *data, const leap_variable *variable,
                                   leap_error *err)
{
    const leap_variable *second = leap_data_find(data, variable->name, variable);
    if (second && second->path == variable->path) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s is given twice", variable->path,
                         variable->name);
    }
    if (second) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is given twice, in %s and in %s", variable->name,
                         variable->path, second->path);
    }
    if (variable->problem && !variable->path)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s", variable->problem);
    if (variable->problem)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s", variable->path, variable->problem);
    return LEAP_OK;
}

leap_status leap_data_check(const leap_data *data, const leap_data_request *request,
                            leap_error *err)
{
    if (request->rank > LEAP_MAX_RANK) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s has more than %d dimensions", request->name,
                         LEAP_MAX_RANK);
    }
    const leap_shape declared = leap_shape_of(request->rank, request->dims);
    const leap_variable *variable = leap_data_find(data, request->name, NULL);
    if (!variable)
        return leap_shape_count(&declared) > 0
                   ? leap_data_fail_missing(data, request->name, request->rank, err)
                   : LEAP_OK;
    const leap_status status = leap_data_check_usable(data, variable, err);
    return status == LEAP_OK ? check_shape(variable, &declared, err) : status;
}

leap_status leap_data_read(const leap_data *data, const leap_data_request *request, int axis,
                           int64_t first, int64_t count, void *values, leap_error *err)
{
    const leap_status status = leap_data_check(data, request, err);
    if (status != LEAP_OK)
        return status;
    const leap_shape declared = leap_shape_of(request->rank, request->dims);
    if (count == 0 || leap_shape_count(&declared) == 0)
        return LEAP_OK;
    assert(axis >= 0 && first >= 0 && count > 0);
    assert(declared.rank == 0 || (axis < declared.rank && first + count <= declared.dims[axis]));
    /* One element may be stored with another rank. */
    const leap_slab slab = leap_shape_count(&declared) == 1 ? (leap_slab){.count = 1}
                                                            : (leap_slab){axis, first, count};
    return leap_variable_read(leap_data_find(data, request->name, NULL), slab, request->is_int,
                              values, err);
}

void leap_data_release(leap_data *data, const char *name)
{
    leap_variable *variable = leap_data_find(data, name, NULL);
    if (variable)
        leap_variable_release(variable, false);
}

bool leap_data_peek_int(const leap_data *data, const char *name, int64_t *value)
{
    leap_error ignored;
    int64_t found = 0;
    const leap_data_request request = {.name = name, .is_int = true};
    if (leap_data_read(data, &request, 0, 0, 1, &found, &ignored) != LEAP_OK)
        return false;
    *value = found;
    return true;
}

int leap_data_rank(const leap_data *data, const char *name)
{
    const leap_variable *variable = leap_data_find(data, name, NULL);
    return variable && !variable->problem ? variable->shape.rank : -1;
}

int64_t leap_data_size(const leap_data *data, const char *name, int axis)
{
    assert(axis >= 0 && axis < leap_data_rank(data, name));
    return leap_variable_shape(leap_data_find(data, name, NULL)).dims[axis];
}

int leap_data_int_bytes(const leap_data *data, const char *name)
{
    const leap_variable *variable = leap_data_find(data, name, NULL);
    return variable ? leap_variable_int_bytes(variable) : 8;
}

int leap_data_real_bytes(const leap_data *data, const char *name)
{
    const leap_variable *variable = leap_data_find(data, name, NULL);
    return variable ? leap_variable_real_bytes(variable) : 8;
}

const char *const *leap_data_labels(const leap_data *data, const char *name, int64_t *count)
{
    const leap_variable *variable = leap_data_find(data, name, NULL);
    const leap_labels *labels = variable ? variable->labels : NULL;
    *count = labels ? labels->count : 0;
    return labels ? (const char *const *)labels->items : NULL;
}
