/* Checks statements and blocks, and whether control can reach a function's end. */
#include "lang/checker.h"
#include "lang/lang.h"
#include "lang/types.h"

/* How control leaves a statement. */
typedef enum { MAY_GO_ON, MAY_BREAK, RETURNS } flow;

static flow check_statement(leap_checker *c, leap_stmt *s);

static bool is_jump(const leap_stmt *s)
{
    return s->kind == LEAP_STMT_RETURN || s->kind == LEAP_STMT_BREAK ||
           s->kind == LEAP_STMT_CONTINUE || s->kind == LEAP_STMT_REJECT ||
           s->kind == LEAP_STMT_FATAL_ERROR;
}

static flow check_sequence(leap_checker *c, const leap_stmt *block, leap_variable_role role)
{
    flow result = MAY_GO_ON;
    bool is_settled = false;
    for (int i = 0; i < block->n_statements; i++) {
        leap_stmt *s = block->statements[i];
        flow next = MAY_GO_ON;
        if (s->kind == LEAP_STMT_DECLARE)
            leap_check_declaration(c, s, role,
                                   i > 0 && block->statements[i - 1]->declared == s->declared);
        else
            next = check_statement(c, s);
        if (!is_settled)
            result = next;
        is_settled |= next == MAY_BREAK || is_jump(s);
    }
    return result;
}

bool leap_check_block(leap_checker *c, const leap_stmt *block, leap_variable_role role)
{
    return check_sequence(c, block, role) == RETURNS;
}

static flow check_if(leap_checker *c, leap_stmt *s)
{
    leap_check_condition(c, s->value);
    flow taken = check_statement(c, s->body);
    flow otherwise = s->otherwise ? check_statement(c, s->otherwise) : MAY_GO_ON;
    if (taken == MAY_BREAK || otherwise == MAY_BREAK)
        return MAY_BREAK;
    return taken == otherwise ? taken : MAY_GO_ON;
}

static leap_type element_type(leap_checker *c, leap_expr *container)
{
    leap_type type = leap_check_expression(c, container);
    if (type.array_rank > 0) {
        type.array_rank--;
        return type;
    }
    if (leap_type_kind_rank(type.kind) == 0 || !leap_type_holds(type, LEAP_TYPE_REAL))
        leap_check_mismatch(c, container, "what a loop runs over",
                            "a range 'a:b', an array, or a real vector or matrix");
    return (leap_type){.kind = LEAP_TYPE_REAL};
}

static flow check_loop(leap_checker *c, leap_stmt *s)
{
    leap_declared variable = {
        .span = s->span, .type = {.kind = LEAP_TYPE_INT}, .role = LEAP_VARIABLE_LOOP};
    if (s->kind == LEAP_STMT_WHILE) {
        leap_check_condition(c, s->value);
    } else if (s->kind == LEAP_STMT_FOR) {
        leap_check_int(c, s->lower, "the start of a loop");
        leap_check_int(c, s->upper, "the end of a loop");
    } else {
        variable.type = element_type(c, s->value);
    }
    if (s->name)
        leap_check_declare(c, s->name, variable);
    c->n_loops++;
    flow body = check_statement(c, s->body);
    c->n_loops--;
    bool is_endless =
        s->kind == LEAP_STMT_WHILE && s->value->kind == LEAP_EXPR_INT && s->value->integer != 0;
    return body == RETURNS || (is_endless && body == MAY_GO_ON) ? RETURNS : MAY_GO_ON;
}

static void check_return(leap_checker *c, leap_stmt *s)
{
    const leap_function *f = c->function;
    if (!f)
        leap_source_fail(c->source, s->span, "'return' is allowed only in a function");
    bool is_void = f->result.kind == LEAP_TYPE_VOID;
    if (is_void && s->value)
        leap_source_fail(c->source, s->span, "'%s' is void, so it cannot return a value", f->name);
    if (!is_void && !s->value)
        leap_source_fail(c->source, s->span, "'%s' must return %s", f->name,
                         leap_type_name(c->arena, f->result));
    if (s->value && leap_type_promotion_cost(leap_check_expression(c, s->value), f->result) < 0)
        leap_check_mismatch(c, s->value, leap_arena_format(c->arena, "the result of '%s'", f->name),
                            leap_type_name(c->arena, f->result));
}

static void check_increment(leap_checker *c, leap_stmt *s)
{
    if (s->kind == LEAP_STMT_TARGET)
        leap_check_target_access(c, s->span, "target +=");
    else
        leap_check_jacobian_access(c, s->span, "jacobian +=");
    leap_type_kind scalar = leap_type_kind_scalar(leap_check_expression(c, s->value).kind);
    if (scalar != LEAP_TYPE_INT && scalar != LEAP_TYPE_REAL)
        leap_check_mismatch(c, s->value, "a term of the log density",
                            "a real or a container of reals");
}

static void check_call_statement(leap_checker *c, leap_expr *call)
{
    leap_check_call(c, call);
    if (call->type.kind != LEAP_TYPE_VOID)
        leap_source_fail(c->source, call->span, "the result of '%s' is not used; %s", call->name,
                         leap_name_is_conditional(call->name) ? "write 'target +=' before it"
                                                              : "assign it to a variable");
}

static flow check_unscoped(leap_checker *c, leap_stmt *s)
{
    switch (s->kind) {
    case LEAP_STMT_DECLARE: /* always in a block, which checks it */
        break;
    case LEAP_STMT_ASSIGN:
        leap_check_assignment(c, s);
        break;
    case LEAP_STMT_TILDE:
        leap_check_tilde(c, s);
        break;
    case LEAP_STMT_TARGET:
    case LEAP_STMT_JACOBIAN:
        check_increment(c, s);
        break;
    case LEAP_STMT_CALL:
        check_call_statement(c, s->value);
        break;
    case LEAP_STMT_IF:
        return check_if(c, s);
    case LEAP_STMT_WHILE:
    case LEAP_STMT_FOR:
    case LEAP_STMT_FOR_EACH:
        return check_loop(c, s);
    case LEAP_STMT_BLOCK:
        return check_sequence(c, s, LEAP_VARIABLE_LOCAL);
    case LEAP_STMT_RETURN:
        check_return(c, s);
        return RETURNS;
    case LEAP_STMT_BREAK:
    case LEAP_STMT_CONTINUE:
        if (c->n_loops == 0)
            leap_source_fail(c->source, s->span, "'%s' is allowed only in a loop",
                             s->kind == LEAP_STMT_BREAK ? "break" : "continue");
        return s->kind == LEAP_STMT_BREAK ? MAY_BREAK : MAY_GO_ON;
    case LEAP_STMT_PRINT:
    case LEAP_STMT_REJECT:
    case LEAP_STMT_FATAL_ERROR:
        for (int i = 0; i < s->n_args; i++)
            leap_check_expression(c, s->args[i]);
        return s->kind == LEAP_STMT_PRINT ? MAY_GO_ON : RETURNS;
    }
    return MAY_GO_ON;
}

static flow check_statement(leap_checker *c, leap_stmt *s)
{
    int n_outer = c->n_in_scope;
    flow result = check_unscoped(c, s);
    leap_check_close_scope(c, n_outer);
    return result;
}
