/* What the files of provenance.h share. */
#ifndef LEAP_COMPILER_PROVENANCE_PROVENANCE_IMPL_H
#define LEAP_COMPILER_PROVENANCE_PROVENANCE_IMPL_H

#include "base/digest.h"
#include "compiler/provenance/provenance.h"
#include "compiler/tree/interpreter.h"
#include "compiler/tree/walk.h"
#include "lang/names.h"
#include "lang/types.h"

/* A branch or a loop around the statement at hand. */
typedef struct leap_control {
    struct leap_control *outer;
    leap_origin origin;         /* of its condition or its range */
    const leap_expr *condition; /* NULL in a for loop */
    leap_loop *loop;            /* NULL in a branch */
} leap_control;

typedef struct {
    const char *name;
    leap_type type;
    leap_origin origin;
    leap_control *control; /* at its declaration */
    uint32_t row_axes;     /* by its declaration */
    leap_set counts;       /* in its sizes */
    int n_writes;

    /* Of a variable of the transformed data. The times are those of leap_tracer.clock. */
    leap_stmt *declaration;
    int written_in;             /* the statement of that block */
    int first_read, last_write; /* a read sees the final value if it comes after this write */
} leap_provenance_variable;

typedef struct {
    leap_control *control; /* at the call */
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
        *assigned; /* NULL, or the variable whose new value is being traced */
    leap_control *control;
    bool has_rows;             /* some size of the data counts them */
    leap_datum computed_count; /* stands for any count that the program makes of rows */
} leap_tracer;

/* Deeper loops are visited once, not twice, since that takes time exponential in the depth. */
enum { LEAP_MAX_REPEATED_LOOPS = 5 };

/* data.c */
void leap_provenance_data(leap_tracer *t, const leap_ast *fit);
leap_set leap_provenance_add_parameter(leap_tracer *t, leap_set parameters, const char *name);

/* provenance.c */
leap_provenance_variable *leap_provenance_bind(leap_tracer *t, const char *name, leap_type type,
                                               leap_origin origin);
/* False if the function is left closed, as a recursive one is. */
bool leap_provenance_function(leap_tracer *t, leap_expr *use, const leap_origin *args,
                              leap_expr *const *given, leap_origin *result);

/* expr.c */
leap_origin leap_provenance_expr(leap_tracer *t, leap_expr *expr);
/* Of an operator or a built-in function, from its operands. */
leap_origin leap_provenance_operation(leap_tracer *t, leap_expr *expr, const leap_origin *args);
/* Of an int that is a size, an index or a bound. expr may be NULL. */
leap_origin leap_provenance_position(leap_tracer *t, leap_expr *expr);
/* Of a value that may be either, or has elements of both. */
leap_origin leap_origin_join(leap_tracer *t, leap_origin a, const leap_origin *b);
/* Of a value that a condition or an index has chosen. */
leap_origin leap_origin_choose(leap_tracer *t, leap_origin value, const leap_origin *choice);

/* rows.c */
bool leap_origin_is_reduced(const leap_origin *origin);
bool leap_counts_are_free(leap_set counts);
bool leap_origin_varies_by_row(const leap_origin *origin);
leap_set leap_origin_row_counts(leap_tracer *t, const leap_origin *origin);
/* The record of that place, made on the first visit, of a value that then has it alone. */
leap_reduced *leap_reduced_note(leap_tracer *t, const void *node, const void *variable,
                                leap_span span, leap_origin *origin);
/* The same for a value that has just taken in rows. */
leap_reduced *leap_reduced_note_basic(leap_tracer *t, const void *node, const void *variable,
                                      leap_span span, leap_origin *origin);
void leap_reduced_set_type(leap_tracer *t, leap_reduced *reduced, leap_type type,
                           leap_origin *origin);
/* Of an element or a row of an array, or a variable that holds one, that stands for all rows. */
void leap_reduced_note_row(leap_tracer *t, leap_expr *expr, leap_origin *origin);
/* Of the inverse of the order that sorts some rows. */
void leap_reduced_note_ranks(leap_tracer *t, const void *node, leap_span span, leap_type type,
                             leap_origin *origin);
/* What has taken in the rows of a loop that has just ended. */
void leap_reduced_note_fold(leap_tracer *t, const leap_loop *loop,
                            leap_provenance_variable *variable);
/* Completes an operation's result with its rows, and with what it reduces. */
void leap_provenance_rows(leap_tracer *t, leap_expr *expr, const leap_origin *args,
                          leap_origin *result);

/* uses.c */
void leap_reduced_mark_used(leap_set reduced, bool sizes_parameter);
/* Once all else is marked. */
void leap_reduced_mark_implied(leap_tracer *t);
void leap_reduced_mark_structural(leap_origin *origin);
/* Of those among an operation's operands. */
void leap_reduced_mark_meetings(leap_tracer *t, const leap_expr *expr, const leap_origin *args);

/* variate.c */
leap_variate leap_variate_join(leap_tracer *t, leap_variate a, const leap_variate *b);
/* Of the elements that an index picks. */
leap_variate leap_variate_pick(leap_tracer *t, leap_variate variate, const leap_origin *index);
/* The same for a value's variate and those of its densities. */
void leap_variate_select(leap_tracer *t, leap_origin *value, const leap_origin *index);
/* Follows a value into the elements of a variable that an assignment's indices pick. */
void leap_variate_place(leap_tracer *t, leap_origin *value, const leap_origin *indices);
/* Notes the data that decide whether a value's observations are censored. */
void leap_variate_condition(leap_tracer *t, leap_origin *value, const leap_origin *condition);
bool leap_is_distribution(const leap_expr *expr);
/* Completes an operation's result with what it makes of observations. */
void leap_provenance_variates(leap_tracer *t, const leap_expr *expr, const leap_origin *args,
                              leap_origin *result);

#endif
