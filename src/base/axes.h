/* The axes of a program, as the compiler finds them and the readers of data use them. An axis is a
 * set of things, such as groups, that variables range over, that indices select from and that sizes
 * count. Whatever uses one axis must number its things alike. */
#ifndef LEAP_BASE_AXES_H
#define LEAP_BASE_AXES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* NULL if numbering its elements in another order would only permute the results. Otherwise the
     * reason why the order matters, as in "line 7 of model.stan takes a slice of its axis". */
    const char *meaning;
    int64_t extent;          /* the least literal that is its size or ends a loop over it, or 0 */
    const char *extent_line; /* as in "line 7 of model.stan" */
    bool is_index;           /* its numbers select elements or categories, and so start at 1 */
    bool is_count;           /* they are counts, or are declared to start at 0 */
    bool is_quantity;        /* their differences matter, and not only their order */
    bool is_guarded;         /* they are compared with its size, so some may lie beyond that */
} leap_axis_facts;

/* In the place of a dimension: the variable's values are numbers on the axis, or it is the size. */
enum { LEAP_AXIS_VALUES = -1, LEAP_AXIS_SIZE = -2 };

typedef enum { LEAP_BY_DATA, LEAP_BY_PARAMETER, LEAP_BY_DERIVED } leap_use_role;

typedef struct {
    const char *variable; /* of a block's outermost scope; a tuple's member is named as in pair.1 */
    leap_use_role role;
    int dimension; /* from 0, or a LEAP_AXIS_ value */
    int axis;
    /* Values are used as labels, and not only bounded by the size. A size is that of a variable,
     * and not only the end of a loop. */
    bool is_firm;
    /* Along this dimension the data are observations, or terms of a sum, so an element counts even
     * if no index selects it. */
    bool is_all_counted;
} leap_axis_use;

typedef struct {
    leap_axis_facts *items;
    int count;
    leap_axis_use *uses; /* in the order of the declarations */
    int n_uses;
} leap_axes;

#endif
