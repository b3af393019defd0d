#include "io/formats/memory.h"

#include <stdlib.h>
#include <string.h>

static leap_status read_slab(leap_variable *variable, leap_slab slab, bool as_integers,
                             void *values, leap_error *err)
{
    (void)err;
    const leap_held_array *array = variable->source;
    const leap_shape *shape = &variable->shape;
    const leap_shape outer = leap_shape_of(slab.axis, shape->dims);
    const int64_t n_runs = leap_shape_count(&outer),
                  size = shape->rank > 0 ? shape->dims[slab.axis] : 1;
    const int64_t inner = leap_shape_count(shape) / n_runs / size, length = slab.count * inner;
    for (int64_t run = 0; run < n_runs; run++) {
        const int64_t from = (run * size + slab.first) * inner, to = run * length;
        if (!array->is_int)
            memcpy((double *)values + to, (const double *)array->values + from,
                   (size_t)length * sizeof(double));
        for (int64_t i = 0; array->is_int && i < length; i++) {
            const int value = ((const int *)array->values)[from + i];
            if (as_integers)
                ((int64_t *)values)[to + i] = value;
            else
                ((double *)values)[to + i] = value;
        }
    }
    return LEAP_OK;
}

static void release(leap_variable *variable, bool is_final)
{
    if (is_final)
        free(variable->source);
}

leap_status leap_memory_add(const leap_held_array *array, leap_variables *variables,
                            leap_error *err)
{
    static const leap_source_ops ops = {read_slab, release};
    leap_variable *variable = leap_variables_add(variables, array->name, "the caller's memory");
    leap_held_array *copy = variable ? malloc(sizeof *copy) : NULL;
    if (!copy)
        return LEAP_OUT_OF_MEMORY(err);
    *copy = *array;
    variable->shape = leap_shape_of(array->rank, array->dims);
    variable->ops = &ops;
    variable->source = copy;
    variable->int_bytes = array->is_int ? sizeof(int) : 0;
    return LEAP_OK;
}
