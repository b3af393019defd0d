/* Lowering: a typed tree becomes IR. Functions are inlined, and a container is a function of its
 * index, which emits the code for one element wherever that is needed. Library source is not
 * type-checked beforehand, so values carry their types here. Shared by the lower_*.c files. */
#ifndef LEAP_COMPILER_LOWER_LOWER_H
#define LEAP_COMPILER_LOWER_LOWER_H

#include "compiler/ir/ir.h"
#include "lang/names.h"
#include "lang/types.h"

/* Inlining multiplies the depth and the length that the parser allows. */
enum { LEAP_MAX_LOWERED_DEPTH = 2500, LEAP_MAX_LOWERED = 2000000 };

typedef struct leap_lowering leap_lowering;
typedef struct leap_value leap_value;

/* A format, as in a CHECK, with its values. */
typedef struct {
    const char *format;
    int n_values;
    leap_node **values;
} leap_format;

typedef leap_node *leap_element_function(leap_lowering *l, const leap_value *value,
                                         leap_node *const *index);
typedef void leap_remap_function(leap_lowering *l, const leap_value *view, leap_node *const *index,
                                 leap_node **source_index);

/* A scalar, a string, a function, a container or a tuple. A container is stored in memory, or is a
 * view whose remap gives indices into sources[0], or computes its elements from its sources. The
 * sources of a tuple, or of an array of tuples, are its leaves (see tuple.c). */
struct leap_value {
    leap_type type;
    int rank;
    leap_node *dims[LEAP_IR_MAX_RANK];
    leap_node *scalar;
    leap_format text;
    const leap_expr *callee; /* a function's name, where the program passes it */
    leap_node *memory;
    leap_remap_function *remap;
    leap_element_function *element;
    bool is_elementwise; /* an element needs only that element of each source */
    bool is_cheap;       /* computing an element again costs no more than loading it */
    bool is_data;        /* an argument whose type in Stan has no gradient: see leap_is_data */
    int height;          /* the longest chain of sources below it */
    int n_sources;
    const leap_value **sources;
    const void *details; /* for remap or element */
    /* Where the value arose, for what its elements report later. */
    leap_span span;
    const char *library_call;
};

typedef struct leap_local {
    const char *name;
    const leap_value *value;
    struct leap_local *outer;
} leap_local;

/* A declared variable, or one of its leaves as if that were declared alone, as `name.2.1`. */
typedef struct {
    const leap_stmt *declaration;
    leap_node *dims[LEAP_IR_MAX_RANK];
} leap_leaf;

/* A declaration whose sizes are computed. Any variable but a tuple is its own one leaf. */
typedef struct {
    const leap_stmt *declaration;
    int n_leaves;
    leap_leaf *leaves;
} leap_measured;

/* Where several paths leave the result of a function or of ?:. One with a container takes two
 * passes: one that finds its sizes, and one that copies it. */
typedef struct {
    leap_type type;
    leap_node *(*slots)[LEAP_IR_MAX_RANK]; /* for each leaf: the scalar, or the sizes */
    leap_node *n_random; /* before the first pass: the second must draw the same numbers */
    const leap_value *destination;
    leap_node *measured; /* the last node before the second pass */
    leap_node *channel;  /* takes the place of both passes where a callee runs: see routine.h */
} leap_outcome;

/* A function or loop body that a statement can leave early. The IR has no jumps, so leaving sets
 * flags that the rest is conditional on. */
typedef struct leap_exit {
    leap_node *skips;      /* cell: the rest of this body is skipped */
    leap_node *stops;      /* cell of a loop: so are later iterations */
    leap_outcome *outcome; /* of a function */
    struct leap_exit *outer;
} leap_exit;

typedef struct leap_inlining {
    const leap_function *function;
    int depth;
    struct leap_inlining *outer;
    bool has_only_data; /* as arguments, so that its locals are data too */
} leap_inlining;

