/* Inlines a function of the program or of the library. */
#include "compiler/lower/routine.h"
#include "compiler/provenance/reductions.h"

enum { MAX_INLINING_DEPTH = 100 };

/* Whether the body's only return is its last statement, so that no paths need merging. */
static bool returns_only_at_end(const leap_stmt *body)
{
    int last = body->n_statements - 1;
    for (int i = 0; i < last; i++)
        if (leap_contains_return(body->statements[i]))
            return false;
    return last >= 0 && body->statements[last]->kind == LEAP_STMT_RETURN &&
           body->statements[last]->value;
}

/* Returns the function's result. The loop runs twice for a container: see outcome.c. */
static const leap_value *lower_body(leap_lowering *l, const leap_function *function)
{
    const leap_stmt *body = function->body;
    if (returns_only_at_end(body)) {
        l->exit = NULL;
        leap_lower_statements(l, body->n_statements - 1, body->statements);
        const leap_value *result =
            leap_lower_expr(l, body->statements[body->n_statements - 1]->value);
        return leap_value_promote(l, result, function->result);
    }
    if (function->result.kind == LEAP_TYPE_ANY)
        LEAP_REFUSE(l, "%s returns `any`, so it needs one return, at its end", function->name);
    leap_outcome outcome;
    leap_outcome_open(l, &outcome, function->result);
    const leap_value *result = NULL;
    while (!result) {
        leap_exit exit = {.outcome = &outcome};
        exit.skips = leap_new_flag(l, "returned");
        l->exit = &exit;
        leap_lower_statement(l, body);
        l->exit = NULL;
        if (function->result.kind != LEAP_TYPE_VOID && !leap_always_leaves(body))
            leap_add_check(
                l, leap_ir_load(&l->b, exit.skips, NULL), LEAP_FAILURE_FATAL,
                (leap_format){.format = LEAP_FORMAT(l, "%s ended without returning a value",
                                                    function->name)});
        result = leap_outcome_close(l, &outcome);
    }
    return result;
}

const leap_value *leap_inline(leap_lowering *l, const leap_function *function,
                              const leap_value *const *args)
{
    leap_inlining inlining = {function, l->inlining ? l->inlining->depth + 1 : 1, l->inlining,
                              true};
    for (const leap_inlining *caller = l->inlining; caller; caller = caller->outer)
        if (caller->function == function)
            return leap_call_recursive(l, function, args);
    if (inlining.depth > MAX_INLINING_DEPTH)
        LEAP_REFUSE(l, "calls can be nested at most %d deep", MAX_INLINING_DEPTH);

    leap_local *locals = l->locals;
    leap_exit *exit = l->exit;
    leap_span span = l->b.span;
    /* A function sees only its arguments, and the variables that the compiler added. */
    l->locals = NULL;
    for (const leap_local *s = l->library_call ? NULL : locals; s; s = s->outer)
        if (leap_is_added_name(s->name))
            leap_bind(l, s->name, s->value);
    for (int i = 0; i < function->n_arguments; i++) {
        const leap_argument *argument = &function->arguments[i];
        const leap_value *value = leap_value_promote(l, args[i], argument->type);
        if (argument->type.kind != LEAP_TYPE_ANY)
            value = leap_value_reusable(l, value);
        bool is_data = args[i]->is_data || leap_type_is_discrete(args[i]->type);
        inlining.has_only_data &= is_data;
        leap_bind(l, argument->name, leap_value_as_data(l, value, is_data));
    }
    l->inlining = &inlining;
    const leap_value *result = lower_body(l, function);
    l->inlining = inlining.outer;
    l->locals = locals;
    l->exit = exit;
    l->b.span = span;
    return result;
}
