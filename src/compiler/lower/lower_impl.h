/* What the files of lowering share.
 *
 * Lowering walks the typed tree once and inlines every function that it can, including those of the
 * library. An expression gives a leap_value. A container's value is lazy: it is a function of an
 * index, which emits the code for one element wherever that is needed. So `a + b .* c` makes no
 * temporary, and no loop until it is assigned or summed. The library's source is not type-checked
 * beforehand, so each value carries its type. */
#ifndef LEAP_COMPILER_LOWER_LOWER_IMPL_H
#define LEAP_COMPILER_LOWER_LOWER_IMPL_H

#include "compiler/lower/lower.h"
#include "lang/names.h"
#include "lang/types.h"

/* Limits on the depth and the size of a program once it is inlined. */
enum { LEAP_MAX_LOWERED_DEPTH = 2500, LEAP_MAX_LOWERED = 2000000 };

typedef struct leap_lowering leap_lowering;
typedef struct leap_value leap_value;

/* The format of a CHECK or a PRINT, with the values that it shows. */
typedef struct {
    const char *format;
    int n_values;
    leap_node **values;
} leap_format;

/* Emits the code for the value's element at an index. */
typedef leap_node *leap_element_function(leap_lowering *l, const leap_value *value,
                                         leap_node *const *index);
/* Emits the code that turns an index of a view into an index of its first source. */
typedef void leap_remap_function(leap_lowering *l, const leap_value *view, leap_node *const *index,
                                 leap_node **source_index);

struct leap_value {
    leap_type type;
    int rank;
    leap_node *dims[LEAP_IR_MAX_RANK];

    /* A value has one of these, unless it is void or a tuple. */
    leap_node *scalar;
    leap_format text;               /* a string */
    const leap_expr *callee;        /* a function, as the program names it in an argument */
    leap_node *memory;              /* a stored variable or temporary */
    leap_remap_function *remap;     /* a view of sources[0], which can also be assigned to */
    leap_element_function *element; /* a container that is computed from its sources */

    /* The sources of a tuple, or of an array of tuples, are its leaves: see tuple.c. */
    int n_sources;
    const leap_value **sources;
    const void *details; /* whatever else remap or element needs */
    int height;          /* the longest chain of sources below it */
    bool is_elementwise; /* an element needs only the same element of each source */
    bool is_cheap;       /* computing an element again costs no more than loading it */
    bool is_data;        /* an argument whose type in Stan has no gradient: see leap_is_data */

    /* Where the value arose. The checks of its elements report that, wherever they are emitted. */
    leap_span span;
    const char *library_call;
};

/* A variable in scope, in a list from the innermost outwards. */
typedef struct leap_local {
    const char *name;
    const leap_value *value;
    struct leap_local *outer;
} leap_local;

/* A declared variable, or a leaf of a tuple as if it were declared alone under a name like `x.2.1`.
 */
typedef struct {
    const leap_stmt *declaration;
    leap_node *dims[LEAP_IR_MAX_RANK];
    bool is_users; /* the user declared it, and not the library or the compiler */
} leap_leaf;

/* A declaration whose sizes are computed. A variable that is no tuple has one leaf, itself. */
typedef struct {
    const leap_stmt *declaration;
    int n_leaves;
    leap_leaf *leaves;
} leap_sized_variable;

/* The result of a function or of ?:, which several paths can give: see outcome.c. */
typedef struct {
    leap_type type;
    leap_node *(*slots)[LEAP_IR_MAX_RANK]; /* for each leaf: its scalar, or its sizes */
    leap_node *n_random;                   /* random numbers used before the measuring run */
    leap_node *end_of_measuring;           /* the last node of that run */
    const leap_value *destination;         /* what the copying run fills; NULL until then */
    leap_node *channel; /* replaces both runs if the code calls a callee: see routine.h */
} leap_outcome;

/* A function or loop body that a statement can leave early. The IR has no jumps, so leaving sets
 * flags, and the code that follows is conditional on them. */
typedef struct leap_exit {
    leap_node *skips;      /* flag: the rest of this body is skipped */
    leap_node *stops;      /* flag, for a loop: its later iterations are skipped too */
    leap_outcome *outcome; /* for a function: where a return leaves its value */
    struct leap_exit *outer;
} leap_exit;

/* A call that is being inlined, in a list from the innermost outwards. */
typedef struct leap_inlining {
    const leap_function *function;
    int depth;
    struct leap_inlining *outer;
    bool has_only_data; /* all its arguments are data, so its locals are too */
} leap_inlining;