struct leap_lowering {
    leap_ir *ir;
    leap_builder b;
    int n_library;
    const leap_function **library;
    leap_local *symbols;
    leap_exit *exit;
    leap_inlining *inlining;
    const char *library_call; /* inside the library: the function that the user called, or "" */
    leap_format place;        /* the innermost of the user's loops, for messages */
    leap_node *n_random;      /* cell: the random numbers that this part has used */
    leap_node *target;        /* NULL outside the density */
    leap_node *running_total; /* cell: what target() reads */
    int depth, n_lowered;     /* of expressions and statements: see leap_lower_enter */
    bool keeps_constants;     /* inside a density that was called by its normalised name */
};

/* program.c */
void leap_lower(leap_ir *ir);
/* callee.c: a pass. Puts an empty print before each call whose callee can print, so that later
 * passes keep the call in order and run it for each chain, as they would a print. */
void leap_mark_printing_calls(leap_ir *ir);

/* value.c */
#define LEAP_REFUSE(l, ...) leap_ir_refuse((l)->ir, (l)->b.span, __VA_ARGS__)
#define LEAP_FORMAT(l, ...) leap_arena_format((l)->ir->arena, __VA_ARGS__)

/* Bracket the lowering of an expression or a statement, to bound the stack and the time. */
void leap_lower_enter(leap_lowering *l);
void leap_lower_leave(leap_lowering *l);

leap_type leap_plain_type(leap_type_kind kind);
leap_ir_type leap_element_type(leap_type type);
/* Refuses the types that cannot be lowered. */
void leap_require_supported(leap_lowering *l, leap_type type);

leap_value *leap_value_new(leap_lowering *l, leap_type type, leap_node *const *dims, int n_sources,
                           const leap_value *const *sources);
const leap_value *leap_value_map(leap_lowering *l, leap_type type, const leap_value *source,
                                 leap_element_function *element, bool is_cheap);
/* A bool becomes the int 0 or 1. */
const leap_value *leap_value_of(leap_lowering *l, leap_node *scalar);
const leap_value *leap_value_of_text(leap_lowering *l, leap_format text);
/* A new variable that is no tuple; unless is_assigned, it starts as NaN or the least int. */
const leap_value *leap_value_allocate(leap_lowering *l, leap_type type, leap_node *const *dims,
                                      const char *name, bool is_assigned);
/* A scalar gives itself, whatever the index. */
leap_node *leap_value_element(leap_lowering *l, const leap_value *value, leap_node *const *index);
/* Reads a view of rank 0 now; leaves a container as it is. */
const leap_value *leap_value_settle(leap_lowering *l, const leap_value *value);
/* The value, stored first if its elements are costly. */
const leap_value *leap_value_reusable(leap_lowering *l, const leap_value *value);
/* Stored now, so that it does not change with what it was made from. */
const leap_value *leap_value_copy(leap_lowering *l, const leap_value *value);
const leap_value *leap_value_promote(leap_lowering *l, const leap_value *value, leap_type type);
void leap_value_store(leap_lowering *l, const leap_value *place, leap_node *const *index,
                      leap_node *element);
/* Checks the sizes and copies, through a temporary if the value overlaps the place. */
void leap_value_assign(leap_lowering *l, const leap_value *place, const leap_value *value,
                       const char *name);
leap_node *leap_value_scalar(leap_lowering *l, const leap_value *value);
leap_node *leap_value_real(leap_lowering *l, const leap_value *value);
leap_node *leap_value_truth(leap_lowering *l, const leap_value *value);
leap_node *leap_product(leap_lowering *l, int n, leap_node *const *factors);

/* Nested loops over every index of an array, the last innermost. */
typedef struct {
    int rank;
    leap_node *index[LEAP_IR_MAX_RANK];
} leap_nest;

leap_nest leap_nest_open(leap_lowering *l, int rank, leap_node *const *dims);
void leap_nest_close(leap_lowering *l, const leap_nest *nest);

void leap_text_append(leap_lowering *l, leap_format *text, const char *format, leap_node *value);
void leap_add_check(leap_lowering *l, leap_node *condition, leap_failure_kind kind,
                    leap_format message);
