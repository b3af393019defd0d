/* Adds to a fit's transformed data the statements that store its reductions. A variable is stored
 * at the end of the block. An expression is computed once more, from its term, outside the loops,
 * branches and functions that it was in. That must not fail where the program would not have, so
 * only simple terms are taken, under conditions on their sizes. Any other expression is stored
 * where it stands, if the transformed data compute it there just once. */
#include <inttypes.h>

#include "compiler/provenance/provenance_impl.h"
#include "compiler/provenance/reductions.h"

/* The values go into an attribute of the trace, which is read whole. */
enum { MAX_STORED_VALUES = 1 << 20 };

typedef struct {
    leap_arena *arena;
    leap_set seen, chosen; /* leap_reduced */
    leap_expr *condition;  /* NULL, or what the term at hand needs */
} storer;

static void require(storer *s, leap_expr *a, leap_operator op, leap_expr *b)
{
    leap_expr *more = leap_tree_binary(s->arena, a, op, b);
    s->condition =
        s->condition ? leap_tree_binary(s->arena, s->condition, LEAP_OPERATOR_AND, more) : more;
}

static leap_expr *count(const storer *s, const char *how, leap_expr *container)
{
    return leap_tree_call(s->arena, how, container, NULL);
}

static bool is_safe(storer *s, leap_expr *term);

static bool has_index(storer *s, leap_expr *container, int axis, leap_expr *index)
{
    if (!leap_type_is(index->type, LEAP_TYPE_INT) || !is_safe(s, index))
        return false;
    /* dims gives a row vector one row. */
    axis += container->type.kind == LEAP_TYPE_ROW_VECTOR && axis == container->type.array_rank;
    leap_expr *sizes = count(s, "dims", container);
    sizes->type.array_rank = 1;
    require(s, index, LEAP_OPERATOR_GREATER, leap_tree_int(s->arena, index->span, 0));
    require(s, index, LEAP_OPERATOR_LESS_EQUAL,
            leap_tree_element(s->arena, sizes, leap_tree_int(s->arena, index->span, axis + 1)));
    return true;
}

static bool is_safe_binary(storer *s, leap_expr *term)
{
    const leap_operator op = term->op;
    const int a = leap_type_rank(term->args[0]->type), b = leap_type_rank(term->args[1]->type);
    if (a == 0 || b == 0)
        return term->type.kind != LEAP_TYPE_INT || op < LEAP_OPERATOR_DIVIDE;
    require(s, count(s, "size", term->args[0]), LEAP_OPERATOR_EQUAL,
            count(s, "size", term->args[1]));
    return a == 1 && b == 1 && op != LEAP_OPERATOR_LEFT_DIVIDE;
}

/* Adds the conditions under which no check in the term can fail, or gives false. */
static bool is_safe(storer *s, leap_expr *term)
{
    for (int i = 0; i < term->n_args; i++)
        if (!is_safe(s, term->args[i]))
            return false;
    for (int i = 0; i < term->n_indices; i++) {
        const leap_index index = term->indices[i];
        if (index.is_range ? index.first != NULL : !has_index(s, term->args[0], i, index.first))
            return false;
    }
    if (term->kind == LEAP_EXPR_BINARY || leap_tree_calls(term, "dot_product"))
        return is_safe_binary(s, term);
    if (leap_tree_calls(term, "col row"))
        return has_index(s, term->args[0], term->name[0] == 'c', term->args[1]);
    if (leap_tree_calls(term, "mean sd variance min max") && term->n_args == 1) {
        require(s, count(s, "num_elements", term->args[0]), LEAP_OPERATOR_GREATER,
                leap_tree_int(s->arena, term->span, 0));
        return true;
    }
    if (term->kind != LEAP_EXPR_CALL)
        return term->kind <= LEAP_EXPR_UNARY || term->kind == LEAP_EXPR_INDEX;
    return term->n_args == 1 &&
           leap_tree_calls(term, "sum prod dot_self norm1 norm2 log_sum_exp rows cols size "
                                 "num_elements to_vector to_row_vector to_array_1d abs square sqrt "
                                 "inv exp expm1 log log2 log10 cbrt sin cos tanh asinh inv_logit");
}

static bool has_safe_term(storer *s, const leap_reduced *r)
{
    s->condition = NULL;
    if (!r->term || (r->loop && (!is_safe(s, r->loop->last) || s->condition)))
        return false;
    return is_safe(s, r->term);
}

static bool can_store(storer *s, const leap_reduced *r)
{
    return !leap_reduced_is_layout(r) &&
           (r->declaration || (r->expr && (r->runs_once || has_safe_term(s, r))));
}

/* Chooses which of these to store. Where one cannot be stored, its parts are tried instead. */
static void choose(storer *s, leap_set reduced)
{
    LEAP_EACH_IN (leap_reduced, r, reduced) {
        if (leap_set_has(s->seen, r))
            continue;
        s->seen = leap_set_with(s->arena, s->seen, r);
        bool is_known = false;
        LEAP_EACH_IN (leap_reduced, other, s->chosen)
            is_known |= other->key == r->key;
        if (!is_known && can_store(s, r))
            s->chosen = leap_set_with(s->arena, s->chosen, r);
        else if (!is_known)
            choose(s, r->parts);
    }
}

static leap_stmt *only_if(const storer *s, leap_stmt *body)
{
    const leap_stmt branch = {LEAP_STMT_IF, body->span, .value = s->condition, .body = body};
    return s->condition ? leap_tree_statement(s->arena, branch) : body;
}

static leap_stmt *print(const storer *s, const leap_reduced *r, leap_expr *value)
{
    const char *key = leap_arena_format(s->arena, LEAP_REDUCTION_KEY, r->key);
    leap_stmt *stmt =
        leap_tree_statement(s->arena, (leap_stmt){LEAP_STMT_PRINT, r->span, .name = key});
    if (value)
        LEAP_APPEND(s->arena, stmt->args, stmt->n_args, value);
    return stmt;
}

