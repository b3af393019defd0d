/* The provenance of variables, through statements and calls. A loop's body is visited twice, so
 * that its start sees what its end assigns. A fixed point would make a value's key depend on the
 * other statements of its loop, which another program may lack. */
#include <limits.h>

#include "compiler/provenance/provenance_impl.h"

leap_provenance_variable *leap_provenance_bind(leap_provenance_finder *f, const char *name,
                                               leap_type type, leap_origin origin)
{
    leap_provenance_variable *variable = LEAP_NEW(f->arena, leap_provenance_variable, 1);
    *variable = (leap_provenance_variable){name, type, origin, .control = f->control};
    leap_interpreter_bind(&f->in, name, variable);
    return variable;
}

/* A promoted value has no term, since an int in its place would divide otherwise. */
static leap_origin convert(leap_origin origin, leap_type from, leap_type to)
{
    if (!leap_type_equal(from, to)) {
        origin.key = leap_digest_add(origin.key, to.kind);
        origin.term = NULL;
    }
    return origin;
}

/* Makes the value depend on the branches and loops around the statement, out to `end`. */
static leap_origin add_control(leap_provenance_finder *f, leap_origin value,
                               const leap_enclosing *end)
{
    for (const leap_enclosing *c = f->control; c != end; c = c->outer) {
        const leap_origin before = value;
        value = leap_origin_choose(f, value, &c->origin);
        leap_variate_condition(f, &value, &c->origin);
        /* As in `if (y[n] > 0) is_positive[n] = 1`. */
        if (!c->loop && before.variate.sources.count == 0 && before.observed.count == 0)
            value.variate = c->origin.variate;
    }
    return value;
}

static bool reads_itself(const leap_provenance_finder *f, const leap_stmt *stmt,
                         const leap_provenance_variable *variable)
{
    bool is_any = stmt->op != LEAP_OPERATOR_NONE || leap_tree_mentions(stmt->value, variable->name);
    for (const leap_enclosing *c = f->control; c != variable->control; c = c->outer)
        is_any |= leap_tree_mentions(c->condition, variable->name);
    return is_any;
}

/* Records, for each loop around an assignment, whether its iterations write the same element, and
 * whether they accumulate in it. */
static void note_folds(leap_provenance_finder *f, leap_provenance_variable *variable,
                       bool is_recurrence, const leap_origin *place, leap_set counted,
                       leap_origin *value)
{
    for (const leap_enclosing *c = f->control; c != variable->control; c = c->outer) {
        leap_loop_facts *loop = c->loop;
        if (!loop || leap_set_has(counted, loop))
            continue;
        loop->reused = leap_set_with(f->arena, loop->reused, variable);
        if (is_recurrence)
            value->loops = leap_set_with(f->arena, value->loops, loop);
        if (loop->is_over_rows && leap_set_has(value->loops, loop) &&
            (is_recurrence || !leap_set_has(place->loops, loop)))
            loop->folded = leap_set_with(f->arena, loop->folded, variable);
    }
}

/* A variable that starts as a row but is written again, as in a recurrence, does not stand for that
 * row. */
static bool is_written_once(const leap_provenance_finder *f, const char *name)
{
    return leap_tree_count_writes(
               f->in.call ? f->in.call->function->body : f->found.ast->blocks[f->block], name) == 1;
}

/* Returns the variable that the place is a part of. */
static leap_provenance_variable *assign(leap_provenance_finder *f, const leap_stmt *stmt,
                                        leap_expr *place, leap_origin value)
{
    leap_provenance_variable *variable =
        leap_interpreter_look_up(&f->in, leap_tree_base_name(place));
    leap_origin indices = {0};
    bool is_rank = false;   /* as in `rank[order[n]] = n` */
    leap_set counted = {0}; /* the loops that give each iteration its own element */
    for (const leap_expr *part = place; part->kind != LEAP_EXPR_VARIABLE; part = part->args[0]) {
        for (int i = 0; i < part->n_indices; i++) {
            const leap_origin index = leap_provenance_index(f, part->indices[i].first);
            indices = leap_origin_choose(f, indices, &index);
            indices.variate = leap_variate_pick(f, indices.variate, &index);
            is_rank |=
                index.is_order && !value.is_direct && leap_set_intersects(value.loops, index.loops);
            counted = index.is_direct ? counted : leap_set_union(f->arena, counted, index.loops);
        }
    }
    leap_variate_place(f, &value, &indices);
    if (place->kind != LEAP_EXPR_VARIABLE) {
        value = leap_origin_choose(f, value, &indices);
        if (is_rank && value.parameters.count == 0)
            leap_reduced_note_ranks(f, stmt, stmt->span, variable->type, &value);
        value = leap_origin_join(f, value, &variable->origin);
        value.row_axes = variable->origin.row_axes;
    }
    value = add_control(f, value, variable->control);
    note_folds(f, variable, reads_itself(f, stmt, variable), &indices, counted, &value);
    value.is_row = value.is_row && is_written_once(f, variable->name);
    variable->origin = value;
    variable->n_writes++;
    variable->written_in = f->statement;
    variable->last_write = f->clock > variable->last_write ? f->clock : variable->last_write;
    return variable;
}

