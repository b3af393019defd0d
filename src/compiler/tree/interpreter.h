/* The skeleton of an abstract interpreter of the typed tree: the walk through statements, the scope
 * of variables, and the calls that are being followed. An analysis supplies the meaning of each
 * statement, and its own state for each variable and call. Call inside leap_arena_run. */
#ifndef LEAP_COMPILER_TREE_INTERPRETER_H
#define LEAP_COMPILER_TREE_INTERPRETER_H

#include "base/arena.h"
#include "lang/ast.h"

/* A variable in scope. The list runs from the latest declaration to the earliest. */
typedef struct leap_binding {
    struct leap_binding *outer;
    const char *name;
    void *state; /* the analysis's */
} leap_binding;

/* A call of a user's function that is being followed. Each call is followed afresh. */
typedef struct leap_activation {
    struct leap_activation *caller;
    const leap_function *function;
    leap_binding *caller_scope;
    bool is_recursive; /* its body has called it again, and that call was not followed */
    void *state;       /* the analysis's */
} leap_activation;

typedef struct {
    leap_arena *arena;
    void *analysis;
    /* Interprets one statement. It calls leap_interpret for the body of a branch or a loop. The
     * statements of a block follow by themselves. */
    void (*visit)(void *analysis, leap_stmt *stmt);
    leap_binding *scope;
    leap_activation *call; /* NULL outside any function */
    int depth;             /* of the statements and expressions that are open */
    int n_expressions;     /* that have been visited */
} leap_interpreter;

/* Interprets the statement, which may be NULL. What it declares goes out of scope afterwards. */
void leap_interpret(leap_interpreter *in, leap_stmt *stmt);
/* The same for a statement of a block, whose declaration stays in scope. */
void leap_interpret_in_block(leap_interpreter *in, leap_stmt *stmt);

/* An analysis brackets each expression with these, so that the limits on calls can count it. */
void leap_interpreter_enter(leap_interpreter *in);
void leap_interpreter_leave(leap_interpreter *in);

void leap_interpreter_bind(leap_interpreter *in, const char *name, void *state);
/* The state of the variable in scope with that name, or NULL. The name may be NULL. */
void *leap_interpreter_look_up(const leap_interpreter *in, const char *name);

/* Begins a call with an empty scope, for the analysis to bind the arguments in. Returns NULL if the
 * function is NULL, has no body, is already being followed, or is past the limits on depth and
 * work. The analysis must then assume the worst of the call. */
leap_activation *leap_interpreter_begin_call(leap_interpreter *in, const leap_function *function,
                                             void *state);
/* Interprets the body of the call that was begun last, and returns to the caller's scope. */
void leap_interpreter_finish_call(leap_interpreter *in);

#endif
