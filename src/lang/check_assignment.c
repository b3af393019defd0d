/* Declarations and assignments. */
#include <string.h>

#include "lang/checker.h"
#include "lang/lang.h"
#include "lang/types.h"

static void check_sizes(leap_checker *c, const leap_sized_type *sized)
{
    for (int i = 0; i < sized->n_sizes; i++)
        leap_check_int(c, sized->sizes[i], "a size");
    for (int i = 0; i < sized->type.n_members; i++)
        check_sizes(c, &sized->members[i]);
}

static void check_bound(leap_checker *c, leap_type bounded, leap_expr *bound, const char *what)
{
    if (!bound)
        return;
    if (leap_type_holds(bounded, LEAP_TYPE_COMPLEX))
        leap_source_fail(c->source, leap_expr_start(bound), "a complex type cannot have %s", what);
    leap_type type = leap_check_expression(c, bound);
    if (leap_type_equal(type, bounded) || leap_type_is(type, LEAP_TYPE_INT))
        return;
    const char *expected = leap_type_name(c->arena, bounded);
    if (leap_type_is(bounded, LEAP_TYPE_INT) || leap_type_is(bounded, LEAP_TYPE_REAL))
        leap_check_mismatch(c, bound, what, expected);
    if (!leap_type_is(type, LEAP_TYPE_REAL))
        leap_check_mismatch(c, bound, what,
                            leap_arena_format(c->arena, "a scalar or %s", expected));
}

static void check_bounds(leap_checker *c, const leap_sized_type *sized)
{
    check_bound(c, sized->type, sized->lower, "a lower bound");
    check_bound(c, sized->type, sized->upper, "an upper bound");
    check_bound(c, sized->type, sized->offset, "an offset");
    check_bound(c, sized->type, sized->multiplier, "a multiplier");
    for (int i = 0; i < sized->type.n_members; i++)
        check_bounds(c, &sized->members[i]);
}

static void check_assignable(const leap_checker *c, leap_type type, const leap_expr *value)
{
    if (leap_type_promotion_cost(value->type, type) < 0)
        leap_source_fail(c->source, leap_expr_start(value), "cannot assign %s to %s",
                         leap_type_name(c->arena, value->type), leap_type_name(c->arena, type));
}

void leap_check_declaration(leap_checker *c, leap_stmt *s, leap_variable_role role,
                            bool is_type_checked)
{
    leap_type type = s->declared->type;
    bool is_global = role == LEAP_VARIABLE_GLOBAL;
    if (!is_type_checked) {
        leap_check_tuple_size(c, type, s->span);
        c->is_in_global_size = is_global;
        check_sizes(c, s->declared);
        c->is_in_global_size = false;
        check_bounds(c, s->declared);
    }
    if (is_global && leap_type_holds(type, LEAP_TYPE_INT)) {
        if (c->block == LEAP_BLOCK_PARAMETERS)
            leap_source_fail(c->source, s->span,
                             "a parameter cannot be an int; sum '%s' out of the model", s->name);
        if (c->block == LEAP_BLOCK_TRANSFORMED_PARAMETERS)
            leap_source_fail(c->source, s->span,
                             "a transformed parameter cannot be an int; "
                             "make '%s' local by declaring it inside '{ }'",
                             s->name);
    }
    leap_check_declare(c, s->name, (leap_declared){.span = s->span, .type = type, .role = role});
    if (s->value) {
        leap_check_expression(c, s->value);
        check_assignable(c, type, s->value);
    }
}

/* The variables, elements and members that one assignment writes. */
typedef struct {
    int n_places;
    const leap_expr **places;
} place_list;

static const leap_expr *root_of(const leap_expr *place)
{
    while (place->kind == LEAP_EXPR_INDEX || place->kind == LEAP_EXPR_MEMBER)
        place = place->args[0];
    return place;
}

static void check_writable(leap_checker *c, const leap_expr *root)
{
    if (root->kind != LEAP_EXPR_VARIABLE)
        leap_source_fail(c->source, leap_expr_start(root),
                         "only a variable, or a part of one, can be assigned to");
    const leap_declared *variable = leap_symbols_get(&c->symbols, root->name)->variable;
    if (variable->role == LEAP_VARIABLE_ARGUMENT)
        leap_source_fail(c->source, root->span,
                         "cannot assign to the argument '%s'; copy it to a local variable",
                         root->name);
    if (variable->role == LEAP_VARIABLE_LOOP)
        leap_source_fail(c->source, root->span, "cannot assign to the loop variable '%s'",
                         root->name);
    if (variable->role == LEAP_VARIABLE_GLOBAL && variable->block != c->block)
        leap_source_fail(c->source, root->span,
                         "cannot assign to '%s' here, as it is declared in the %s block",
                         root->name, leap_block_name(variable->block));
}