struct leap_lowering {
    leap_ir *ir;
    leap_builder b;                            /* where new code goes */
    const struct leap_library_bucket *library; /* see call.c */

    /* What encloses the statement or expression that is being lowered. */
    leap_local *locals;
    leap_exit *exit;
    leap_inlining *inlining;
    const char *library_call; /* in the library: the function that the user called, or "" */
    leap_format loop_label;   /* ends a check's message, as in " (i = 3)" */
    bool keeps_constants;     /* in a density that was called by its normalised name */
    int depth, n_lowered;     /* see leap_lower_enter */

    /* Scalar slots of the current entry point. */
    leap_node *n_random;      /* how many random numbers it has used */
    leap_node *target;        /* the log density, or NULL outside the density */
    leap_node *running_total; /* what target() reads */
};

#define LEAP_REFUSE(l, ...) leap_ir_refuse((l)->ir, (l)->b.span, __VA_ARGS__)
#define LEAP_FORMAT(l, ...) leap_arena_format((l)->ir->arena, __VA_ARGS__)

/* value.c */

/* Bracket the lowering of an expression or a statement, to bound the stack and the time. */
void leap_lower_enter(leap_lowering *l);
void leap_lower_leave(leap_lowering *l);

leap_type leap_plain_type(leap_type_kind kind);
leap_ir_type leap_element_type(leap_type type);
/* Refuses the types that cannot be lowered. */
void leap_require_supported(leap_lowering *l, leap_type type);

/* The caller goes on to set its memory, remap or element. */
leap_value *leap_value_new(leap_lowering *l, leap_type type, leap_node *const *dims, int n_sources,
                           const leap_value *const *sources);
/* A lazy value, each of whose elements is computed from the same element of the source. */
const leap_value *leap_value_map(leap_lowering *l, leap_type type, const leap_value *source,
                                 leap_element_function *element, bool is_cheap);
/* A bool becomes the int 0 or 1. */
const leap_value *leap_value_of(leap_lowering *l, leap_node *scalar);
const leap_value *leap_value_of_text(leap_lowering *l, leap_format text);
const leap_value *leap_value_as_data(leap_lowering *l, const leap_value *value, bool is_data);
/* A new variable that is no tuple. Unless is_assigned, it starts as NaN or the least int. */
const leap_value *leap_value_allocate(leap_lowering *l, leap_type type, leap_node *const *dims,
                                      const char *name, bool is_assigned);
/* The same for a declared variable. Its memory knows whether it is the user's. */
const leap_value *leap_leaf_allocate(leap_lowering *l, const leap_leaf *leaf, bool is_assigned);
/* Emits the code for one element. A scalar gives itself, whatever the index. */
leap_node *leap_value_element(leap_lowering *l, const leap_value *value, leap_node *const *index);
/* Evaluates a lazy or stored value of rank 0 now, to a scalar. Returns any other value as it is. */
const leap_value *leap_value_force(leap_lowering *l, const leap_value *value);
/* For a value that will be read more than once: stores it first if its elements are costly. */
const leap_value *leap_value_reusable(leap_lowering *l, const leap_value *value);
/* Stores the value now, so that it no longer changes with its sources. */
const leap_value *leap_value_copy(leap_lowering *l, const leap_value *value);
const leap_value *leap_value_promote(leap_lowering *l, const leap_value *value, leap_type type);
/* A *place* is the left side of an assignment: a stored value, or a view of one. */
void leap_value_store(leap_lowering *l, const leap_value *place, leap_node *const *index,
                      leap_node *element);
/* Checks the sizes and copies, through a temporary if the value overlaps the place. */
void leap_value_assign(leap_lowering *l, const leap_value *place, const leap_value *value,
                       const char *name);
/* A scalar's node: as it is, as a real, and as a bool. They refuse any other value. */
leap_node *leap_value_scalar(leap_lowering *l, const leap_value *value);
leap_node *leap_value_real(leap_lowering *l, const leap_value *value);
leap_node *leap_value_truth(leap_lowering *l, const leap_value *value);
leap_node *leap_multiply_all(leap_lowering *l, int n, leap_node *const *factors);

/* Nested loops over every index of an array, the last innermost. */
typedef struct {
    int rank;
    leap_node *index[LEAP_IR_MAX_RANK];
} leap_nest;

leap_nest leap_nest_open(leap_lowering *l, int rank, leap_node *const *dims);
void leap_nest_close(leap_lowering *l, const leap_nest *nest);

/* message.c */

/* Appends more of the format and, unless it is NULL, one more value. */
void leap_format_append(leap_lowering *l, leap_format *text, const char *format, leap_node *value);
void leap_add_check(leap_lowering *l, leap_node *condition, leap_failure_kind kind,
                    leap_format message);
