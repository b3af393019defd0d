/* Function definitions, and the order in which a program is checked. */
#include "lang/checker.h"

#include "lang/lang.h"
#include "lang/types.h"

static void check_probability_function(const leap_checker *c, const leap_function *f)
{
    if (leap_name_is_unnormalised(f->name))
        leap_source_fail(c->source, f->span,
                         "'%s' cannot be defined; it comes with the _lpdf or _lpmf function",
                         f->name);
    if (leap_name_is_conditional(f->name) && !leap_type_is(f->result, LEAP_TYPE_REAL))
        leap_source_fail(c->source, f->span, "'%s' is a probability function and must return real",
                         f->name);
    if (!leap_name_is_density(f->name))
        return;
    bool is_mass = leap_name_ends(f->name, "_lpmf");
    if (f->n_arguments == 0)
        leap_source_fail(c->source, f->span, "'%s' needs the variate as its first argument",
                         f->name);
    if (leap_type_is_discrete(f->arguments[0].type) != is_mass)
        leap_source_fail(c->source, f->arguments[0].span,
                         "the variate of '%s' is %s, so its name must end in %s", f->name,
                         leap_type_name(c->arena, f->arguments[0].type),
                         is_mass ? "_lpdf" : "_lpmf");
}

static bool takes_same_types(const leap_signature *signature, const leap_function *f)
{
    if (signature->n_parameters != f->n_arguments)
        return false;
    for (int i = 0; i < f->n_arguments; i++) {
        const leap_parameter *parameter = &signature->parameters[i];
        bool is_same = false;
        for (int k = 0; k < parameter->n_types; k++)
            is_same |= leap_type_equal(parameter->types[k], f->arguments[i].type);
        if (!is_same)
            return false;
    }
    return true;
}

/* f has the argument types of an earlier signature, which must be its forward declaration. */
static void complete_declaration(const leap_checker *c, leap_signature *earlier,
                                 const leap_function *f)
{
    const leap_function *declaration = earlier->function;
    if (!declaration)
        leap_source_fail(c->source, f->span,
                         "'%s' is a built-in function with these argument types; rename this one",
                         f->name);
    if (declaration->body || !f->body)
        leap_source_fail(c->source, f->span, "'%s' already has these argument types, on %s",
                         f->name, leap_source_line_name(c->source, declaration->span, f->span));
    bool is_same = leap_type_equal(declaration->result, f->result);
    for (int i = 0; i < f->n_arguments; i++)
        is_same &= declaration->arguments[i].is_data == f->arguments[i].is_data;
    if (!is_same)
        leap_source_fail(c->source, f->span,
                         "'%s' must have the result type and 'data' arguments declared on %s",
                         f->name, leap_source_line_name(c->source, declaration->span, f->span));
    earlier->function = f;
}

static void add_function(leap_checker *c, const leap_function *f)
{
    check_probability_function(c, f);
    leap_check_tuple_size(c, f->result, f->span);
    for (int i = 0; i < f->n_arguments; i++)
        leap_check_tuple_size(c, f->arguments[i].type, f->arguments[i].span);
    leap_symbol *symbol = leap_symbols_get(&c->symbols, f->name);
    leap_overloads *overloads = leap_symbol_overloads(&c->symbols, symbol);
    for (int i = 0; i < overloads->n_signatures; i++) {
        if (overloads->signatures[i].is_variadic)
            leap_source_fail(c->source, f->span,
                             "the built-in function '%s' cannot be overloaded; rename this one",
                             f->name);
        if (takes_same_types(&overloads->signatures[i], f)) {
            complete_declaration(c, &overloads->signatures[i], f);
            return;
        }
    }
    if (++symbol->n_definitions > LEAP_MAX_OVERLOADS)
        leap_source_fail(c->source, f->span, "a function may have at most %d overloads",
                         LEAP_MAX_OVERLOADS);
    symbol->is_function = true;
    LEAP_APPEND(c->arena, overloads->signatures, overloads->n_signatures,
                leap_signature_of(c->arena, f));
}

static void check_function(leap_checker *c, const leap_function *f)
{
    const leap_overloads *overloads =
        leap_symbol_overloads(&c->symbols, leap_symbols_get(&c->symbols, f->name));
    for (int i = 0; !f->body && i < overloads->n_signatures; i++)
        if (overloads->signatures[i].function == f)
            leap_source_fail(c->source, f->span, "'%s' is declared but never defined", f->name);
    c->function = f;
    for (int i = 0; i < f->n_arguments; i++) {
        const leap_argument *argument = &f->arguments[i];
        leap_check_declare(c, argument->name,
                           (leap_declared){.span = argument->span,
                                           .type = argument->type,
                                           .role = LEAP_VARIABLE_ARGUMENT,
                                           .is_data = argument->is_data});
    }
    if (f->body && !leap_check_block(c, f->body, LEAP_VARIABLE_LOCAL) &&
        f->result.kind != LEAP_TYPE_VOID)
        leap_source_fail(c->source, f->span, "'%s' can reach its end without returning a value",
                         f->name);
    leap_check_close_scope(c, 0);
    c->function = NULL;
}

void leap_check(leap_source *source)
{
    const leap_ast *ast = source->ast;
    leap_checker c = {.source = source,
                      .arena = source->arena,
                      .symbols = leap_symbols_start(source->arena),
                      .block = LEAP_N_BLOCKS};
    /* A function may call one that is defined after it. */
    for (int i = 0; i < ast->n_functions; i++)
        add_function(&c, ast->functions[i]);
    for (int i = 0; i < ast->n_functions; i++)
        check_function(&c, ast->functions[i]);
    for (c.block = 0; c.block < LEAP_N_BLOCKS; c.block++) {
        int n_globals = c.n_in_scope;
        bool is_model = c.block == LEAP_BLOCK_MODEL;
        leap_check_block(&c, ast->blocks[c.block],
                         is_model ? LEAP_VARIABLE_LOCAL : LEAP_VARIABLE_GLOBAL);
        if (is_model)
            leap_check_close_scope(&c, n_globals);
    }
}