static void assign_members(leap_provenance_finder *f, const leap_stmt *stmt, leap_expr *place,
                           leap_origin value)
{
    value.term = NULL;
    for (int i = 0; place->kind == LEAP_EXPR_TUPLE && i < place->n_args; i++) {
        value.key = leap_digest_add(value.key, (uint64_t)i);
        assign_members(f, stmt, place->args[i], value);
    }
    if (place->kind != LEAP_EXPR_TUPLE)
        assign(f, stmt, place, value)->last_write = INT_MAX;
}

static void visit_assignment(leap_provenance_finder *f, leap_stmt *stmt)
{
    if (stmt->place->kind == LEAP_EXPR_TUPLE) {
        assign_members(f, stmt, stmt->place, leap_provenance_expr(f, stmt->value));
        return;
    }
    leap_provenance_variable *variable =
        leap_interpreter_look_up(&f->in, leap_tree_base_name(stmt->place));
    const leap_provenance_variable *outer = f->assigned;
    const int n_random = f->n_random;
    f->assigned = variable;
    leap_origin value = leap_provenance_expr(f, stmt->value);
    if (stmt->op != LEAP_OPERATOR_NONE) {
        leap_expr *operation = leap_tree_binary(
            f->arena, leap_tree_copy_node(f->arena, stmt->place), stmt->op, stmt->value);
        operation->type = stmt->place->type;
        const leap_origin old = leap_provenance_expr(f, operation->args[0]);
        value = leap_provenance_operation(f, operation, (leap_origin[]){old, value});
        /* `m /= N` is written out, so that a value can stand for `m / N`, or for the `m` that is
         * read and not for the one that is assigned to. */
        for (int i = 0; i < f->found.n_reduced; i++) {
            const leap_expr *reduced = f->found.reduced[i]->expr;
            if (reduced == operation || reduced == operation->args[0]) {
                stmt->op = LEAP_OPERATOR_NONE;
                stmt->value = operation;
            }
        }
    }
    f->assigned = outer;
    assign(f, stmt, stmt->place,
           stmt->op ? value : convert(value, stmt->value->type, stmt->place->type));
    /* Leaving out a random number would change those after it. */
    if (f->n_random != n_random)
        variable->last_write = INT_MAX;
}

static void add_to_target(leap_provenance_finder *f, leap_origin term)
{
    term = add_control(f, term, NULL);
    leap_reduced_mark_used(term.reduced, false);
    f->found.target = leap_origin_join(f, f->found.target, &term);
}

/* The bounds of a truncation, or of a parameter, pass on only the reductions that they use. */
static void add_bound_to_target(leap_provenance_finder *f, leap_expr *bound)
{
    if (bound)
        add_to_target(f, (leap_origin){.reduced = leap_provenance_expr(f, bound).reduced});
}

static void visit_declaration(leap_provenance_finder *f, leap_stmt *stmt)
{
    const leap_sized_type *declared = stmt->declared;
    const bool is_parameter = f->block == LEAP_BLOCK_PARAMETERS && !f->in.call;
    leap_provenance_variable *variable =
        leap_provenance_bind(f, stmt->name, declared->type, (leap_origin){0});
    for (int d = 0; d < declared->n_sizes && d < 32; d++) {
        const leap_origin size = leap_provenance_index(f, declared->sizes[d]);
        variable->row_axes |= (uint32_t)(size.counts.count > 0) << d;
        variable->counts = leap_set_union(f->arena, variable->counts, size.counts);
        if (is_parameter) {
            leap_reduced_mark_used(size.reduced, true);
            add_to_target(f, (leap_origin){.reduced = size.reduced});
        }
    }
    leap_expr *bounds[] = {declared->lower, declared->upper, declared->offset,
                           declared->multiplier};
    for (size_t i = 0; is_parameter && i < LEAP_COUNT(bounds); i++)
        add_bound_to_target(f, bounds[i]);
    if (is_parameter) {
        variable->origin.parameters = leap_provenance_add_parameter(f, (leap_set){0}, stmt->name);
        variable->origin.key = leap_digest_add_text(1, stmt->name);
    }
    const int n_random = f->n_random;
    if (stmt->value)
        variable->origin =
            convert(leap_provenance_expr(f, stmt->value), stmt->value->type, declared->type);
    variable->origin.is_row = variable->origin.is_row && is_written_once(f, stmt->name);
    variable->written_in = f->statement;
    variable->last_write = f->n_random == n_random ? f->clock : INT_MAX;
}

