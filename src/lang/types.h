/* Operations on types and operators. */
#ifndef LEAP_LANG_TYPES_H
#define LEAP_LANG_TYPES_H

#include "lang/ast.h"

/* The keyword of a kind, such as "row_vector". */
const char *leap_type_kind_name(leap_type_kind kind);

/* 1 for vectors, 2 for matrices and otherwise 0. */
int leap_type_kind_rank(leap_type_kind kind);

/* The type of the innermost elements: complex for a complex_matrix. */
leap_type_kind leap_type_kind_scalar(leap_type_kind kind);

/* The complex kind of the same shape as a real or complex one. */
leap_type_kind leap_type_kind_complex(leap_type_kind kind);

/* The indices that reach one scalar, or one tuple. */
int leap_type_rank(leap_type type);
/* True for this kind with no array around it. */
bool leap_type_is(leap_type type, leap_type_kind kind);
bool leap_type_equal(leap_type a, leap_type b);

/* True if it has only ints, at any depth. */
bool leap_type_is_discrete(leap_type type);

/* True if the type, or a member at any depth, has scalars of this kind. */
bool leap_type_holds(leap_type type, leap_type_kind scalar);

/* A tuple's leaves are its members at any depth that are not tuples, each inside all the arrays
 * around it. They count from 0, and any other type is its own one leaf. */
int leap_count_leaves(leap_type type);
leap_type leap_leaf_type(leap_type type, int leaf);

const char *leap_operator_symbol(leap_operator op);
const char *leap_block_name(leap_block_kind block);

#endif
