/* The analysis of axes is type inference by unification. Each dimension of a value, and the values
 * of each int, have an unknown axis, and each operation says which of those are the same. An
 * operation that is not known to commute with a permutation of an axis gives its order a meaning.
 */
#ifndef LEAP_COMPILER_AXES_AXES_IMPL_H
#define LEAP_COMPILER_AXES_AXES_IMPL_H

#include "compiler/axes/axes.h"
#include "compiler/tree/interpreter.h"
#include "compiler/tree/walk.h"
#include "lang/names.h"

/* A node of a union-find forest. Only a root's fields count. */
typedef struct leap_axis_node {
    struct leap_axis_node *parent;
    leap_axis_facts facts; /* its texts are filled in last */
    const char *reason;    /* what the program does at span, if the order has a meaning */
    leap_span span, extent_span;
    bool is_size;     /* some size or bound counts it */
    bool is_declared; /* a size counts this very node, not just one unified with it */
    int n_factors;    /* the axes of a container that was flattened into this one */
    struct leap_axis_node **factors;
    int number; /* from 1, once it is in the result */
} leap_axis_node;

/* The rows of a variable of the data block: its elements along its first dimension. */
typedef struct {
    leap_axis_node *axis;
    bool is_all_counted; /* every row adds to the density or to a sum */
} leap_axis_rows;

/* The axes of an expression: the abstract value of this interpreter. */
typedef struct leap_axis_value {
    int rank;
    leap_axis_node **dims;
    leap_axis_node *values; /* for ints, the axis that they select from; otherwise NULL */
    leap_axis_node *counts; /* NULL, or the axis whose size this int is */
    bool is_first;          /* this int is 1, the start of an axis */
    bool is_counter;        /* it is a loop's variable */
    leap_axis_rows *rows;   /* NULL, or the rows from which it is computed, element by element */
    int n_members;          /* of tuples, whose own dims follow those here */
    struct leap_axis_value *members;
} leap_axis_value;

typedef struct leap_axis_region leap_axis_region;

/* The state of a variable in scope. */
typedef struct {
    leap_axis_value value;
    const leap_axis_region *declared_in;
    /* A local int may hold a label of one axis and later of another, so its value is that of the
     * last assignment wherever no other can reach. */
    bool is_reassignable, is_merged;
    const leap_axis_region *assigned_in, *read_in_loop;
    int n_assigned;
    leap_axis_node **assigned;
} leap_axis_variable;

/* What a loop's body has done so far with a variable from outside it. An iteration's own elements
 * are those that the loop's counter indexes. */
typedef struct {
    const leap_axis_variable *variable;
    const leap_axis_region *set_in; /* NULL, or where this iteration gave it a value */
    bool reads_own, reads_others, writes_own, writes_others;
} leap_axis_access;

/* A loop's body, a branch or a function's body. */
struct leap_axis_region {
    leap_axis_region *outer;
    bool is_closed, is_loop;
    bool is_certain;      /* an `else`: the two sides are taken to set the same variables */
    leap_axis_node *over; /* the axis that a loop goes through, or NULL */
    const char *counter;  /* the name of the loop's variable, or NULL */
    int n_accesses;
    leap_axis_access *accesses;
    bool has_result; /* of a function's body, which has met a `return` */
    leap_axis_value result;
};

/* Two axes whose relation is decided only after the whole program has been seen. */
typedef struct {
    leap_axis_node *values, *other;
    leap_span span;
} leap_axis_pair;

typedef struct {
    leap_arena *arena;
    leap_interpreter in; /* a variable's state is a leap_axis_variable, and a call's its region */
    leap_axis_region *region;
    bool is_in_transformed_data;
    const leap_expr *accumulator; /* NULL, or the x on the right of the `x = x + y` at hand */
    int n_guards, n_operands, n_flattened;
    leap_axis_pair *guards;   /* values, and the size that they are compared with */
    leap_axis_pair *operands; /* values, and the ints that are computed from them */
    leap_axis_node **flattened;
} leap_axis_finder;