static leap_stmt *store_variable(storer *s, const leap_reduced *r)
{
    const leap_type type = r->declaration->declared->type;
    leap_expr *variable = leap_tree_variable(s->arena, r->span, r->declaration->name, type);
    s->condition = NULL;
    if (leap_type_rank(type) > 0)
        require(s, count(s, "num_elements", variable), LEAP_OPERATOR_LESS_EQUAL,
                leap_tree_int(s->arena, r->span, MAX_STORED_VALUES));
    return only_if(s, print(s, r, variable));
}

/* Passes the expression through a function that stores its argument and returns it. */
static void store_in_place(const storer *s, const leap_reduced *r)
{
    leap_arena *arena = s->arena;
    leap_argument *argument = LEAP_NEW(arena, leap_argument, 1);
    *argument = (leap_argument){"value", r->span, .type = r->expr->type};
    leap_expr *value = leap_tree_variable(arena, r->span, argument->name, argument->type);
    leap_stmt *body[] = {
        print(s, r, value),
        leap_tree_statement(arena, (leap_stmt){LEAP_STMT_RETURN, r->span, .value = value})};
    leap_function *function = LEAP_NEW(arena, leap_function, 1);
    *function = (leap_function){"store", r->span,  argument->type,
                                1,       argument, leap_tree_block(arena, body, LEAP_COUNT(body))};
    leap_expr *call =
        leap_tree_call(arena, function->name, leap_tree_copy_node(arena, r->expr), NULL);
    call->type = function->result;
    call->function = function;
    *r->expr = *call;
    leap_reduced_insert(arena, r);
}

static leap_stmt *store_expression(storer *s, const leap_reduced *r)
{
    leap_arena *arena = s->arena;
    if (!has_safe_term(s, r)) {
        store_in_place(s, r);
        return print(s, r, NULL);
    }
    leap_stmt *table = leap_reduced_declare(arena, r, "stored.value");
    leap_expr *variable = leap_tree_variable(arena, r->span, table->name, table->declared->type);
    leap_expr *place = r->loop ? leap_tree_element(arena, variable, r->loop->index) : variable;
    leap_stmt *fill =
        only_if(s, leap_tree_statement(arena, (leap_stmt){LEAP_STMT_ASSIGN, r->span, .place = place,
                                                          .value = r->term}));
    if (r->loop)
        fill = leap_tree_statement(
            arena, (leap_stmt){LEAP_STMT_FOR, r->span, r->loop->index->name,
                               .lower = leap_tree_int(arena, r->span, r->loop->first),
                               .upper = r->loop->last, .body = fill});
    return leap_tree_block(arena, (leap_stmt *[]){table, fill, print(s, r, variable)}, 3);
}

leap_stmt *leap_reduced_declare(leap_arena *arena, const leap_reduced *r, const char *name)
{
    leap_sized_type *type = LEAP_NEW(arena, leap_sized_type, 1);
    if (r->declaration) {
        const leap_sized_type *own = r->declaration->declared;
        *type = (leap_sized_type){own->type, own->n_sizes, .sizes = own->sizes};
    } else {
        type->type =
            (leap_type){r->is_int ? LEAP_TYPE_INT : LEAP_TYPE_REAL, .array_rank = r->loop != NULL};
        if (r->loop)
            LEAP_APPEND(
                arena, type->sizes, type->n_sizes,
                leap_tree_call(arena, "max", r->loop->last, leap_tree_int(arena, r->span, 0)));
    }
    return leap_tree_statement(arena,
                               (leap_stmt){LEAP_STMT_DECLARE, r->span, name, .declared = type});
}

void leap_reduced_insert(leap_arena *arena, const leap_reduced *r)
{
    if (!r->after)
        return;
    leap_expr *place = leap_tree_variable(arena, r->span, r->name, r->expr->type);
    leap_stmt *both[] = {leap_tree_statement(arena, *r->after),
                         leap_tree_statement(arena, (leap_stmt){LEAP_STMT_ASSIGN, r->span,
                                                                .place = place, .value = r->expr})};
    *r->after = *leap_tree_block(arena, both, LEAP_COUNT(both));
}

const leap_ast *leap_reductions_store(leap_arena *arena, const leap_ast *ast)
{
    const leap_provenance found = leap_provenance_find(arena, ast, ast);
    storer s = {.arena = arena};
    /* Variables come first: they need no computing again, and an expression with the same key is
     * then skipped. */
    for (int i = 0; i < found.n_reduced; i++)
        if (found.reduced[i]->is_used && found.reduced[i]->declaration)
            choose(&s, leap_set_with(arena, (leap_set){0}, found.reduced[i]));
    choose(&s, found.target.reduced);
    const leap_stmt *old = found.ast->blocks[LEAP_BLOCK_TRANSFORMED_DATA];
    leap_stmt *block = leap_tree_block(arena, NULL, 0);
    for (int i = 0; i <= old->n_statements; i++) {
        LEAP_EACH_IN (leap_reduced, r, s.chosen)
            if (i == (r->declaration ? old->n_statements : r->statement))
                LEAP_APPEND(arena, block->statements, block->n_statements,
                            r->declaration ? store_variable(&s, r) : store_expression(&s, r));
        if (i < old->n_statements)
            LEAP_APPEND(arena, block->statements, block->n_statements, old->statements[i]);
    }
    leap_ast *changed = LEAP_NEW(arena, leap_ast, 1);
    *changed = *ast;
    changed->blocks[LEAP_BLOCK_TRANSFORMED_DATA] = block;
    return changed;
}
