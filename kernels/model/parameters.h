/* Which of a program's unconstrained parameters a shard holds, and in what order.
 *
 * A parameter is *local* if one shard alone holds it, and otherwise *shared*. A shard's position
 * has the shared parameters first, in the program's order, and then its own part of each local
 * variable. In a shard's result the gradient by its local parameters is whole, while the log
 * density and the gradient by the shared ones are parts, which the shards add up. */
#ifndef LEAP_KERNELS_MODEL_PARAMETERS_H
#define LEAP_KERNELS_MODEL_PARAMETERS_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/portable.h"

enum { LEAP_MAX_LOCAL_VARIABLES = 16 };

/* In the program's order the variable is n_runs runs of `stride` values, from `first`. Of each run,
 * this shard holds `length` values from `start`. It keeps those runs side by side. */
typedef struct {
    int64_t first, n_runs, stride;
    int64_t start, length;
} leap_local_variable;

/* Only the variables' starts and lengths differ between shards. */
typedef struct {
    int64_t n_all, n_shared;
    int64_t n_variables;                                     /* 0 if every parameter is shared */
    leap_local_variable variables[LEAP_MAX_LOCAL_VARIABLES]; /* in the program's order */
} leap_parameter_layout;

LEAP_HD leap_parameter_layout leap_layout_of_shared(int64_t n_parameters)
{
    const leap_parameter_layout layout = {n_parameters, n_parameters, 0, {{0, 0, 0, 0, 0}}};
    return layout;
}

/* The same on every shard, even one that holds none of them. */
LEAP_HD bool leap_has_local_parameters(const leap_parameter_layout *layout)
{
    return layout->n_variables > 0;
}

/* The place in the program's order of element i of this shard's position. */
LEAP_HD int64_t leap_program_index(const leap_parameter_layout *layout, int64_t i)
{
    int64_t rest = i - layout->n_shared;
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable *v = &layout->variables[k];
        if (rest < 0 && i >= v->first)
            i += v->n_runs * v->stride;
        if (rest >= 0 && rest < v->n_runs * v->length)
            return v->first + rest / v->length * v->stride + v->start + rest % v->length;
        rest -= rest < 0 ? 0 : v->n_runs * v->length;
    }
    return i;
}

#endif
