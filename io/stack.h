/* A variable whose values are those of others: one under a new name, or several side by side as the
 * columns of a matrix. It also gives labels their final numbers. Private to io/. */
#ifndef LEAP_IO_STACK_H
#define LEAP_IO_STACK_H

#include "io/variable.h"

/* parts[n_parts] have one shape, and rank 1 if is_matrix. The variable gets a part's problem. */
leap_status leap_stack_attach(leap_variable *variable, leap_variable *const *parts, int n_parts,
                              bool is_matrix, leap_error *err);
/* NULL past the last part, and for a variable that is not a stack. */
const leap_variable *leap_stack_part(const leap_variable *variable, int index);
/* Every part has labels. From now on the values are their numbers in labels, which holds them all
 * and must outlive the variable. */
leap_status leap_stack_renumber(leap_variable *variable, const leap_labels *labels,
                                leap_error *err);

#endif