/* A guard whose message shows two values. */
void leap_guard(leap_lowering *l, leap_node *condition, const char *format, leap_node *first,
                leap_node *second);
void leap_require_equal(leap_lowering *l, leap_node *first, leap_node *second, const char *format);
leap_node *leap_checked_size(leap_lowering *l, const leap_value *size, const char *name);

/* tuple.c. A value that is no tuple is its own one leaf. Members and leaves count from 0. */
bool leap_is_tuple(const leap_value *value); /* or an array of them */
const leap_value *leap_value_leaf(const leap_value *value, int leaf);
/* Room for the argument of leap_value_of_leaves. */
const leap_value **leap_new_leaves(leap_lowering *l, leap_type type);
const leap_value *leap_value_of_leaves(leap_lowering *l, leap_type type,
                                       const leap_value *const *leaves);
const leap_value *leap_value_of_members(leap_lowering *l, int n_members,
                                        const leap_value *const *members);
/* Of an array of tuples, the array of that member. A scalar is not yet settled. */
const leap_value *leap_value_member(leap_lowering *l, const leap_value *tuple, int member);
leap_measured leap_lower_sizes(leap_lowering *l, const leap_stmt *declaration);
/* For each leaf of a parameter, its part of the vector of the parameter's unconstrained values. */
const leap_value **leap_split_free(leap_lowering *l, const leap_measured *variable,
                                   const leap_value *free);

/* index.c */
const leap_value *leap_lower_indexed(leap_lowering *l, const leap_value *base,
                                     const leap_expr *expr, bool is_place);
/* The part at these leading indices, which count from 0 and are known to be in range. */
const leap_value *leap_value_at(leap_lowering *l, const leap_value *value, int n_indices,
                                leap_node *const *index);
/* length elements from start along one axis, likewise unchecked. */
const leap_value *leap_value_slice(leap_lowering *l, const leap_value *value, int axis,
                                   leap_node *start, leap_node *length);
/* The variable that an indexed expression starts from, or "the value". */
const char *leap_base_name(const leap_expr *expr);

/* shape.c: views that rearrange elements */
const leap_value *leap_value_transpose(leap_lowering *l, const leap_value *value);
/* The same elements in the same order, which is row-major but for a matrix's columns. */
const leap_value *leap_value_reshape(leap_lowering *l, const leap_value *value, leap_type type,
                                     leap_node *const *dims);
const leap_value *leap_value_flatten(leap_lowering *l, const leap_value *value, leap_type type);
/* The same indices under another type. */
const leap_value *leap_value_retype(leap_lowering *l, const leap_value *value, leap_type type);

/* Functions that the compiler supplies. Each returns NULL if name is not one of its own. */
typedef struct {
    const char *name;
    int n_args;
    const leap_value **args;
} leap_call;

const leap_value *leap_lower_shape_function(leap_lowering *l, const leap_call *call);
const leap_value *leap_lower_intrinsic(leap_lowering *l, const leap_call *call); /* _intrinsic.c */
leap_node *leap_value_sum(leap_lowering *l, const leap_value *value);

/* operator.c */
const leap_value *leap_lower_unary(leap_lowering *l, leap_operator op, const leap_value *x);
const leap_value *leap_lower_binary(leap_lowering *l, leap_operator op, const leap_value *x,
                                    const leap_value *y);

/* expr.c */
const leap_value *leap_lower_expr(leap_lowering *l, const leap_expr *expr);
const leap_value *leap_lower_place(leap_lowering *l, const leap_expr *expr);
void leap_bind(leap_lowering *l, const char *name, const leap_value *value);
const leap_value *leap_look_up(leap_lowering *l, const char *name);
void leap_set_span(leap_lowering *l, leap_span span);

/* call.c */
void leap_library_load(leap_lowering *l);
bool leap_library_has(const leap_lowering *l, const char *name);
/* Calls function or, if that is NULL, the built-in of the call's name. */
const leap_value *leap_lower_call(leap_lowering *l, const leap_function *function,
                                  const leap_call *call);
