#include "base/shape.h"

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

leap_shape leap_shape_of(int rank, const int64_t *dims)
{
    assert(rank <= LEAP_MAX_RANK);
    leap_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = dims[axis];
    return shape;
}

leap_shape leap_shape_reverse(const leap_shape *shape)
{
    leap_shape reversed = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        reversed.dims[axis] = shape->dims[shape->rank - 1 - axis];
    return reversed;
}

int64_t leap_shape_count(const leap_shape *shape)
{
    return leap_shape_count_of(shape->rank, shape->dims);
}

int64_t leap_shape_count_of(int rank, const int64_t *dims)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (__builtin_mul_overflow(count, dims[axis], &count))
            count = INT64_MAX;
    }
    return count;
}

void leap_shape_locate(const leap_shape *shape, int64_t position, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index[axis] = position % shape->dims[axis];
        position /= shape->dims[axis];
    }
}

int64_t leap_shape_box(const leap_shape *shape, const int64_t *index, int64_t max_count,
                       int64_t *extents)
{
    int64_t count = 1;
    bool is_whole = true; /* along the axes after this one */
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t left = shape->dims[axis] - index[axis];
        int64_t room = is_whole ? max_count / count : 1;
        extents[axis] = left < room ? left : room;
        is_whole = is_whole && extents[axis] == shape->dims[axis];
        count *= extents[axis];
    }
    return count;
}

leap_shape_text leap_shape_describe(const leap_shape *shape)
{
    leap_shape_text result = {"is a scalar"};
    char *end = result.text;
    for (int axis = 0; axis < shape->rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis == 0 ? "has size " : " x ", shape->dims[axis]);
    return result;
}

leap_shape_text leap_shape_subscript(int rank, const int64_t *index)
{
    leap_shape_text result = {""};
    char *end = result.text;
    for (int axis = 0; axis < rank; axis++) {
        end += sprintf(end, "%s%" PRId64 "%s", axis == 0 ? "[" : "", index[axis] + 1,
                       axis == rank - 1 ? "]" : ",");
    }
    return result;
}

leap_shape_text leap_shape_element(const leap_shape *shape, int64_t position)
{
    int64_t index[LEAP_MAX_RANK];
    leap_shape_locate(shape, position, index);
    return leap_shape_subscript(shape->rank, index);
}
