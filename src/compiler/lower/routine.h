/* Lowering of the code that is not inlined: calls of the routines of kernels/model/routine.h, and
 * the callees that those run. */
#ifndef LEAP_COMPILER_LOWER_ROUTINE_H
#define LEAP_COMPILER_LOWER_ROUTINE_H

#include "compiler/lower/lower_impl.h"

/* buffer.c */

/* A new argument buffer that holds these values. */
leap_node *leap_buffer_pack(leap_lowering *l, int n_values, const leap_value *const *values);

/* Reads an argument buffer's values in turn. */
typedef struct {
    leap_node *buffer;
    leap_node *given; /* the same buffer seen as data, for sizes, ints and data arguments */
    leap_node *next;
} leap_unpacker;

/* A view of the next value, which has like's type. Sizes that are constants in like stay so. */
const leap_value *leap_buffer_unpack(leap_lowering *l, leap_unpacker *from, const leap_value *like);
/* A view of a buffer's elements from `start` on, in Stan's order, under a type that is no tuple. */
const leap_value *leap_buffer_view(leap_lowering *l, leap_node *buffer, leap_node *start,
                                   leap_type type, leap_node *const *dims);
/* A value with nothing but a type, for leap_buffer_unpack. */
const leap_value *leap_value_like(leap_lowering *l, leap_type type);

/* Lowers the library's intrinsic routine("name", length, matrices...). */
const leap_value *leap_lower_routine(leap_lowering *l, const leap_call *call);

/* A channel passes a value whose sizes are not known beforehand out of a branch or a callee. It is
 * a buffer whose first word is the length of what was sent. Nothing else may be sent until that
 * value has been received. */
void leap_channel_send(leap_lowering *l, leap_node *channel, const leap_value *value);
const leap_value *leap_channel_receive(leap_lowering *l, leap_node *channel, leap_type type);
/* If the code from first on runs a callee, replaces it by a new channel and returns that; otherwise
 * NULL. Running a recursive call again, only to measure its result, would take exponential time. */
leap_node *leap_replace_by_channel(leap_lowering *l, leap_node *first);

/* callee.c */

/* The lowering of a callee, between leap_callee_open and leap_callee_close. */
typedef struct {
    leap_lowering l;
    leap_callee *callee;
    leap_unpacker arguments;
    leap_node *results;
} leap_callee_lowering;

void leap_callee_open(leap_callee_lowering *c, leap_lowering *caller,
                      const leap_function *function);
/* Declares c->results. */
void leap_callee_declare_results(leap_callee_lowering *c, leap_node *length);
/* Ends the callee. Its terms of the log density go to that word of its results, or nowhere if
 * target_word is -1. */
void leap_callee_close(leap_callee_lowering *c, int target_word);
/* Calls a routine that runs the callee, and returns the buffer of its results. */
leap_node *leap_callee_call(leap_lowering *l, leap_routine_kind routine, const char *name,
                            const leap_callee *callee, leap_node *arguments, leap_node *n_results);

/* Calls a function that is already being inlined, as a callee. */
const leap_value *leap_call_recursive(leap_lowering *l, const leap_function *function,
                                      const leap_value *const *args);

/* solver.c: NULL unless the call is of an ODE solver or of integrate_1d. */
const leap_value *leap_lower_solver(leap_lowering *l, const leap_expr *expr);

#endif