/* In `if (x[n] > most) most = x[n];`, the condition is a part of the assignment. */
static leap_origin visit_condition(leap_provenance_finder *f, const leap_stmt *branch)
{
    const leap_stmt *body =
        branch->body->n_statements == 1 ? branch->body->statements[0] : branch->body;
    const leap_provenance_variable *outer = f->assigned;
    if (body->kind == LEAP_STMT_ASSIGN && !branch->otherwise)
        f->assigned = leap_interpreter_look_up(&f->in, leap_tree_base_name(body->place));
    const leap_origin origin = leap_provenance_expr(f, branch->value);
    f->assigned = outer;
    return origin;
}

/* Both sides start from the variables as they are, and what either writes is joined afterwards. */
static void visit_branch(leap_provenance_finder *f, leap_stmt *stmt)
{
    leap_enclosing control = {f->control, visit_condition(f, stmt), .condition = stmt->value};
    struct saved {
        leap_provenance_variable *variable;
        leap_origin origin; /* before the branch, and then after its first side */
        int n_writes;
    };
    int count = 0;
    for (const leap_binding *b = f->in.scope; b; b = b->outer)
        count++;
    struct saved *saved = LEAP_NEW(f->arena, struct saved, (size_t)count);
    const leap_binding *binding = f->in.scope;
    for (int i = 0; i < count; i++, binding = binding->outer) {
        leap_provenance_variable *variable = binding->state;
        saved[i] = (struct saved){variable, variable->origin, variable->n_writes};
    }
    f->control = &control;
    leap_interpret(&f->in, stmt->body);
    for (struct saved *s = saved; s < saved + count; s++) {
        const leap_origin before = s->origin;
        s->origin = s->variable->origin;
        s->variable->origin = before;
    }
    control.origin.key++;
    leap_interpret(&f->in, stmt->otherwise);
    f->control = control.outer;
    for (const struct saved *s = saved; s < saved + count; s++)
        if (s->variable->n_writes != s->n_writes)
            s->variable->origin = leap_origin_join(f, s->variable->origin, &s->origin);
}

/* Binds the variable of a for loop, and gives what its range comes from. */
static leap_origin open_loop(leap_provenance_finder *f, leap_stmt *stmt, leap_loop_facts *loop)
{
    leap_origin range, item;
    leap_type type = {.kind = LEAP_TYPE_INT};
    if (stmt->kind == LEAP_STMT_FOR) {
        const leap_origin first = leap_provenance_index(f, stmt->lower),
                          last = leap_provenance_index(f, stmt->upper);
        item = range = leap_origin_choose(f, first, &last);
        item.counts = (leap_set){0};
        item.variate = (leap_variate){
            .order = first.counts.count > 0 ? leap_digest_of(1, LEAP_OPERATOR_ADD) : 0};
        item.has_first = first.has_first;
        item.term = loop->index;
        loop->counts = last.counts;
        loop->first = first.first;
        loop->is_whole = range.loops.count == 0 && !range.is_direct;
        loop->is_over_rows = last.counts.count > 0 || last.has_values;
        loop->last =
            first.has_first && first.first > 0 && range.loops.count == 0 ? last.term : NULL;
    } else {
        item = leap_provenance_expr(f, stmt->value);
        range = (leap_origin){.key = item.key, .loops = item.loops};
        loop->is_over_rows =
            stmt->kind == LEAP_STMT_WHILE ? item.counts.count > 0 : item.row_axes & 1;
        loop->counts = loop->is_over_rows ? leap_origin_row_counts(f, &item) : (leap_set){0};
        item.row_axes = stmt->value->type.array_rank > 0 ? item.row_axes >> 1 : 0;
        item.term = NULL;
    }
    loop->is_free = leap_counts_are_free(loop->counts);
    item.loops = leap_set_with(f->arena, item.loops, loop);
    if (stmt->kind == LEAP_STMT_WHILE)
        return (leap_origin){.key = item.key, .reduced = item.reduced};
    leap_provenance_bind(f, stmt->name, type, item);
    return range;
}