/* Adds a check that later accesses rely on. Its message shows `first`, and `second` unless NULL. */
void leap_guard(leap_lowering *l, leap_node *condition, const char *format, leap_node *first,
                leap_node *second);
void leap_require_equal(leap_lowering *l, leap_node *first, leap_node *second, const char *format);
/* Guards that a size is not negative, and returns it. */
leap_node *leap_checked_size(leap_lowering *l, const leap_value *size, const char *name);
void leap_lower_print(leap_lowering *l, const leap_stmt *stmt);
void leap_lower_failure(leap_lowering *l, const leap_stmt *stmt); /* reject or fatal_error */

/* tuple.c. A value that is no tuple has one leaf, itself. Members and leaves count from 0. */

bool leap_is_tuple(const leap_value *value); /* or an array of them */
const leap_value *leap_value_leaf(const leap_value *value, int leaf);
/* An empty array of the type's leaves, to fill and pass to leap_value_of_leaves. */
const leap_value **leap_new_leaves(leap_lowering *l, leap_type type);
const leap_value *leap_value_of_leaves(leap_lowering *l, leap_type type,
                                       const leap_value *const *leaves);
const leap_value *leap_value_of_members(leap_lowering *l, int n_members,
                                        const leap_value *const *members);
/* Of an array of tuples, it gives the array of that member. A scalar is not yet forced. */
const leap_value *leap_value_member(leap_lowering *l, const leap_value *tuple, int member);
leap_sized_variable leap_lower_sizes(leap_lowering *l, const leap_stmt *declaration);
/* Splits a parameter's unconstrained values into a vector for each of its leaves. */
const leap_value **leap_split_free(leap_lowering *l, const leap_sized_variable *variable,
                                   const leap_value *free);

/* index.c */

const leap_value *leap_lower_indexed(leap_lowering *l, const leap_value *base,
                                     const leap_expr *expr, bool is_place);
/* The view at these leading indices, which count from 0 and are not checked. */
const leap_value *leap_value_at(leap_lowering *l, const leap_value *value, int n_indices,
                                leap_node *const *index);
/* The view of `length` elements from `start` along one axis, which are not checked either. */
const leap_value *leap_value_slice(leap_lowering *l, const leap_value *value, int axis,
                                   leap_node *start, leap_node *length);
/* The name of the variable that an indexed expression starts from, or "the value". */
const char *leap_base_name(const leap_expr *expr);

/* A call whose arguments are lowered. */
typedef struct {
    const char *name;
    int n_args;
    const leap_value **args;
} leap_call;

/* shape.c */

const leap_value *leap_value_transpose(leap_lowering *l, const leap_value *value);
/* The same elements in Stan's order, in which arrays are row-major and matrices column-major. */
const leap_value *leap_value_reshape(leap_lowering *l, const leap_value *value, leap_type type,
                                     leap_node *const *dims);
const leap_value *leap_value_flatten(leap_lowering *l, const leap_value *value, leap_type type);
/* The same elements at the same indices, under another type. */
const leap_value *leap_value_retype(leap_lowering *l, const leap_value *value, leap_type type);
/* NULL unless the call is of one of this file's built-in functions. */
const leap_value *leap_lower_shape_function(leap_lowering *l, const leap_call *call);

/* intrinsic.c */

/* NULL unless the call is of an intrinsic. */
const leap_value *leap_lower_intrinsic(leap_lowering *l, const leap_call *call);
leap_node *leap_value_sum(leap_lowering *l, const leap_value *value);

/* operator.c */

const leap_value *leap_lower_unary(leap_lowering *l, leap_operator op, const leap_value *x);
const leap_value *leap_lower_binary(leap_lowering *l, leap_operator op, const leap_value *x,
                                    const leap_value *y);

/* expr.c */

const leap_value *leap_lower_expr(leap_lowering *l, const leap_expr *expr);
const leap_value *leap_lower_place(leap_lowering *l, const leap_expr *expr);
/* Lowers a call's arguments from the one at `first` on. */
leap_call leap_lower_arguments(leap_lowering *l, const leap_expr *expr, int first);
void leap_bind(leap_lowering *l, const char *name, const leap_value *value);
const leap_value *leap_look_up(leap_lowering *l, const char *name);
void leap_set_span(leap_lowering *l, leap_span span);

/* call.c */