static bool has_multiple_index(const leap_expr *e)
{
    for (int i = 0; i < e->n_indices; i++)
        if (e->indices[i].is_range || e->indices[i].first->type.array_rank)
            return true;
    return false;
}

static void collect_places(leap_checker *c, const leap_expr *place, place_list *list)
{
    if (place->kind == LEAP_EXPR_TUPLE) {
        for (int i = 0; i < place->n_args; i++)
            collect_places(c, place->args[i], list);
        return;
    }
    const leap_expr *root = root_of(place);
    check_writable(c, root);
    for (const leap_expr *e = place; e != root; e = e->args[0])
        if (has_multiple_index(e->args[0]))
            leap_source_fail(c->source, root->span,
                             "in an assignment, only the last brackets can hold a range or an "
                             "array of indices; write one list of indices, as in 'x[a:b, j]'");
    LEAP_APPEND(c->arena, list->places, list->n_places, place);
}

/* Writes the numbers of the members that a place selects, outermost first, and counts them. */
static int member_path(const leap_expr *place, int64_t *path)
{
    if (place->kind == LEAP_EXPR_VARIABLE)
        return 0;
    int length = member_path(place->args[0], path);
    if (place->kind == LEAP_EXPR_MEMBER)
        path[length++] = place->integer;
    return length;
}

/* Indices are not known before the program runs, so only members can keep two places apart. */
static bool may_overlap(const leap_expr *a, const leap_expr *b)
{
    if (strcmp(root_of(a)->name, root_of(b)->name) != 0)
        return false;
    int64_t path_a[LEAP_MAX_TUPLE_MEMBERS], path_b[LEAP_MAX_TUPLE_MEMBERS];
    int n_a = member_path(a, path_a), n_b = member_path(b, path_b);
    return memcmp(path_a, path_b, (size_t)(n_a < n_b ? n_a : n_b) * sizeof *path_a) == 0;
}

/* Refuses an index that reads a variable which the assignment writes. root is the one use in e that
 * is the write itself. */
static void refuse_reads(const leap_checker *c, const leap_expr *e, const leap_expr *root,
                         const place_list *list)
{
    if (!e || e == root)
        return;
    for (int i = 0; e->kind == LEAP_EXPR_VARIABLE && i < list->n_places; i++)
        if (strcmp(e->name, root_of(list->places[i])->name) == 0)
            leap_source_fail(c->source, e->span,
                             "an index on the left of an assignment cannot use '%s', which is "
                             "being assigned; compute the index first",
                             e->name);
    for (int i = 0; i < e->n_args; i++)
        refuse_reads(c, e->args[i], root, list);
    for (int i = 0; i < e->n_indices; i++) {
        refuse_reads(c, e->indices[i].first, root, list);
        refuse_reads(c, e->indices[i].last, root, list);
    }
}

static void check_place(leap_checker *c, leap_expr *place)
{
    leap_check_expression(c, place);
    place_list list = {0};
    collect_places(c, place, &list);
    for (int i = 0; i < list.n_places; i++) {
        const leap_expr *root = root_of(list.places[i]);
        refuse_reads(c, list.places[i], root, &list);
        for (int k = 0; k < i; k++)
            if (may_overlap(list.places[k], list.places[i]))
                leap_source_fail(c->source, root->span, "'%s' is assigned twice in one statement",
                                 root->name);
    }
}

void leap_check_assignment(leap_checker *c, leap_stmt *s)
{
    check_place(c, s->place);
    leap_type type = s->place->type;
    leap_type operand = leap_check_expression(c, s->value);
    if (s->op == LEAP_OPERATOR_NONE) {
        check_assignable(c, type, s->value);
        return;
    }
    /* Stan has no `.*=` or `./=` for ints and reals, and no `/=` that solves a system. */
    bool is_elementwise =
        s->op == LEAP_OPERATOR_ELEMENT_MULTIPLY || s->op == LEAP_OPERATOR_ELEMENT_DIVIDE;
    bool is_excluded = is_elementwise
                           ? type.kind == LEAP_TYPE_INT || type.kind == LEAP_TYPE_REAL
                           : s->op == LEAP_OPERATOR_DIVIDE && leap_type_kind_rank(operand.kind) > 0;
    leap_expr *operands[] = {s->place, s->value};
    if (is_excluded || !leap_type_equal(leap_check_operator(c, s->op, 2, operands), type))
        leap_source_fail(c->source, s->span, "the operator %s= is not defined for %s and %s",
                         leap_operator_symbol(s->op), leap_type_name(c->arena, type),
                         leap_type_name(c->arena, operand));
}