static void close_loop(leap_provenance_finder *f, const leap_enclosing *control)
{
    const leap_loop_facts *loop = control->loop;
    for (const leap_binding *binding = f->in.scope; binding; binding = binding->outer) {
        leap_provenance_variable *b = binding->state;
        /* With one value in the place of its maximum, `while (max(z) > 1)` would never end. */
        LEAP_EACH_IN (leap_reduced, r, control->origin.reduced)
            if (leap_set_has(loop->reused, b) && leap_tree_mentions(control->condition, b->name) &&
                leap_tree_mentions(r->expr, b->name))
                r->expr = NULL;
        b->origin.loops = leap_set_without(f->arena, b->origin.loops, loop);
        if (leap_set_has(loop->reused, b) && b->last_write < f->clock)
            b->last_write = f->clock;
        if (leap_set_has(loop->folded, b))
            leap_reduced_note_fold(f, loop, b);
    }
}

static void visit_loop(leap_provenance_finder *f, leap_stmt *stmt)
{
    leap_loop_facts *loop = LEAP_NEW(f->arena, leap_loop_facts, 1);
    loop->stmt = stmt;
    loop->index =
        leap_tree_variable(f->arena, stmt->span, leap_arena_format(f->arena, "loop.%d", f->clock),
                           (leap_type){.kind = LEAP_TYPE_INT});
    leap_enclosing control = {f->control, open_loop(f, stmt, loop),
                              stmt->kind == LEAP_STMT_WHILE ? stmt->value : NULL, loop};
    f->control = &control;
    const int clock = f->clock;
    const bool is_repeated = ++f->loop_depth <= LEAP_MAX_REPEATED_LOOPS;
    for (int pass = 0; pass <= is_repeated; pass++) {
        f->clock = clock;
        leap_interpret(&f->in, stmt->body);
    }
    f->loop_depth--;
    f->control = control.outer;
    close_loop(f, &control);
}

static void visit_return(leap_provenance_finder *f, const leap_stmt *stmt)
{
    leap_provenance_call *call = f->in.call->state;
    const leap_origin given = convert(leap_provenance_expr(f, stmt->value), stmt->value->type,
                                      f->in.call->function->result);
    leap_origin value = add_control(f, given, call->control);
    for (const leap_enclosing *c = f->control; c != call->control; c = c->outer)
        value.loops = leap_set_without(f->arena, value.loops, c->loop);
    call->result = call->n_returns++ == 0 ? value : leap_origin_join(f, call->result, &value);
}

static void visit(void *finder, leap_stmt *stmt)
{
    leap_provenance_finder *f = finder;
    f->clock++;
    switch (stmt->kind) {
    case LEAP_STMT_DECLARE:
        visit_declaration(f, stmt);
        break;
    case LEAP_STMT_ASSIGN:
        visit_assignment(f, stmt);
        break;
    case LEAP_STMT_TILDE:
    case LEAP_STMT_TARGET:
    case LEAP_STMT_JACOBIAN:
        add_to_target(f, leap_provenance_expr(f, stmt->value));
        add_bound_to_target(f, stmt->lower);
        add_bound_to_target(f, stmt->upper);
        break;
    case LEAP_STMT_IF:
        visit_branch(f, stmt);
        break;
    case LEAP_STMT_WHILE:
    case LEAP_STMT_FOR:
    case LEAP_STMT_FOR_EACH:
        visit_loop(f, stmt);
        break;
    case LEAP_STMT_RETURN:
        if (stmt->value)
            visit_return(f, stmt);
        break;
    case LEAP_STMT_CALL:
        leap_provenance_expr(f, stmt->value);
        break;
    default:
        break;
    }
}

/* Gives the call its own copy of its function, in which expressions can be replaced for that call
 * alone. */
static const leap_function *own_function(leap_provenance_finder *f, leap_expr *use)
{
    for (int i = 0; i < f->found.ast->n_functions; i++) {
        if (f->found.ast->functions[i] != use->function)
            continue;
        leap_function *copy = LEAP_NEW(f->arena, leap_function, 1);
        *copy = *use->function;
        copy->body = leap_tree_copy(f->arena, copy->body);
        use->function = copy;
    }
    return use->function;
}

