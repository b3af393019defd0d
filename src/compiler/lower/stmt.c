/* Lowers declarations, assignments and control flow. */
#include "compiler/lower/lower_impl.h"
#include "compiler/tree/walk.h"

/* Whether the statement holds one of that kind. A break or continue in a nested loop does not
 * count, since it leaves only that loop. */
static bool contains(const leap_stmt *stmt, leap_stmt_kind kind)
{
    if (!stmt || stmt->kind == kind)
        return stmt != NULL;
    bool is_loop = stmt->kind == LEAP_STMT_WHILE || stmt->kind == LEAP_STMT_FOR ||
                   stmt->kind == LEAP_STMT_FOR_EACH;
    if (is_loop && kind != LEAP_STMT_RETURN)
        return false;
    for (int i = 0; i < stmt->n_statements; i++)
        if (contains(stmt->statements[i], kind))
            return true;
    return contains(stmt->body, kind) || contains(stmt->otherwise, kind);
}

bool leap_contains_return(const leap_stmt *stmt)
{
    return contains(stmt, LEAP_STMT_RETURN);
}

static bool may_leave(const leap_stmt *stmt)
{
    return contains(stmt, LEAP_STMT_RETURN) || contains(stmt, LEAP_STMT_BREAK) ||
           contains(stmt, LEAP_STMT_CONTINUE);
}

bool leap_always_leaves(const leap_stmt *stmt)
{
    if (!stmt)
        return false;
    if (stmt->kind == LEAP_STMT_IF)
        return leap_always_leaves(stmt->body) && leap_always_leaves(stmt->otherwise);
    for (int i = 0; i < stmt->n_statements; i++)
        if (leap_always_leaves(stmt->statements[i]))
            return true;
    return stmt->kind == LEAP_STMT_RETURN || stmt->kind == LEAP_STMT_BREAK ||
           stmt->kind == LEAP_STMT_CONTINUE;
}

static leap_node *open_unless(leap_lowering *l, leap_node *flag)
{
    return leap_ir_open(&l->b, LEAP_OP_IF,
                        leap_ir_unary(&l->b, LEAP_OP_NOT, leap_ir_load(&l->b, flag, NULL)));
}

/* Lowers return, break or continue: it sets the flags of each body that it leaves. */
static void leave(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value *result = stmt->value ? leap_lower_expr(l, stmt->value) : NULL;
    leap_node *yes = leap_ir_bool(l->ir, true);
    for (const leap_exit *exit = l->exit; exit; exit = exit->outer) {
        leap_ir_write(&l->b, LEAP_OP_STORE, exit->skips, NULL, yes);
        if (exit->stops && stmt->kind != LEAP_STMT_CONTINUE)
            leap_ir_write(&l->b, LEAP_OP_STORE, exit->stops, NULL, yes);
        if (exit->outcome && result)
            leap_outcome_deliver(l, exit->outcome, result);
        if (stmt->kind != LEAP_STMT_RETURN)
            break;
    }
}

/* Lowers an if statement. If its first branch always leaves, the caller passes the statements that
 * follow as `rest`. They go into the else branch, and so need no flag. */
static void lower_if(leap_lowering *l, const leap_stmt *stmt, int n_rest, leap_stmt *const *rest)
{
    leap_node *condition = leap_value_truth(l, leap_lower_expr(l, stmt->value));
    leap_node *branch = leap_ir_open(&l->b, LEAP_OP_IF, condition);
    if (!leap_ir_is_constant(condition, 0))
        leap_lower_statement(l, stmt->body);
    l->b = leap_builder_inside(l->ir, branch->otherwise);
    if (!leap_ir_is_constant(condition, 1)) {
        if (stmt->otherwise)
            leap_lower_statement(l, stmt->otherwise);
        leap_lower_statements(l, n_rest, rest);
    }
    leap_ir_close(&l->b, branch);
}

void leap_lower_statements(leap_lowering *l, int n_statements, leap_stmt *const *statements)
{
    for (int i = 0; i < n_statements; i++) {
        const leap_stmt *stmt = statements[i];
        int n_rest = n_statements - i - 1;
        if (stmt->kind == LEAP_STMT_IF && leap_always_leaves(stmt->body) &&
            !may_leave(stmt->otherwise)) {
            leap_set_span(l, stmt->span);
            leap_lower_enter(l);
            lower_if(l, stmt, n_rest, statements + i + 1);
            leap_lower_leave(l);
            return;
        }
        leap_lower_statement(l, stmt);
        if (n_rest == 0 || !l->exit || !may_leave(stmt))
            continue;
        if (!leap_always_leaves(stmt)) {
            leap_node *branch = open_unless(l, l->exit->skips);
            leap_lower_enter(l);
            leap_lower_statements(l, n_rest, statements + i + 1);
            leap_lower_leave(l);
            leap_ir_close(&l->b, branch);
        }
        return;
    }
}

leap_node *leap_new_flag(leap_lowering *l, const char *name)
{
    return leap_ir_slot(&l->b, name, leap_ir_bool(l->ir, false));
}

