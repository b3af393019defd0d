/* Calls and `~` statements, and where each kind of function may be used. */
#include <string.h>

#include "lang/checker.h"
#include "lang/lang.h"
#include "lang/types.h"

static bool is_in_function(const leap_checker *c, const char *suffix)
{
    return c->function && leap_name_ends(c->function->name, suffix);
}

void leap_check_target_access(const leap_checker *c, leap_span span, const char *what)
{
    if (c->block != LEAP_BLOCK_MODEL && !is_in_function(c, "_lp"))
        leap_source_fail(c->source, span,
                         "'%s' is allowed only in the model block and in functions ending in _lp",
                         what);
}

void leap_check_jacobian_access(const leap_checker *c, leap_span span, const char *what)
{
    if (c->block != LEAP_BLOCK_TRANSFORMED_PARAMETERS && !is_in_function(c, "_jacobian"))
        leap_source_fail(c->source, span,
                         "'%s' is allowed only in transformed parameters and in functions ending "
                         "in _jacobian",
                         what);
}

static void check_unnormalised(const leap_checker *c, const leap_expr *use)
{
    bool is_passed_in_lp = use->kind == LEAP_EXPR_VARIABLE && is_in_function(c, "_lp");
    if (leap_name_is_unnormalised(use->name) && c->block != LEAP_BLOCK_MODEL && !is_passed_in_lp &&
        !is_in_function(c, "_lpdf") && !is_in_function(c, "_lpmf"))
        leap_source_fail(c->source, use->span,
                         "'%s' is allowed only in the model block and in functions ending in _lpdf "
                         "or _lpmf",
                         use->name);
}

static void check_placement(const leap_checker *c, const leap_expr *call)
{
    const char *name = call->name;
    bool is_random = leap_name_ends(name, "_rng");
    bool uses_target = leap_name_ends(name, "_lp") || strcmp(name, "target") == 0;
    if ((is_random || uses_target) && c->is_in_global_size)
        leap_source_fail(c->source, call->span, "a size here must be data, so it cannot use '%s'",
                         name);
    if (is_random && c->block != LEAP_BLOCK_TRANSFORMED_DATA &&
        c->block != LEAP_BLOCK_GENERATED_QUANTITIES && !is_in_function(c, "_rng"))
        leap_source_fail(c->source, call->span,
                         "'%s' is allowed only in transformed data, in generated quantities and in "
                         "functions ending in _rng",
                         name);
    if (uses_target && c->block != LEAP_BLOCK_TRANSFORMED_PARAMETERS)
        leap_check_target_access(c, call->span, name);
    if (leap_name_ends(name, "_jacobian"))
        leap_check_jacobian_access(c, call->span, name);
    check_unnormalised(c, call);
}

static void check_bar(const leap_checker *c, const leap_expr *call)
{
    bool is_conditional = leap_name_is_conditional(call->name);
    if (call->has_bar && !is_conditional)
        leap_source_fail(c->source, call->span,
                         "'%s' is not a probability function; write ',' in place of '|'",
                         call->name);
    if (!call->has_bar && is_conditional && call->n_args > 1)
        leap_source_fail(c->source, call->span,
                         "'%s' needs '|' after its first argument: '%s(y | ...)'", call->name,
                         call->name);
}

/* An argument, unlike any other expression, may be the name of a function of the program. */
static void check_arguments(leap_checker *c, const leap_expr *call)
{
    for (int i = 0; i < call->n_args; i++) {
        leap_expr *argument = call->args[i];
        if (argument->kind == LEAP_EXPR_VARIABLE &&
            !leap_symbols_get(&c->symbols, argument->name)->is_in_scope &&
            leap_check_function_symbol(c, argument->name)->n_definitions) {
            check_unnormalised(c, argument);
            argument->type.kind = LEAP_TYPE_FUNCTION;
            argument->is_data = c->block <= LEAP_BLOCK_TRANSFORMED_DATA ||
                                c->block == LEAP_BLOCK_GENERATED_QUANTITIES;
        } else {
            leap_check_expression(c, argument);
        }
    }
}

void leap_check_call(leap_checker *c, leap_expr *call)
{
    leap_symbol *symbol = leap_check_function_symbol(c, call->name);
    if (!symbol->is_function)
        leap_check_unknown_function(c, call);
    check_arguments(c, call);
    leap_overload_apply(c, symbol, call, 0);
    if (call->function && symbol->is_in_scope &&
        symbol->n_definitions == leap_symbol_overloads(&c->symbols, symbol)->n_signatures)
        leap_source_fail(c->source, call->span, "the function '%s' is hidden by the variable on %s",
                         call->name,
                         leap_source_line_name(c->source, symbol->variable->span, call->span));
    check_bar(c, call);
    check_placement(c, call);
}

static leap_symbol *distribution_function(leap_checker *c, const char *name, const char *suffix)
{
    return leap_symbols_get(&c->symbols, leap_arena_format(c->arena, "%s%s", name, suffix));
}

