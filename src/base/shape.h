/* The sizes of a row-major array, and how messages and tables write them. */
#ifndef LEAP_BASE_SHAPE_H
#define LEAP_BASE_SHAPE_H

#include <stdint.h>

enum { LEAP_MAX_RANK = 32 }; /* HDF5's limit */

/* A scalar has rank 0. */
typedef struct {
    int rank;
    int64_t dims[LEAP_MAX_RANK];
} leap_shape;

/* Returned by value, so that a call can stand in a list of printf's arguments. */
typedef struct {
    char text[LEAP_MAX_RANK * 24];
} leap_shape_text;

/* rank is at most LEAP_MAX_RANK. */
leap_shape leap_shape_of(int rank, const int64_t *dims);
leap_shape leap_shape_reverse(const leap_shape *shape);
/* The number of elements, or INT64_MAX if that is less. */
int64_t leap_shape_count(const leap_shape *shape);
int64_t leap_shape_count_of(int rank, const int64_t *dims);
/* The index[rank], from 0, of the element at a row-major position. */
void leap_shape_locate(const leap_shape *shape, int64_t position, int64_t *index);
/* The extents[rank] of the largest box of at most max_count elements that starts at index and is
 * also a run of row-major positions. Returns its number of elements. */
int64_t leap_shape_box(const leap_shape *shape, const int64_t *index, int64_t max_count,
                       int64_t *extents);

/* "is a scalar", "has size 3", "has size 3 x 2". */
leap_shape_text leap_shape_describe(const leap_shape *shape);
/* "[1,2]" for the index {0, 1}; nothing for rank 0. */
leap_shape_text leap_shape_subscript(int rank, const int64_t *index);
/* The subscript of the element at a row-major position. */
leap_shape_text leap_shape_element(const leap_shape *shape, int64_t position);

#endif
