#include "compiler/tree/interpreter.h"

#include <string.h>

/* Nested calls could exhaust the stack, and calls that branch at each level are exponentially many.
 */
enum { MAX_DEPTH = 1000, MAX_EXPRESSIONS = 200000 };

void leap_interpret_in_block(leap_interpreter *in, leap_stmt *stmt)
{
    leap_binding *scope = in->scope;
    in->depth++;
    in->visit(in->analysis, stmt);
    for (int i = 0; i < stmt->n_statements; i++)
        leap_interpret_in_block(in, stmt->statements[i]);
    in->depth--;
    if (stmt->kind != LEAP_STMT_DECLARE)
        in->scope = scope;
}

void leap_interpret(leap_interpreter *in, leap_stmt *stmt)
{
    leap_binding *scope = in->scope;
    if (stmt)
        leap_interpret_in_block(in, stmt);
    in->scope = scope;
}

void leap_interpreter_enter(leap_interpreter *in)
{
    in->depth++;
    in->n_expressions++;
}

void leap_interpreter_leave(leap_interpreter *in)
{
    in->depth--;
}

void leap_interpreter_bind(leap_interpreter *in, const char *name, void *state)
{
    leap_binding *binding = LEAP_NEW(in->arena, leap_binding, 1);
    *binding = (leap_binding){in->scope, name, state};
    in->scope = binding;
}

void *leap_interpreter_look_up(const leap_interpreter *in, const char *name)
{
    for (const leap_binding *binding = in->scope; name && binding; binding = binding->outer)
        if (strcmp(binding->name, name) == 0)
            return binding->state;
    return NULL;
}

/* An analysis may follow a copy of a function, so definitions are told apart by their place. */
static bool is_same_definition(const leap_function *a, const leap_function *b)
{
    return a->span.file == b->span.file && a->span.line == b->span.line &&
           a->span.column == b->span.column;
}

leap_activation *leap_interpreter_begin_call(leap_interpreter *in, const leap_function *function,
                                             void *state)
{
    if (!function || !function->body)
        return NULL;
    for (leap_activation *open = in->call; open; open = open->caller) {
        if (is_same_definition(open->function, function)) {
            open->is_recursive = true;
            return NULL;
        }
    }
    if (in->depth > MAX_DEPTH || in->n_expressions > MAX_EXPRESSIONS)
        return NULL;
    leap_activation *call = LEAP_NEW(in->arena, leap_activation, 1);
    *call = (leap_activation){in->call, function, in->scope, .state = state};
    in->scope = NULL;
    return in->call = call;
}

void leap_interpreter_finish_call(leap_interpreter *in)
{
    const leap_activation *call = in->call;
    leap_interpret(in, call->function->body);
    in->scope = call->caller_scope;
    in->call = call->caller;
}
