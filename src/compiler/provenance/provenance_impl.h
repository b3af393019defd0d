/* What the files of the provenance analysis share. It is built on compiler/tree/interpreter.h. */
#ifndef LEAP_COMPILER_PROVENANCE_PROVENANCE_IMPL_H
#define LEAP_COMPILER_PROVENANCE_PROVENANCE_IMPL_H

#include "base/digest.h"
#include "compiler/provenance/provenance.h"
#include "compiler/tree/interpreter.h"
#include "compiler/tree/walk.h"
#include "lang/names.h"
#include "lang/types.h"

/* A branch or a loop around the statement at hand. */
typedef struct leap_enclosing {
    struct leap_enclosing *outer;
    leap_origin origin;         /* of its condition or its range */
    const leap_expr *condition; /* NULL in a for loop */
    leap_loop_facts *loop;      /* NULL in a branch */
} leap_enclosing;

/* The state of a variable in scope. */
typedef struct {
    const char *name;
    leap_type type;
    leap_origin origin;
    leap_enclosing *control; /* at its declaration */
    uint32_t row_axes;       /* by its declaration */
    leap_set counts;         /* in its sizes */
    int n_writes;

    /* Of a variable of the transformed data. The times are those of leap_provenance_finder.clock.
     */
    leap_stmt *declaration;
    int written_in;             /* the last statement of that block that wrote it */
    int first_read, last_write; /* a read after the last write sees the final value */
} leap_provenance_variable;

/* The state of a call that is being followed. */
typedef struct {
    leap_enclosing *control; /* at the call */
    leap_origin result;
    int n_returns;
} leap_provenance_call;

typedef struct {
    leap_arena *arena;
    leap_interpreter in; /* its states are the two types above */
    leap_provenance found;
    leap_block_kind block;
    int statement; /* of the transformed data */
    int clock;     /* counts statements as they are written, however often they are visited */
    int loop_depth, n_random;
    const leap_provenance_variable
        *assigned; /* NULL, or the variable whose new value is being visited */
    leap_enclosing *control;
    bool has_rows;                      /* some size in the data counts rows */
    leap_variable_facts computed_count; /* stands for any count that the program makes of rows */
} leap_provenance_finder;

/* Deeper loops are visited once, not twice, since that takes time exponential in the depth. */
enum { LEAP_MAX_REPEATED_LOOPS = 5 };

/* data.c */
void leap_provenance_data(leap_provenance_finder *f, const leap_ast *fit);
leap_set leap_provenance_add_parameter(leap_provenance_finder *f, leap_set parameters,
                                       const char *name);

/* provenance.c */
leap_provenance_variable *leap_provenance_bind(leap_provenance_finder *f, const char *name,
                                               leap_type type, leap_origin origin);
/* Follows a call of the function that `use` names. False if it cannot be followed. */
bool leap_provenance_function(leap_provenance_finder *f, leap_expr *use, const leap_origin *args,
                              leap_expr *const *given, leap_origin *result);

/* expr.c */
leap_origin leap_provenance_expr(leap_provenance_finder *f, leap_expr *expr);
/* The origin of an operator's or a built-in function's result, from its operands. */
leap_origin leap_provenance_operation(leap_provenance_finder *f, leap_expr *expr,
                                      const leap_origin *args);
/* The origin of an int that is used as a size, an index or a bound. expr may be NULL. */
leap_origin leap_provenance_index(leap_provenance_finder *f, leap_expr *expr);
/* The origin of a value that may be either of two, or has elements of both. */
leap_origin leap_origin_join(leap_provenance_finder *f, leap_origin a, const leap_origin *b);
/* The origin of a value that a condition or an index has chosen. */
leap_origin leap_origin_choose(leap_provenance_finder *f, leap_origin value,
                               const leap_origin *choice);

/* rows.c */
bool leap_origin_is_reduced(const leap_origin *origin);
bool leap_counts_are_free(leap_set counts);
bool leap_origin_varies_by_row(const leap_origin *origin);
leap_set leap_origin_row_counts(leap_provenance_finder *f, const leap_origin *origin);
/* Records that the value at this place is reduced; a later visit updates the same record. The
 * reductions in *origin become the record's parts, and the record replaces them there. */
leap_reduced *leap_reduced_note(leap_provenance_finder *f, const void *node, const void *variable,
                                leap_span span, leap_origin *origin);
void leap_reduced_set_type(leap_provenance_finder *f, leap_reduced *reduced, leap_type type,
                           leap_origin *origin);
/* Records one element or row that is applied to all rows, as `t[1]` is in `t - t[1]`. */
void leap_reduced_note_row(leap_provenance_finder *f, leap_expr *expr, leap_origin *origin);
/* The same for ranks: the inverse of the order that sorts some rows. */
void leap_reduced_note_ranks(leap_provenance_finder *f, const void *node, leap_span span,
                             leap_type type, leap_origin *origin);
/* The same for a variable that has accumulated over the rows of a loop that has just ended. */
void leap_reduced_note_fold(leap_provenance_finder *f, const leap_loop_facts *loop,
                            leap_provenance_variable *variable);
/* Completes an operation's result with its rows, and with what it reduces. */
void leap_provenance_rows(leap_provenance_finder *f, leap_expr *expr, const leap_origin *args,
                          leap_origin *result);

/* uses.c */
void leap_reduced_mark_used(leap_set reduced, bool sizes_parameter);
/* Marks as used what the used values imply. Call it after the whole program is visited. */
void leap_reduced_mark_implied(leap_provenance_finder *f);
void leap_reduced_mark_structural(leap_origin *origin);
/* Records what each reduced value among an operation's operands is combined with. */
void leap_reduced_mark_operands(leap_provenance_finder *f, const leap_expr *expr,
                                const leap_origin *args);

/* variate.c */
leap_variate leap_variate_join(leap_provenance_finder *f, leap_variate a, const leap_variate *b);
/* The variate of the elements that an index picks. */
leap_variate leap_variate_pick(leap_provenance_finder *f, leap_variate variate,
                               const leap_origin *index);
/* The same for a value's variate and those of its densities. */
void leap_variate_select(leap_provenance_finder *f, leap_origin *value, const leap_origin *index);
/* Follows a value into the elements of a variable that an assignment's indices pick. */
void leap_variate_place(leap_provenance_finder *f, leap_origin *value, const leap_origin *indices);
/* Notes the data that decide whether a value's observations are censored. */
void leap_variate_condition(leap_provenance_finder *f, leap_origin *value,
                            const leap_origin *condition);
bool leap_is_distribution(const leap_expr *expr);
/* Completes an operation's result with what it makes of observations. */
void leap_provenance_variates(leap_provenance_finder *f, const leap_expr *expr,
                              const leap_origin *args, leap_origin *result);

#endif
