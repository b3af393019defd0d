/* Chooses among the signatures of a function, and explains why none fits. */
#include <limits.h>
#include <string.h>

#include "lang/checker.h"
#include "lang/lang.h"
#include "lang/types.h"

enum { MAX_TYPES_NAMED = 6 };

/* How near a list of arguments comes to a signature. */
typedef struct {
    int n_fitting; /* the arguments before the first that does not fit */
    int cost;      /* their promotions */
} fit;

typedef struct {
    int n_args;
    leap_expr **args;
} argument_list;

static int type_cost(const leap_parameter *parameter, leap_type type)
{
    int least = -1;
    for (int i = 0; i < parameter->n_types; i++) {
        int cost = leap_type_promotion_cost(type, parameter->types[i]);
        if (cost >= 0 && (least < 0 || cost < least))
            least = cost;
    }
    return least;
}

static int argument_cost(const leap_parameter *parameter, const leap_expr *argument)
{
    if (parameter->callback)
        return argument->type.kind == LEAP_TYPE_FUNCTION ? 0 : -1;
    if (parameter->n_types == 0)
        return leap_type_is(argument->type, LEAP_TYPE_TUPLE) ? 0 : -1;
    return parameter->is_data && !argument->is_data ? -1 : type_cost(parameter, argument->type);
}

static bool has_arity(const leap_signature *signature, int n_args)
{
    return n_args == signature->n_parameters ||
           (signature->is_variadic && n_args > signature->n_parameters);
}

static fit fit_arguments(const leap_parameter *parameters, int n_args, leap_expr *const *args)
{
    fit result = {0};
    for (; result.n_fitting < n_args; result.n_fitting++) {
        int cost = argument_cost(&parameters[result.n_fitting], args[result.n_fitting]);
        if (cost < 0)
            break;
        result.cost += cost;
    }
    return result;
}

/* Keeps the signature if it is the cheapest so far. */
static void consider(leap_resolution *best, int *least_cost, const leap_signature *signature,
                     int cost)
{
    if (cost < *least_cost) {
        *best = (leap_resolution){.signature = signature};
        *least_cost = cost;
    } else if (cost == *least_cost && signature->function) {
        best->rival = signature;
    }
}

leap_resolution leap_overload_resolve(leap_checker *c, leap_symbol *symbol, int n_args,
                                      leap_expr **args)
{
    const leap_overloads *overloads = leap_symbol_overloads(&c->symbols, symbol);
    leap_resolution best = {0};
    int least_cost = INT_MAX;
    for (int i = 0; i < overloads->n_signatures; i++) {
        const leap_signature *signature = &overloads->signatures[i];
        if (!has_arity(signature, n_args))
            continue;
        fit f = fit_arguments(signature->parameters, signature->n_parameters, args);
        if (f.n_fitting == signature->n_parameters)
            consider(&best, &least_cost, signature, f.cost);
    }
    return best;
}

/* A list of alternatives for a message: "a", "a or b", "a, b or c". Each item is added once. */
typedef struct {
    int n_items;
    const char *items[MAX_TYPES_NAMED + 1];
} choices;

static void add_choice(choices *list, const char *item)
{
    for (int i = 0; i < list->n_items; i++)
        if (strcmp(list->items[i], item) == 0)
            return;
    if (list->n_items < MAX_TYPES_NAMED)
        list->items[list->n_items++] = item;
    else if (list->n_items == MAX_TYPES_NAMED)
        list->items[list->n_items++] = "the like";
}

static const char *join_choices(const leap_checker *c, const choices *list)
{
    const char *text = list->items[0];
    for (int i = 1; i < list->n_items; i++)
        text = leap_arena_format(c->arena, "%s%s%s", text, i + 1 < list->n_items ? ", " : " or ",
                                 list->items[i]);
    return text;
}