/* `item` is the value of the loop's variable, or NULL in a while loop. `stops` is the flag that a
 * break sets. */
static void lower_loop_body(leap_lowering *l, const leap_stmt *loop, const leap_value *item,
                            leap_node *stops)
{
    leap_local *locals = l->locals;
    leap_format outer_label = l->loop_label;
    leap_node *number = loop->kind == LEAP_STMT_FOR ? item->scalar : NULL;
    if (item)
        leap_bind(l, loop->name, item);
    if (number && !l->library_call)
        l->loop_label = (leap_format){LEAP_FORMAT(l, " (%s = %%v)", loop->name), 1, &number};
    leap_exit exit = {.skips = leap_new_flag(l, "skips"), .stops = stops, .outer = l->exit};
    l->exit = &exit;
    leap_lower_statement(l, loop->body);
    l->exit = exit.outer;
    l->locals = locals;
    l->loop_label = outer_label;
}

static leap_node *lower_condition(leap_lowering *l, const leap_stmt *loop, leap_node *counter)
{
    if (!counter)
        return leap_value_truth(l, leap_lower_expr(l, loop->value));
    leap_node *last = leap_value_scalar(l, leap_lower_expr(l, loop->upper));
    return leap_ir_binary(&l->b, LEAP_OP_LESS_EQUAL, leap_ir_load(&l->b, counter, NULL), last);
}

/* Lowers a while loop or, given the slot that holds its variable, a for loop whose upper bound can
 * change. */
static void lower_while(leap_lowering *l, const leap_stmt *stmt, leap_node *counter)
{
    leap_builder *b = &l->b;
    leap_node *stops = leap_new_flag(l, "stops"), *goes_on = leap_new_flag(l, "goes_on");
    leap_ir_write(b, LEAP_OP_STORE, goes_on, NULL, lower_condition(l, stmt, counter));
    leap_node *loop = leap_ir_open(b, LEAP_OP_WHILE, goes_on);
    lower_loop_body(l, stmt, counter ? leap_value_of(l, leap_ir_load(b, counter, NULL)) : NULL,
                    stops);
    if (counter)
        leap_ir_write(b, LEAP_OP_ADD_TO, counter, NULL, leap_ir_int(l->ir, 1));
    leap_ir_write(b, LEAP_OP_STORE, goes_on, NULL, leap_ir_bool(l->ir, false));
    open_unless(l, stops);
    leap_ir_write(b, LEAP_OP_STORE, goes_on, NULL, lower_condition(l, stmt, counter));
    leap_ir_close(b, loop);
}

/* Opens a FOR. After a break or return its remaining iterations do nothing, so it stays a counted
 * loop. */
static leap_node *open_counted(leap_lowering *l, const leap_stmt *stmt, leap_node *count,
                               leap_node *stops)
{
    leap_node *loop = leap_ir_open(&l->b, LEAP_OP_FOR, count);
    if (contains(stmt->body, LEAP_STMT_BREAK) || contains(stmt->body, LEAP_STMT_RETURN))
        open_unless(l, stops);
    return loop;
}

/* Whether the code from start up to the loop could give another result after an iteration. */
static bool can_change(const leap_lowering *l, leap_node *start, leap_node *loop)
{
    for (leap_node *node = start; node != loop; node = leap_ir_walk(node, NULL)) {
        const leap_node *read = leap_ir_read_memory(node);
        if (node->op == LEAP_OP_RANDOM || (read && read == l->running_total) ||
            (read && read != l->n_random && leap_ir_writes(loop, read)))
            return true;
    }
    return false;
}

/* CmdStan evaluates the upper bound before every iteration. The loop is first lowered with the
 * bound evaluated once. If the body turns out to affect the bound, it is lowered again as a while
 * loop. */
static void lower_for(leap_lowering *l, const leap_stmt *stmt)
{
    leap_builder *b = &l->b;
    leap_node *first = leap_value_scalar(l, leap_lower_expr(l, stmt->lower));
    leap_node *stops = leap_new_flag(l, "stops");
    leap_node *last = leap_value_scalar(l, leap_lower_expr(l, stmt->upper));
    leap_node *count = leap_ir_offset(b, leap_ir_binary(b, LEAP_OP_SUBTRACT, last, first), 1);
    leap_node *loop = open_counted(l, stmt, count, stops);
    lower_loop_body(l, stmt, leap_value_of(l, leap_ir_binary(b, LEAP_OP_ADD, loop, first)), stops);
    leap_ir_close(b, loop);
    if (!can_change(l, stops, loop))
        return;
    while (stops->next != b->before)
        leap_ir_remove(stops->next);
    leap_set_span(l, stmt->span);
    leap_node *counter = leap_ir_slot(b, stmt->name, leap_ir_int(l->ir, 0));
    counter->declaration = l->library_call ? NULL : stmt;
    leap_ir_write(b, LEAP_OP_STORE, counter, NULL, first);
    lower_while(l, stmt, counter);
}