bool leap_provenance_function(leap_provenance_finder *f, leap_expr *use, const leap_origin *args,
                              leap_expr *const *given, leap_origin *result)
{
    leap_provenance_call state = {.control = f->control};
    leap_activation *call = leap_interpreter_begin_call(&f->in, use->function, &state);
    if (!call)
        return false;
    call->function = own_function(f, use);
    const int n_before = f->found.n_reduced;
    for (int i = 0; i < call->function->n_arguments; i++) {
        const leap_argument *argument = &call->function->arguments[i];
        leap_provenance_bind(f, argument->name, argument->type,
                             convert(args[i], given[i]->type, argument->type));
    }
    leap_interpreter_finish_call(&f->in);
    /* The inner calls would not see a value that replaced an expression of this one. */
    for (int i = n_before; call->is_recursive && i < f->found.n_reduced; i++)
        f->found.reduced[i]->is_recurring = true;
    *result = state.result;
    return true;
}

/* A stored value can replace a variable of the transformed data if nothing reads it before its last
 * write. */
static void mark_replaceable_variables(leap_provenance_finder *f)
{
    for (int i = 0; i < f->found.n_reduced; i++) {
        leap_reduced *r = f->found.reduced[i];
        r->expr = r->is_recurring ? NULL : r->expr;
        for (const leap_binding *binding = f->in.scope; binding; binding = binding->outer) {
            leap_provenance_variable *b = binding->state;
            if (r->node != b)
                continue;
            r->key = b->origin.key;
            const bool is_plain = b->type.kind <= LEAP_TYPE_MATRIX;
            const bool has_rows =
                leap_counts_are_free(b->counts) ||
                leap_set_intersects(b->counts, leap_origin_row_counts(f, &b->origin));
            if (is_plain && !has_rows && leap_origin_is_reduced(&b->origin) &&
                b->last_write < b->first_read)
                r->declaration = b->declaration;
        }
    }
}

static void visit_block(leap_provenance_finder *f, leap_block_kind kind)
{
    const leap_stmt *block = f->found.ast->blocks[kind];
    leap_binding *before = f->in.scope;
    f->block = kind;
    for (int i = 0; i < block->n_statements; i++) {
        leap_stmt *stmt = block->statements[i];
        leap_interpret_in_block(&f->in, stmt);
        if (kind == LEAP_BLOCK_TRANSFORMED_DATA && stmt->declared) {
            leap_provenance_variable *variable = f->in.scope->state;
            variable->declaration = stmt;
        }
        f->statement += kind == LEAP_BLOCK_TRANSFORMED_DATA;
    }
    if (kind == LEAP_BLOCK_MODEL)
        f->in.scope = before;
    if (kind == LEAP_BLOCK_TRANSFORMED_DATA)
        return;
    for (const leap_binding *binding = f->in.scope; binding != before; binding = binding->outer) {
        const leap_provenance_variable *variable = binding->state;
        LEAP_APPEND(f->arena, f->found.results, f->found.n_results,
                    ((leap_draw_origin){variable->name, variable->origin}));
    }
}

leap_provenance leap_provenance_find(leap_arena *arena, const leap_ast *ast, const leap_ast *fit)
{
    leap_provenance_finder *f = LEAP_NEW(arena, leap_provenance_finder, 1);
    *f = (leap_provenance_finder){arena,
                                  {arena, f, .visit = visit},
                                  {.ast = LEAP_NEW(arena, leap_ast, 1)},
                                  .computed_count = {.is_free = true}};
    *f->found.ast = *ast;
    for (leap_block_kind kind = LEAP_BLOCK_TRANSFORMED_DATA; kind < LEAP_N_BLOCKS; kind++)
        f->found.ast->blocks[kind] = leap_tree_copy(arena, ast->blocks[kind]);
    leap_provenance_data(f, fit);
    for (leap_block_kind kind = LEAP_BLOCK_TRANSFORMED_DATA; kind < LEAP_N_BLOCKS; kind++)
        visit_block(f, kind);
    leap_reduced_mark_implied(f);
    mark_replaceable_variables(f);
    return f->found;
}

const leap_origin *leap_provenance_of(const leap_provenance *provenance, const char *name)
{
    for (int i = 0; i < provenance->n_results; i++)
        if (strcmp(provenance->results[i].name, name) == 0)
            return &provenance->results[i].origin;
    return NULL;
}
