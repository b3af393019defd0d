/* Scopes, and the messages for names that are not declared. */
#include <string.h>

#include "base/spelling.h"
#include "lang/checker.h"

/* name with its suffix `old` replaced, or NULL if it does not have that suffix. */
static const char *with_suffix(const leap_checker *c, const char *name, const char *old,
                               const char *suffix)
{
    if (!leap_name_ends(name, old))
        return NULL;
    return leap_arena_format(c->arena, "%.*s%s", (int)(strlen(name) - strlen(old)), name, suffix);
}

leap_symbol *leap_check_function_symbol(leap_checker *c, const char *name)
{
    if (leap_name_ends(name, "_lupdf"))
        name = with_suffix(c, name, "_lupdf", "_lpdf");
    else if (leap_name_ends(name, "_lupmf"))
        name = with_suffix(c, name, "_lupmf", "_lpmf");
    return leap_symbols_get(&c->symbols, name);
}

void leap_check_declare(leap_checker *c, const char *name, leap_declared variable)
{
    leap_symbol *symbol = leap_symbols_get(&c->symbols, name);
    if (symbol->is_in_scope)
        leap_source_fail(c->source, variable.span, "'%s' is already declared, on %s", name,
                         leap_source_line_name(c->source, symbol->variable->span, variable.span));
    if (leap_name_is_unnormalised(name))
        leap_source_fail(c->source, variable.span,
                         "a variable's name cannot end in _lupdf or _lupmf");
    /* Stan takes every real that a gradient could pass through to depend on parameters. */
    variable.is_data |= c->block <= LEAP_BLOCK_TRANSFORMED_DATA;
    variable.block = c->block;
    leap_declared *stored = LEAP_NEW(c->arena, leap_declared, 1);
    *stored = variable;
    symbol->variable = stored;
    symbol->is_in_scope = true;
    LEAP_APPEND(c->arena, c->in_scope, c->n_in_scope, symbol);
}

void leap_check_close_scope(leap_checker *c, int n_kept)
{
    while (c->n_in_scope > n_kept)
        c->in_scope[--c->n_in_scope]->is_in_scope = false;
}

static _Noreturn void refuse_unknown(const leap_checker *c, const leap_expr *e, const char *kind,
                                     const char *nearest)
{
    if (nearest)
        leap_source_fail(c->source, e->span, "unknown %s '%s'; did you mean '%s'?", kind, e->name,
                         nearest);
    leap_source_fail(c->source, e->span, "unknown %s '%s'", kind, e->name);
}

void leap_check_unknown_variable(leap_checker *c, const leap_expr *variable)
{
    const char *name = variable->name;
    const leap_symbol *symbol = leap_check_function_symbol(c, name);
    if (symbol->variable)
        leap_source_fail(c->source, variable->span,
                         "'%s' is not visible here; the one declared on %s is local to its block",
                         name,
                         leap_source_line_name(c->source, symbol->variable->span, variable->span));
    if (symbol->is_function)
        leap_source_fail(c->source, variable->span,
                         "'%s' is a function, and no variable has that name; a call is '%s(...)'",
                         name, name);
    leap_spelling spelling = {.typed = name};
    for (int i = c->n_in_scope - 1; i >= 0; i--)
        leap_spelling_offer(&spelling, c->in_scope[i]->name);
    /* Any one-letter name is one edit from any other, so such a suggestion would not help. */
    if (strlen(name) == 1 && spelling.distance > 0)
        spelling.nearest = NULL;
    for (int i = 0; i < c->source->ast->n_functions && !spelling.nearest; i++)
        leap_spelling_offer(&spelling, c->source->ast->functions[i]->name);
    refuse_unknown(c, variable, "variable", spelling.nearest);
}

static bool is_function(leap_checker *c, const char *name)
{
    return name && leap_check_function_symbol(c, name)->is_function;
}

static void refuse_removed_function(leap_checker *c, const leap_expr *call)
{
    static const struct {
        const char *name, *advice;
    } removed[] = {
        {"increment_log_prob", "target += ...;"},
        {"get_lp", "target()"},
        {"if_else", "condition ? a : b"},
        {"fabs", "abs"},
        {"multiply_log", "lmultiply"},
        {"binomial_coefficient_log", "lchoose"},
        {"cov_exp_quad", "gp_exp_quad_cov"},
    };
    static const struct {
        const char *old, *suffix;
    } suffixes[] = {
        {"_cdf_log", "_lcdf"}, {"_ccdf_log", "_lccdf"}, {"_log", "_lpdf"}, {"_log", "_lpmf"}};
    for (size_t i = 0; i < LEAP_COUNT(removed); i++)
        if (strcmp(call->name, removed[i].name) == 0)
            leap_source_fail(c->source, call->span, "'%s' was removed; write '%s'", call->name,
                             removed[i].advice);
    for (size_t i = 0; i < LEAP_COUNT(suffixes); i++) {
        const char *current = with_suffix(c, call->name, suffixes[i].old, suffixes[i].suffix);
        if (is_function(c, current))
            leap_source_fail(c->source, call->span, "'%s' was removed; write '%s(y | ...)'",
                             call->name, current);
    }
}

void leap_check_unknown_function(leap_checker *c, const leap_expr *call)
{
    /* Pairs of suffixes that are easily confused. The first two pairs find a distribution whose
     * name was written with no suffix. */
    static const char *const confusions[][2] = {{"", "_lpdf"},        {"", "_lpmf"},
                                                {"_lpdf", "_lpmf"},   {"_lpmf", "_lpdf"},
                                                {"_lupdf", "_lupmf"}, {"_lupmf", "_lupdf"}};
    refuse_removed_function(c, call);
    if (leap_symbols_get(&c->symbols, call->name)->is_in_scope)
        leap_source_fail(c->source, call->span,
                         "'%s' is a variable, not a function; index it with '[...]'", call->name);
    for (size_t i = 0; i < LEAP_COUNT(confusions); i++) {
        const char *other = with_suffix(c, call->name, confusions[i][0], confusions[i][1]);
        if (is_function(c, other))
            refuse_unknown(c, call, "function", other);
    }
    leap_spelling spelling = {.typed = call->name};
    for (int i = 0; i < c->symbols.n_symbols; i++)
        if (c->symbols.symbols[i]->is_function)
            leap_spelling_offer(&spelling, c->symbols.symbols[i]->name);
    refuse_unknown(c, call, "function", spelling.nearest);
}

static const char *distribution_of(const leap_checker *c, const char *density)
{
    return with_suffix(c, density, strrchr(density, '_'), "");
}

void leap_check_unknown_distribution(leap_checker *c, const leap_expr *call)
{
    if (leap_name_is_conditional(call->name))
        leap_source_fail(c->source, call->span, "a '~' statement takes no suffix; write '%s'",
                         distribution_of(c, call->name));
    const char *old = with_suffix(c, call->name, "", "_log");
    if (leap_check_function_symbol(c, old)->n_definitions)
        leap_source_fail(c->source, call->span,
                         "the suffix _log no longer defines a distribution; "
                         "rename '%s' to '%s_lpdf' or '%s_lpmf'",
                         old, call->name, call->name);
    leap_spelling spelling = {.typed = call->name};
    for (int i = 0; i < c->symbols.n_symbols; i++) {
        const leap_symbol *symbol = c->symbols.symbols[i];
        if (symbol->is_function && leap_name_is_density(symbol->name))
            leap_spelling_offer(&spelling, distribution_of(c, symbol->name));
    }
    refuse_unknown(c, call, "distribution", spelling.nearest);
}