void leap_library_load(leap_lowering *l);
bool leap_library_has(const leap_lowering *l, const char *name);
/* Calls the program's `function` or, if that is NULL, the built-in of the call's name. */
const leap_value *leap_lower_call(leap_lowering *l, const leap_function *function,
                                  const leap_call *call);
/* The same, but a density keeps or drops its constants as the call's name says. */
const leap_value *leap_lower_named_call(leap_lowering *l, const leap_function *function,
                                        const leap_call *call);
/* Calls a function that the program passed as an argument. */
const leap_value *leap_lower_callback(leap_lowering *l, const leap_value *function, int n_args,
                                      const leap_value **args);
/* Calls the built-in of that name on the values that follow. */
#define LEAP_CALL_LIBRARY(l, name, ...)                                                   \
    leap_lower_call(l, NULL,                                                              \
                    &(leap_call){name, LEAP_COUNT(((const leap_value *[]){__VA_ARGS__})), \
                                 (const leap_value *[]){__VA_ARGS__}})

/* inline.c */

const leap_value *leap_inline(leap_lowering *l, const leap_function *function,
                              const leap_value *const *args);

/* outcome.c */

void leap_outcome_open(leap_lowering *l, leap_outcome *outcome, leap_type type);
/* Called on each path, with the value that it gives. */
void leap_outcome_deliver(leap_lowering *l, const leap_outcome *outcome, const leap_value *value);
/* Called where the paths meet. Returns the result, or NULL if they must be lowered once more. */
const leap_value *leap_outcome_close(leap_lowering *l, leap_outcome *outcome);
/* Code that runs twice must add its terms to the log density only in the copying run. It must print
 * only in the measuring run, since that is the one in which its checks fail. */
void leap_remove_terms(leap_lowering *l, leap_node *code);
void leap_remove_prints(leap_lowering *l, leap_node *code);

/* stmt.c */

void leap_lower_statement(leap_lowering *l, const leap_stmt *stmt);
/* Their declarations stay in scope afterwards. */
void leap_lower_statements(leap_lowering *l, int n_statements, leap_stmt *const *statements);
void leap_lower_declaration(leap_lowering *l, const leap_sized_variable *variable);
/* A scalar slot of type bool, which starts as false. */
leap_node *leap_new_flag(leap_lowering *l, const char *name);
bool leap_contains_return(const leap_stmt *stmt);
/* Whether every path through the statement ends in return, break or continue. */
bool leap_always_leaves(const leap_stmt *stmt);

/* target.c */

void leap_add_to_target(leap_lowering *l, const leap_value *term);
void leap_lower_tilde(leap_lowering *l, const leap_stmt *stmt);
void leap_lower_increment(leap_lowering *l, const leap_stmt *stmt); /* target += or jacobian += */
/* The target can only be added to, so target() reads running_total. This is called at the end of
 * the density, and adds there each term that comes before some call of target(). */
void leap_feed_running_total(leap_lowering *l);

/* truncation.c */

/* Does nothing unless the `~` statement has bounds. It overwrites the call's arguments. */
void leap_lower_truncation(leap_lowering *l, const leap_stmt *stmt, leap_call *density);

/* unnormalised.c */

const leap_value *leap_lower_density(leap_lowering *l, const leap_function *function,
                                     const leap_call *call, bool is_unnormalised);
/* Whether Stan would give the expression a type without a gradient, in the current call. */
bool leap_is_data(leap_lowering *l, const leap_expr *expr);

/* parallel.c */

/* NULL unless the call is of reduce_sum, of map_rect, or of sum on map_rect. */
const leap_value *leap_lower_parallel(leap_lowering *l, const leap_expr *expr);
/* The sum of an expression's elements. That of map_rect never stores the jobs' results. */
const leap_value *leap_lower_sum(leap_lowering *l, const leap_expr *expr);

/* constraint.c. As in Stan, `free` is the vector of a variable's unconstrained values. */

leap_node *leap_count_free(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims);
/* Memory that can stand for `free`, in the shape that the constraint loops over. */
const leap_value *leap_allocate_free(leap_lowering *l, const leap_stmt *declaration,
                                     leap_node *const *dims);
/* The axes of `free` in the order of their storage, and how many they are. */
int leap_find_free_dims(leap_lowering *l, const leap_stmt *declaration, leap_node *const *dims,
                        leap_node **stored);
const leap_value *leap_constrain(leap_lowering *l, const leap_leaf *leaf, const leap_value *free);
void leap_unconstrain(leap_lowering *l, const leap_stmt *declaration, const leap_value *value,
                      const leap_value *free);
void leap_check_constraint(leap_lowering *l, const leap_stmt *declaration, const leap_value *value);

#endif