/* Whether the expression mentions a variable that an assignment to `place` changes. */
static bool is_part_of(const leap_expr *place, const leap_expr *expr)
{
    if (place->kind != LEAP_EXPR_TUPLE)
        return leap_tree_mentions(expr, leap_base_name(place));
    for (int i = 0; i < place->n_args; i++)
        if (is_part_of(place->args[i], expr))
            return true;
    return false;
}

/* Whether the statement assigns to a variable that the expression reads. */
static bool alters(const leap_stmt *stmt, const leap_expr *expr)
{
    if (!stmt || stmt->kind == LEAP_STMT_ASSIGN)
        return stmt && is_part_of(stmt->place, expr);
    for (int i = 0; i < stmt->n_statements; i++)
        if (alters(stmt->statements[i], expr))
            return true;
    return alters(stmt->body, expr) || alters(stmt->otherwise, expr);
}

/* As in CmdStan, a loop over a variable sees the changes that its body makes to it, and a loop over
 * any other expression runs over a copy. The loop's item is always a copy. */
static void lower_for_each(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value *container = leap_lower_expr(l, stmt->value);
    bool is_altered = alters(stmt->body, stmt->value);
    if (is_altered && stmt->value->kind != LEAP_EXPR_VARIABLE)
        container = leap_value_copy(l, container);
    else if (!l->library_call)
        container = leap_value_reusable(l, container);
    if (container->type.array_rank == 0)
        container = leap_value_flatten(l, container, leap_plain_type(LEAP_TYPE_VECTOR));
    leap_node *stops = leap_new_flag(l, "stops");
    leap_node *loop = open_counted(l, stmt, container->dims[0], stops);
    const leap_value *item = leap_value_force(l, leap_value_at(l, container, 1, &loop));
    lower_loop_body(l, stmt, is_altered ? leap_value_copy(l, item) : item, stops);
    leap_ir_close(&l->b, loop);
}

void leap_lower_declaration(leap_lowering *l, const leap_sized_variable *variable)
{
    const leap_stmt *declaration = variable->declaration;
    leap_set_span(l, declaration->span);
    /* A variable is in scope in its own value, where it is still unassigned. */
    bool reads_itself =
        leap_tree_mentions(declaration->value, declaration->name) && !l->library_call;
    const leap_value *value =
        declaration->value && !reads_itself ? leap_lower_expr(l, declaration->value) : NULL;
    const leap_value **leaves = leap_new_leaves(l, declaration->declared->type);
    for (int i = 0; i < variable->n_leaves; i++)
        leaves[i] = leap_leaf_allocate(l, &variable->leaves[i], value != NULL);
    const leap_value *place = leap_value_of_leaves(l, declaration->declared->type, leaves);
    leap_bind(l, declaration->name, place);
    if (declaration->value)
        leap_value_assign(l, place, value ? value : leap_lower_expr(l, declaration->value),
                          declaration->name);
}

static void lower_assignment(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value *value = leap_lower_expr(l, stmt->value);
    const leap_value *place = leap_lower_place(l, stmt->place);
    if (stmt->op != LEAP_OPERATOR_NONE)
        value = leap_lower_binary(l, stmt->op, leap_value_force(l, place), value);
    leap_value_assign(l, place, value, leap_base_name(stmt->place));
}

void leap_lower_statement(leap_lowering *l, const leap_stmt *stmt)
{
    leap_local *locals = l->locals;
    leap_set_span(l, stmt->span);
    leap_lower_enter(l);
    switch (stmt->kind) {
    case LEAP_STMT_DECLARE: {
        leap_sized_variable variable = leap_lower_sizes(l, stmt);
        leap_lower_declaration(l, &variable);
        locals = l->locals;
        break;
    }
    case LEAP_STMT_ASSIGN:
        lower_assignment(l, stmt);
        break;
    case LEAP_STMT_CALL:
        leap_lower_expr(l, stmt->value);
        break;
    case LEAP_STMT_IF:
        lower_if(l, stmt, 0, NULL);
        break;
    case LEAP_STMT_WHILE:
        lower_while(l, stmt, NULL);
        break;
    case LEAP_STMT_FOR:
        lower_for(l, stmt);
        break;
    case LEAP_STMT_FOR_EACH:
        lower_for_each(l, stmt);
        break;
    case LEAP_STMT_BLOCK:
        leap_lower_statements(l, stmt->n_statements, stmt->statements);
        break;
    case LEAP_STMT_RETURN:
    case LEAP_STMT_BREAK:
    case LEAP_STMT_CONTINUE:
        leave(l, stmt);
        break;
    case LEAP_STMT_TILDE:
        leap_lower_tilde(l, stmt);
        break;
    case LEAP_STMT_TARGET:
    case LEAP_STMT_JACOBIAN:
        leap_lower_increment(l, stmt);
        break;
    case LEAP_STMT_PRINT:
        leap_lower_print(l, stmt);
        break;
    default:
        leap_lower_failure(l, stmt);
    }
    leap_lower_leave(l);
    l->locals = locals;
}
