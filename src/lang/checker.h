/* The type checker, which applies the rules of Stan 2.39 and fills in the rest of the tree. */
#ifndef LEAP_LANG_CHECKER_H
#define LEAP_LANG_CHECKER_H

#include "lang/names.h"
#include "lang/source.h"
#include "lang/symbols.h"

/* These keep the time to check a program proportional to its length. */
enum {
    LEAP_MAX_OVERLOADS = 256,
    LEAP_MAX_TUPLE_MEMBERS = 256, /* those of inner tuples included */
};

typedef struct {
    leap_source *source;
    leap_arena *arena;
    leap_symbols symbols;
    const leap_function *function; /* whose body is being checked, or NULL */
    leap_block_kind block;         /* LEAP_N_BLOCKS in a function */
    bool is_in_global_size;
    int n_loops;
    int n_in_scope;
    leap_symbol **in_scope; /* innermost last */
} leap_checker;

void leap_check(leap_source *source);

/* check_name.c */
/* For f_lupdf and f_lupmf, this is the symbol of f_lpdf or f_lpmf. */
leap_symbol *leap_check_function_symbol(leap_checker *c, const char *name);
void leap_check_declare(leap_checker *c, const char *name, leap_declared variable);
/* Ends the scope of all but the first n_kept variables. */
void leap_check_close_scope(leap_checker *c, int n_kept);
_Noreturn void leap_check_unknown_variable(leap_checker *c, const leap_expr *variable);
_Noreturn void leap_check_unknown_function(leap_checker *c, const leap_expr *call);
_Noreturn void leap_check_unknown_distribution(leap_checker *c, const leap_expr *call);

/* overload.c */
typedef struct {
    const leap_signature *signature; /* the one with the fewest promotions, or NULL if none fits */
    const leap_signature *rival;     /* another with as few, unless both are built in */
} leap_resolution;

/* The arguments have been checked. */
leap_resolution leap_overload_resolve(leap_checker *c, leap_symbol *symbol, int n_args,
                                      leap_expr **args);
/* Sets the type and function of the call, and resolves the functions that it passes, or explains
 * why no one signature fits. n_hidden is 1 in a `~` statement, whose variate is not counted. */
void leap_overload_apply(leap_checker *c, leap_symbol *symbol, leap_expr *call, int n_hidden);

/* check_call.c */
void leap_check_call(leap_checker *c, leap_expr *call);
void leap_check_tilde(leap_checker *c, leap_stmt *s);
/* what is the construct that adds to the target, or to the Jacobian, at span. */
void leap_check_target_access(const leap_checker *c, leap_span span, const char *what);
void leap_check_jacobian_access(const leap_checker *c, leap_span span, const char *what);

/* check_expression.c */
/* Returns the type of an expression that must have a value. */
leap_type leap_check_expression(leap_checker *c, leap_expr *e);
void leap_check_condition(leap_checker *c, leap_expr *e);
/* what names the expression in a message, as in "a size". */
void leap_check_int(leap_checker *c, leap_expr *e, const char *what);
_Noreturn void leap_check_mismatch(const leap_checker *c, const leap_expr *e, const char *what,
                                   const char *expected);
/* The type of an operator's result, which is void if it does not apply to the operands. */
leap_type leap_check_operator(leap_checker *c, leap_operator op, int n_args, leap_expr **args);
void leap_check_tuple_size(const leap_checker *c, leap_type type, leap_span span);
/* Where the expression starts; its own span may be that of an operator inside it. */
leap_span leap_expr_start(const leap_expr *e);

/* check_assignment.c */
void leap_check_declaration(leap_checker *c, leap_stmt *s, leap_variable_role role,
                            bool is_type_checked);
void leap_check_assignment(leap_checker *c, leap_stmt *s);

/* check_statement.c. The variables that the block declares stay in scope. Returns true if its end
 * cannot be reached, by Stan's rule, which takes a loop to run at least once. */
bool leap_check_block(leap_checker *c, const leap_stmt *block, leap_variable_role role);

#endif