static _Noreturn void refuse_arity(const leap_checker *c, const leap_overloads *overloads,
                                   const leap_expr *call, int n_hidden)
{
    choices counts = {0};
    for (int i = 0; i < overloads->n_signatures; i++) {
        const leap_signature *signature = &overloads->signatures[i];
        add_choice(&counts,
                   leap_arena_format(c->arena, "%s%d", signature->is_variadic ? "at least " : "",
                                     signature->n_parameters - n_hidden));
    }
    const char *expected = join_choices(c, &counts);
    leap_source_fail(c->source, call->span, "'%s' takes %s argument%s, not %d", call->name,
                     expected, strcmp(expected, "1") == 0 ? "" : "s", call->n_args - n_hidden);
}

/* Reports the argument at which the signatures that fit longest stop fitting. */
static _Noreturn void refuse_arguments(const leap_checker *c, const leap_overloads *overloads,
                                       const leap_expr *call, int n_hidden)
{
    int at = -1;
    choices expected = {0};
    bool needs_data = false;
    for (int i = 0; i < overloads->n_signatures; i++) {
        const leap_signature *signature = &overloads->signatures[i];
        if (!has_arity(signature, call->n_args))
            continue;
        fit f = fit_arguments(signature->parameters, signature->n_parameters, call->args);
        if (f.n_fitting < at)
            continue;
        if (f.n_fitting > at) {
            at = f.n_fitting;
            expected.n_items = 0;
            needs_data = false;
        }
        const leap_parameter *parameter = &signature->parameters[at];
        needs_data |= type_cost(parameter, call->args[at]->type) >= 0;
        if (parameter->n_types == 0)
            add_choice(&expected, parameter->callback ? "a function of the program" : "a tuple");
        for (int k = 0; k < parameter->n_types; k++)
            add_choice(&expected, leap_type_name(c->arena, parameter->types[k]));
    }
    if (at < 0)
        refuse_arity(c, overloads, call, n_hidden);
    const char *what =
        at < n_hidden
            ? leap_arena_format(c->arena, "the variate of '%s'", call->name)
            : leap_arena_format(c->arena, "argument %d of '%s'", at + 1 - n_hidden, call->name);
    if (needs_data)
        leap_source_fail(c->source, leap_expr_start(call->args[at]),
                         "%s must be data, but this may depend on parameters, as may any local "
                         "real and any argument not marked 'data'",
                         what);
    leap_check_mismatch(c, call->args[at], what, join_choices(c, &expected));
}

static void refuse_ambiguity(const leap_checker *c, leap_resolution found, const leap_expr *use)
{
    if (!found.rival)
        return;
    const leap_function *first = found.signature->function;
    leap_source_fail(
        c->source, use->span,
        "'%s' is ambiguous here: the definition on %s needs as many promotions as %s%s", use->name,
        leap_source_line_name(c->source, found.rival->function->span, use->span),
        first ? "that on " : "the built-in one",
        first ? leap_source_line_name(c->source, first->span, use->span) : "");
}

/* What the call passes on to the function that is its argument number `at`. */
static argument_list passed_on(const leap_checker *c, const leap_signature *signature,
                               const leap_expr *call, int at)
{
    int n_own = signature->n_parameters;
    if (signature->parameters[at + 1].n_types > 0)
        return (argument_list){call->n_args - n_own, call->args + n_own};
    const leap_expr *tuple = call->args[at + 1];
    if (tuple->kind == LEAP_EXPR_TUPLE)
        return (argument_list){tuple->n_args, tuple->args};
    argument_list members = {0};
    for (int i = 0; i < tuple->type.n_members; i++) {
        leap_expr *member = LEAP_NEW(c->arena, leap_expr, 1);
        member->type = tuple->type.members[i];
        member->is_data = tuple->is_data || leap_type_is_discrete(member->type);
        LEAP_APPEND(c->arena, members.args, members.n_args, member);
    }
    return members;
}

