/* Infers the sizes that the data do not give from the shapes of the arrays that they do. */
#include <inttypes.h>

#include "io/data/data_impl.h"

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    leap_error *err;
} context;

/* name, if the program declares an int scalar of that name; or else NULL. */
static const char *as_size(const context *c, const char *name)
{
    const leap_declaration *declared = name ? leap_data_declaration(c->options, name) : NULL;
    return declared && declared->is_int && declared->rank == 0 ? name : NULL;
}

/* How many of the sizes that are already known differ from the shape's. */
static int count_conflicts(const context *c, const leap_declaration *declared,
                           const leap_shape *shape)
{
    int count = 0;
    for (int axis = 0; axis < declared->rank; axis++) {
        int64_t size = declared->sizes[axis].value;
        if (declared->sizes[axis].name)
            leap_data_peek_int(c->data, declared->sizes[axis].name, &size);
        count += size >= 0 && size != shape->dims[axis];
    }
    return count;
}

/* False if the variable's shape tells nothing of its declared sizes. */
static bool find_shape(const context *c, const leap_declaration *declared, leap_shape *shape)
{
    const leap_variable *variable = leap_data_find(c->data, declared->name, NULL);
    if (!variable || variable->problem)
        return false;
    *shape = leap_variable_shape(variable);
    /* R writes one element as a scalar, and [] stands for an empty array of any rank. */
    const int64_t count = leap_shape_count(shape);
    while (count <= 1 && shape->rank < declared->rank && shape->rank < LEAP_MAX_RANK)
        shape->dims[shape->rank++] = count == 1 ? 1 : -1;
    if (shape->rank != declared->rank)
        return false;
    /* Infer from the reversed shape if that fits better, so that the later error can say that the
     * array is transposed. */
    const leap_shape reversed = leap_shape_reverse(shape);
    if (count > 0 && count_conflicts(c, declared, &reversed) < count_conflicts(c, declared, shape))
        *shape = reversed;
    return true;
}

static const char *find_missing_size(const context *c, const leap_declaration *declared, int axis)
{
    const char *size = as_size(c, declared->sizes[axis].name);
    return size && !leap_data_has(c->data, size) ? size : NULL;
}

static leap_status infer_from(const context *c, const leap_declaration *declared)
{
    leap_shape shape;
    leap_status status = LEAP_OK;
    if (!find_shape(c, declared, &shape))
        return LEAP_OK;
    for (int axis = 0; axis < declared->rank && status == LEAP_OK; axis++) {
        const char *size = find_missing_size(c, declared, axis);
        if (!size || shape.dims[axis] < 0)
            continue;
        status = leap_variables_add_scalar(&c->data->variables, size,
                                           leap_data_find(c->data, declared->name, NULL)->path,
                                           (double)shape.dims[axis], c->err);
        leap_data_note(c->options, "%s = %" PRId64 ", from the size of %s", size, shape.dims[axis],
                       declared->name);
    }
    return status;
}

/* A size that could not be inferred is checked before the array that should have given it. This
 * makes its error describe the array's fault, which is the cause. */
static leap_status pass_fault_on(const context *c, const leap_declaration *declared,
                                 const char *size)
{
    const leap_variable *variable = leap_data_find(c->data, declared->name, NULL);
    leap_error fault;
    const leap_status status =
        variable ? leap_data_check_usable(c->data, variable, &fault)
                 : leap_data_fail_missing(c->data, declared->name, declared->rank, &fault);
    if (variable && status == LEAP_OK) {
        if (variable->shape.rank == declared->rank)
            return LEAP_OK;
        const leap_shape shape = leap_variable_shape(variable);
        leap_error_set(&fault, "%s: %s %s, but in the program it has %d dimension%s",
                       variable->path, variable->name, leap_shape_describe(&shape).text,
                       declared->rank, declared->rank == 1 ? "" : "s");
    }
    leap_variable *stand_in = leap_variables_add(&c->data->variables, size, NULL);
    if (!stand_in)
        return LEAP_OUT_OF_MEMORY(c->err);
    if (variable)
        return leap_variable_reject(stand_in, c->err, "%s", fault.message);
    return leap_variable_reject(stand_in, c->err,
                                "variable %s is missing, and cannot be inferred: %s", size,
                                fault.message);
}

leap_status leap_data_infer_sizes(leap_data *data, const leap_data_options *options,
                                  leap_error *err)
{
    const context c = {data, options, err};
    const leap_declaration *first = options->declarations;
    const int count = data->variables.count > 0 ? options->n_declarations : 0;
    leap_status status = LEAP_OK;
    /* Vectors first, since they cannot be transposed. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count && status == LEAP_OK; i++)
            status = (first[i].rank > 1) == pass ? infer_from(&c, &first[i]) : LEAP_OK;
    }
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < first[i].rank && status == LEAP_OK; axis++) {
            const char *size = find_missing_size(&c, &first[i], axis);
            status = size ? pass_fault_on(&c, &first[i], size) : LEAP_OK;
        }
        const leap_variable *index = leap_data_find(data, first[i].name, NULL);
        const char *bound = as_size(&c, first[i].upper);
        if (status == LEAP_OK && bound && !leap_data_has(data, bound) && (!index || index->problem))
            status = pass_fault_on(&c, &first[i], bound);
    }
    return status;
}