/* An element of a vector or of an array, or the scalar itself. */
static leap_expr *element_of(const leap_checker *c, const leap_expr *e)
{
    leap_expr *element = LEAP_NEW(c->arena, leap_expr, 1);
    *element = *e;
    if (e->type.array_rank > 0)
        element->type.array_rank--;
    else if (leap_type_kind_rank(e->type.kind) > 0)
        element->type.kind = leap_type_kind_rank(e->type.kind) == 1
                                 ? leap_type_kind_scalar(e->type.kind)
                                 : LEAP_TYPE_ROW_VECTOR;
    return element;
}

/* The call of a cumulative function with the bound in place of the variate. */
static leap_expr resolve_cumulative(leap_checker *c, const leap_expr *density, const char *suffix,
                                    leap_expr *bound)
{
    leap_symbol *symbol = distribution_function(c, density->name, suffix);
    if (!symbol->is_function)
        leap_source_fail(c->source, density->span, "'%s' cannot be truncated, as there is no '%s'",
                         density->name, symbol->name);
    leap_expr call = *density;
    call.name = symbol->name;
    call.args = LEAP_NEW(c->arena, leap_expr *, (size_t)call.n_args);
    for (int i = 0; i < call.n_args; i++)
        call.args[i] = i == 0 ? bound : density->args[i];
    leap_overload_apply(c, symbol, &call, 0);
    return call;
}

static leap_overload find_overload(leap_checker *c, leap_symbol *symbol, const leap_expr *call)
{
    const leap_resolution found = leap_overload_resolve(c, symbol, call->n_args, call->args);
    if (!found.signature || found.rival)
        return (leap_overload){0};
    return (leap_overload){true, found.signature->function};
}

/* Between two bounds Stan takes the other arguments of lcdf element by element, which a scalar
 * variate can do without. */
static void resolve_interval(leap_checker *c, leap_stmt *s, leap_symbol *density, leap_expr call)
{
    leap_symbol *lcdf = distribution_function(c, s->value->name, "_lcdf");
    leap_expr by_element = call;
    by_element.args = LEAP_NEW(c->arena, leap_expr *, (size_t)call.n_args);
    for (int i = 0; i < call.n_args; i++)
        by_element.args[i] = element_of(c, call.args[i]);
    if (call.function && (leap_type_rank(s->value->args[0]->type) > 0 ||
                          leap_overload_resolve(c, lcdf, call.n_args, by_element.args).signature)) {
        leap_overload_apply(c, lcdf, &by_element, 0);
        call = by_element;
    }
    s->lcdf.function = call.function;
    s->lccdf = find_overload(c, distribution_function(c, s->value->name, "_lccdf"), &call);
    /* The density is also taken halfway between the bounds. */
    call.args[0] = element_of(c, call.args[0]);
    if (!leap_name_ends(density->name, "_lpmf"))
        call.args[0]->type.kind = LEAP_TYPE_REAL;
    s->density = find_overload(c, density, &call);
}

static void check_truncation(leap_checker *c, leap_stmt *s, leap_symbol *density)
{
    leap_expr *bounds[] = {s->lower, s->upper};
    leap_expr *widest = NULL;
    for (size_t i = 0; i < LEAP_COUNT(bounds); i++) {
        if (!bounds[i])
            continue;
        leap_type type = leap_check_expression(c, bounds[i]);
        if (!leap_type_is(type, LEAP_TYPE_INT) && !leap_type_is(type, LEAP_TYPE_REAL))
            leap_check_mismatch(c, bounds[i], "a truncation bound", "int or real");
        /* One overload serves both bounds, so it must take the one that is harder to pass. */
        if (!widest || type.kind > widest->type.kind ||
            (type.kind == widest->type.kind && !bounds[i]->is_data))
            widest = bounds[i];
    }
    if (!widest)
        return;
    const leap_expr lcdf = resolve_cumulative(c, s->value, "_lcdf", widest);
    s->lcdf = (leap_overload){true, lcdf.function};
    s->lccdf = (leap_overload){true, resolve_cumulative(c, s->value, "_lccdf", widest).function};
    if (s->lower && s->upper)
        resolve_interval(c, s, density, lcdf);
}

void leap_check_tilde(leap_checker *c, leap_stmt *s)
{
    leap_expr *call = s->value;
    leap_check_target_access(c, s->span, "~");
    check_arguments(c, call);
    leap_symbol *mass = distribution_function(c, call->name, "_lpmf");
    leap_symbol *density = distribution_function(c, call->name, "_lpdf");
    if (!mass->is_function && !density->is_function)
        leap_check_unknown_distribution(c, call);
    bool is_mass =
        !density->is_function || leap_overload_resolve(c, mass, call->n_args, call->args).signature;
    leap_symbol *symbol = is_mass ? mass : density;
    leap_overload_apply(c, symbol, call, 1);
    check_truncation(c, s, symbol);
    call->name = symbol->name;
}