/* The promotions that the arguments passed on need, or -1. The others must match exactly. */
static int callback_cost(const leap_signature *wanted, argument_list rest,
                         const leap_signature *offered)
{
    int n_fixed = wanted->n_parameters;
    if (!offered->function || offered->n_parameters != n_fixed + rest.n_args ||
        !leap_type_equal(offered->result, wanted->result))
        return -1;
    for (int i = 0; i < n_fixed; i++) {
        const leap_parameter *given = &wanted->parameters[i], *taken = &offered->parameters[i];
        if (type_cost(taken, given->types[0]) != 0 || (taken->is_data && !given->is_data))
            return -1;
    }
    fit f = fit_arguments(offered->parameters + n_fixed, rest.n_args, rest.args);
    return f.n_fitting == rest.n_args ? f.cost : -1;
}

static _Noreturn void refuse_callback(const leap_checker *c, const leap_expr *call,
                                      const leap_expr *name, const leap_signature *wanted,
                                      argument_list rest)
{
    const char *types = "";
    int n_fixed = wanted->n_parameters;
    for (int i = 0; i < n_fixed + rest.n_args && strlen(types) < LEAP_ERROR_BYTES; i++) {
        leap_type type =
            i < n_fixed ? wanted->parameters[i].types[0] : rest.args[i - n_fixed]->type;
        bool is_data =
            i < n_fixed ? wanted->parameters[i].is_data : rest.args[i - n_fixed]->is_data;
        types = leap_arena_format(c->arena, "%s%s%s%s", types, i ? ", " : "",
                                  is_data && !leap_type_is_discrete(type) ? "data " : "",
                                  leap_type_name(c->arena, type));
    }
    leap_source_fail(c->source, name->span,
                     "'%s' needs a definition of '%s' that returns %s and accepts (%s)", call->name,
                     name->name, leap_type_name(c->arena, wanted->result), types);
}

static void resolve_callback(leap_checker *c, const leap_signature *signature,
                             const leap_expr *call, int at)
{
    leap_expr *name = call->args[at];
    leap_symbol *symbol = leap_check_function_symbol(c, name->name);
    bool is_density = leap_name_is_density(symbol->name);
    bool is_sum = strncmp(call->name, "reduce_sum", strlen("reduce_sum")) == 0;
    if ((is_density && !is_sum) || leap_name_ends(name->name, "_rng") ||
        leap_name_ends(name->name, "_lp") || leap_name_ends(name->name, "_jacobian"))
        leap_source_fail(c->source, name->span, "a function ending in %s cannot be passed to '%s'",
                         strrchr(name->name, '_'), call->name);
    const leap_signature *wanted = signature->parameters[at].callback;
    argument_list rest = passed_on(c, signature, call, at);
    const leap_overloads *overloads = leap_symbol_overloads(&c->symbols, symbol);
    leap_resolution best = {0};
    int least_cost = INT_MAX;
    for (int i = 0; i < overloads->n_signatures; i++) {
        int cost = callback_cost(wanted, rest, &overloads->signatures[i]);
        if (cost >= 0)
            consider(&best, &least_cost, &overloads->signatures[i], cost);
    }
    if (!best.signature)
        refuse_callback(c, call, name, wanted, rest);
    refuse_ambiguity(c, best, name);
    name->function = best.signature->function;
}

void leap_overload_apply(leap_checker *c, leap_symbol *symbol, leap_expr *call, int n_hidden)
{
    leap_resolution found = leap_overload_resolve(c, symbol, call->n_args, call->args);
    if (!found.signature)
        refuse_arguments(c, leap_symbol_overloads(&c->symbols, symbol), call, n_hidden);
    refuse_ambiguity(c, found, call);
    for (int i = 0; i < found.signature->n_parameters; i++)
        if (found.signature->parameters[i].callback)
            resolve_callback(c, found.signature, call, i);
    call->type = found.signature->result;
    call->function = found.signature->function;
}