#define LEAP_CALL_LIBRARY(l, name, ...)                                                   \
    leap_lower_call(l, NULL,                                                              \
                    &(leap_call){name, LEAP_COUNT(((const leap_value *[]){__VA_ARGS__})), \
                                 (const leap_value *[]){__VA_ARGS__}})
/* Likewise, with or without a density's constants as the call's name says. */
const leap_value *leap_lower_named_call(leap_lowering *l, const leap_function *function,
                                        const leap_call *call);
/* Calls a function that the program passed as an argument. */
const leap_value *leap_lower_callback(leap_lowering *l, const leap_value *function, int n_args,
                                      const leap_value **args);
leap_call leap_lower_arguments(leap_lowering *l, const leap_expr *expr, int first);

/* inline.c */
const leap_value *leap_inline(leap_lowering *l, const leap_function *function,
                              const leap_value *const *args);
/* Code that runs twice, first to measure its result, adds to the log density only the second time.
 * It prints only the first time, which is when its checks fail. */
void leap_remove_terms(leap_lowering *l, leap_node *code);
void leap_remove_prints(leap_lowering *l, leap_node *code);
void leap_outcome_open(leap_lowering *l, leap_outcome *outcome, leap_type type);
void leap_outcome_deliver(leap_lowering *l, const leap_outcome *outcome, const leap_value *value);
/* After a pass. Returns the result, or NULL if another pass must follow. */
const leap_value *leap_outcome_close(leap_lowering *l, leap_outcome *outcome);

/* stmt.c */
void leap_lower_statement(leap_lowering *l, const leap_stmt *stmt);
/* Their declarations stay in scope afterwards. */
void leap_lower_statements(leap_lowering *l, int n_statements, leap_stmt *const *statements);
leap_node *leap_new_flag(leap_lowering *l, const char *name);
bool leap_contains_return(const leap_stmt *stmt);
bool leap_always_leaves(const leap_stmt *stmt);
void leap_lower_declaration(leap_lowering *l, const leap_measured *variable);

/* target.c */
void leap_add_to_target(leap_lowering *l, const leap_value *term);
void leap_lower_tilde(leap_lowering *l, const leap_stmt *stmt);
void leap_lower_increment(leap_lowering *l, const leap_stmt *stmt); /* of target or jacobian */
/* At the density's end: adds to running_total too each term that a target() can see. */
void leap_feed_running_total(leap_lowering *l);

/* truncation.c. If the statement has bounds; it then overwrites the call's arguments. */
void leap_lower_truncation(leap_lowering *l, const leap_stmt *stmt, leap_call *density);

/* constants.c */
const leap_value *leap_lower_density(leap_lowering *l, const leap_function *function,
                                     const leap_call *call, bool is_unnormalised);
/* Whether Stan gives an expression of the program a type without a gradient, in this call. */
bool leap_is_data(leap_lowering *l, const leap_expr *expr);
const leap_value *leap_value_as_data(leap_lowering *l, const leap_value *value, bool is_data);

/* parallel.c */
/* NULL unless the call is of reduce_sum or map_rect, or sums the latter. */
const leap_value *leap_lower_parallel(leap_lowering *l, const leap_expr *expr);
const leap_value *leap_lower_sum(leap_lowering *l, const leap_expr *expr);

/* message.c */
void leap_lower_print(leap_lowering *l, const leap_stmt *stmt);
void leap_lower_failure(leap_lowering *l, const leap_stmt *stmt); /* reject or fatal_error */

/* constraint.c. free is a vector of the variable's unconstrained values. */
leap_node *leap_count_free(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims);
const leap_value *leap_constrain(leap_lowering *l, const leap_stmt *declaration,
                                 leap_node *const *dims, const leap_value *free);
void leap_unconstrain(leap_lowering *l, const leap_stmt *declaration, const leap_value *value,
                      const leap_value *free);
void leap_check_constraint(leap_lowering *l, const leap_stmt *declaration, const leap_value *value);

#endif
