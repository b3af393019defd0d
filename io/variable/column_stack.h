/* A variable whose values are those of others: one under a new name, or several side by side as the
 * columns of a matrix. It also gives labels their final numbers, and elements their final order.
 * Private to io/. */
#ifndef LEAP_IO_VARIABLE_COLUMN_STACK_H
#define LEAP_IO_VARIABLE_COLUMN_STACK_H

#include "io/variable/variable.h"

/* parts[n_parts] have one shape, and rank 1 if is_matrix. The variable gets a part's problem. */
leap_status leap_stack_attach(leap_variable *variable, leap_variable *const *parts, int n_parts,
                              bool is_matrix, leap_error *err);
/* Hides *variable behind a new stack of the same name, which takes its place. */
leap_status leap_stack_wrap(leap_variables *variables, leap_variable **variable, leap_error *err);
/* NULL past the last part, and for a variable that is not a stack. */
leap_variable *leap_stack_part(const leap_variable *variable, int index);
/* The variable's shape and problem become those of its new parts. */
leap_status leap_stack_replace(leap_variable *variable, int index, leap_variable *other,
                               leap_error *err);
/* Leaves indices[count], from 0, along a dimension of the variable as it is read. */
leap_status leap_stack_pick(leap_variable *variable, int dimension, const int64_t *indices,
                            int64_t count, leap_error *err);
/* Every part has labels. From now on the values are their numbers in labels, counted from first,
 * which is 0 or 1. labels holds them all, and must outlive the variable. */
leap_status leap_stack_renumber(leap_variable *variable, const leap_labels *labels, int first,
                                leap_error *err);

#endif