/* value.c */
leap_axis_node *leap_axis_new(leap_axis_finder *f);
/* A new axis whose order has a meaning. */
leap_axis_node *leap_axis_ordered(leap_axis_finder *f, leap_span span, const char *reason);
leap_axis_node *leap_axis_root(leap_axis_node *node);
/* Makes the two one axis. A node may be NULL, here and below. */
void leap_axis_unify(leap_axis_node *a, leap_axis_node *b);
/* Records that the axis's order has a meaning. The first reason stays. */
void leap_axis_order(leap_axis_node *node, leap_span span, const char *reason);
/* A value of that type, all of whose axes are new. With a reason, their order has a meaning. */
leap_axis_value leap_axis_value_of(leap_axis_finder *f, leap_type type, leap_span span,
                                   const char *reason);
/* Gives a meaning to the order of all its axes. */
void leap_axis_order_all(leap_axis_value value, leap_span span, const char *reason);
/* Unifies the axes of two values, for a value that may be either. */
leap_axis_value leap_axis_merge(leap_axis_value a, leap_axis_value b, leap_span span);
/* The value as one of that type, which may be real. */
leap_axis_value leap_axis_promote(leap_axis_value value, leap_type type, leap_span span);
/* The uses of ints: as numbers, as a condition, as a size, whose axis is returned, and as
 * subscripts. */
void leap_axis_use_number(leap_axis_value value, leap_span span);
void leap_axis_use_condition(leap_axis_value value, leap_span span);
leap_axis_node *leap_axis_use_size(leap_axis_finder *f, leap_axis_value value, leap_span span);
void leap_axis_use_subscript(leap_axis_value value, leap_axis_node *axis);
/* Notes that the value's elements along that axis, which may be NULL, are added up. */
void leap_axis_use_terms(leap_axis_value value, leap_axis_node *axis);

/* flow.c */
typedef enum { LEAP_AXIS_READ, LEAP_AXIS_SET, LEAP_AXIS_ACCUMULATE } leap_axis_action;
leap_axis_variable *leap_axis_bind(leap_axis_finder *f, const char *name, leap_axis_value value);
leap_axis_region *leap_axis_enter(leap_axis_finder *f);
void leap_axis_leave(leap_axis_finder *f);
/* Notes what is done with a variable or a part of one. Any other expression is ignored. */
void leap_axis_access_place(leap_axis_finder *f, const leap_expr *place, leap_axis_action action);
leap_axis_value leap_axis_load(leap_axis_finder *f, leap_axis_variable *variable);
void leap_axis_reassign(leap_axis_finder *f, leap_axis_variable *variable, leap_axis_value value);

/* expr.c */
leap_axis_value leap_axis_evaluate(leap_axis_finder *f, const leap_expr *expr);
/* The same, where the elements of a variable are not read. */
leap_axis_value leap_axis_locate(leap_axis_finder *f, const leap_expr *expr);
/* The axis that first:last goes through. Either end may be NULL, which stands for that of whole. */
leap_axis_node *leap_axis_range(leap_axis_finder *f, const leap_expr *first, const leap_expr *last,
                                leap_axis_node *whole, leap_span span);

/* builtin.c. name is a built-in function, perhaps the one behind an operator. */
leap_axis_value leap_axis_apply(leap_axis_finder *f, const leap_expr *call, const char *name,
                                const leap_axis_value *args);
/* An operation on the corresponding elements of the call's arguments. */
leap_axis_value leap_axis_broadcast(leap_axis_finder *f, const leap_expr *call,
                                    const leap_axis_value *args);

/* stmt.c */
void leap_axis_visit(void *finder, leap_stmt *stmt); /* see leap_interpreter */
/* False, with nothing done, for a function that cannot be followed. */
bool leap_axis_call(leap_axis_finder *f, const leap_function *function, const leap_axis_value *args,
                    leap_span span, leap_axis_value *result);

#endif
