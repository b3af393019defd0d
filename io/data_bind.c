/* A table's columns are hidden, and a variable that takes its values from them is a stack. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"
#include "io/data_impl.h"
#include "io/stack.h"
#include "io/text.h"

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    size_t n_given; /* the variables before these were made */
    leap_error *err;
} binder;

/* What a name may stand for: nothing, one thing, or two and so none. */
typedef struct {
    leap_variable *first, *second;
} matches;

static void add_match(matches *found, leap_variable *variable)
{
    if (!found->first)
        found->first = variable;
    else if (!found->second)
        found->second = variable;
}

static void describe_twins(matches found, leap_error *err)
{
    leap_error_set(err, "is given twice, as %s in %s and as %s in %s",
                   leap_text_excerpt(found.first->name).text, found.first->path,
                   leap_text_excerpt(found.second->name).text, found.second->path);
}

/* A column, or any variable of a file. The exact spelling comes first. */
static leap_status find_source(const binder *b, const char *option, const char *name,
                               leap_variable **out)
{
    matches exact = {0}, loose = {0};
    leap_variable *const *items = b->data->variables.items;
    for (size_t i = 0; i < b->n_given; i++) {
        if (strcmp(items[i]->name, name) == 0)
            add_match(&exact, items[i]);
        else if (items[i]->is_column && leap_names_match(items[i]->name, name))
            add_match(&loose, items[i]);
    }
    const matches found = exact.first ? exact : loose;
    *out = found.first;
    if (found.first && !found.second)
        return LEAP_OK;
    if (found.second) {
        describe_twins(found, b->err);
        return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "%s: %s %s", option, name, b->err->message);
    }
    leap_spelling spelling = {.typed = name};
    for (size_t i = 0; i < b->n_given; i++)
        leap_spelling_offer(&spelling, items[i]->name);
    leap_error_set(b->err, "%s: the data have no column \"%s\"", option, name);
    if (spelling.nearest)
        leap_error_set(b->err, "%s; did you mean \"%s\"?", b->err->message, spelling.nearest);
    return LEAP_BAD_INPUT;
}

static leap_status add_stack(const binder *b, const char *name, leap_variable *const *parts,
                             int n_parts)
{
    const leap_declaration *declared = leap_data_declaration(b->options, name);
    const bool is_matrix =
        n_parts > 1 || (declared && declared->rank == 2 && parts[0]->shape.rank == 1);
    for (int i = 0; i < n_parts && is_matrix; i++) {
        const leap_shape *shape = &parts[i]->shape, *first = &parts[0]->shape;
        if (parts[i]->problem)
            break;
        if (shape->rank != 1)
            return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "--bind %s: %s %s, so it is not a column",
                             name, parts[i]->name, leap_shape_describe(shape).text);
        if (shape->dims[0] != first->dims[0])
            return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "--bind %s: %s %s, but %s %s", name,
                             parts[i]->name, leap_shape_describe(shape).text, parts[0]->name,
                             leap_shape_describe(first).text);
    }
    leap_variable *variable = leap_variables_add(&b->data->variables, name, parts[0]->path);
    if (!variable)
        return LEAP_OUT_OF_MEMORY(b->err);
    return leap_stack_attach(variable, parts, n_parts, is_matrix, b->err);
}

static leap_status apply_bind(const binder *b, const leap_setting *bind)
{
    const leap_variable *given = leap_data_find(b->data, bind->name, NULL);
    if (given)
        return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "%s is given twice, by --bind and by %s",
                         bind->name, leap_stack_part(given, 0) ? "another" : given->path);
    assert(bind->columns.count > 0);
    leap_variable **parts = calloc((size_t)bind->columns.count, sizeof *parts);
    if (!parts)
        return LEAP_OUT_OF_MEMORY(b->err);
    leap_status status = LEAP_OK;
    for (int i = 0; i < bind->columns.count && status == LEAP_OK; i++)
        status = find_source(b, "--bind", bind->columns.words[i], &parts[i]);
    if (status == LEAP_OK)
        status = add_stack(b, bind->name, parts, bind->columns.count);
    free(parts);
    return status;
}

static bool is_bound(const binder *b, const char *name)
{
    const leap_settings *binds = &b->options->reading.binds;
    for (int i = 0; i < binds->count; i++) {
        if (strcmp(binds->items[i].name, name) == 0)
            return true;
    }
    return false;
}

/* So that a column n, or N, is the array in a program that declares both it and its size. */
static bool suits(const leap_declaration *declared, const leap_variable *column)
{
    return declared->rank > 0 || column->shape.dims[0] == 1;
}

static leap_status bind_by_name(const binder *b, const leap_declaration *declared)
{
    matches exact = {0}, loose = {0};
    for (size_t i = 0; i < b->n_given; i++) {
        leap_variable *column = b->data->variables.items[i];
        if (!column->is_column || !suits(declared, column) ||
            !leap_names_match(column->name, declared->name))
            continue;
        const leap_declaration *owner = leap_data_declaration(b->options, column->name);
        if (owner == declared)
            add_match(&exact, column);
        else if (declared->rank < 2 && (!owner || !suits(owner, column)))
            add_match(&loose, column);
    }
    const bool is_given = leap_data_find(b->data, declared->name, NULL);
    const matches found = exact.first || is_given ? exact : loose;
    if (!found.second)
        return found.first ? add_stack(b, declared->name, &found.first, 1) : LEAP_OK;
    describe_twins(found, b->err);
    return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "%s %s", declared->name, b->err->message);
}

/* With no program, a column is a variable of its own unless --bind has taken it. */
static leap_status bind_leftover(const binder *b, leap_variable *column)
{
    const bool is_taken = column->n_holders > 0 && b->options->keep.count == 0;
    if (!column->is_column || is_taken || is_bound(b, column->name))
        return LEAP_OK;
    return add_stack(b, column->name, &column, 1);
}

static leap_status transpose(const binder *b, const char *name)
{
    leap_variable *variable = leap_data_find(b->data, name, NULL);
    if (!variable)
        return leap_data_fail_missing(b->data, name, -1, b->err);
    /* A stack made of the variable has taken its shape. */
    if (variable->n_holders > 0)
        return LEAP_FAIL(b->err, LEAP_BAD_INPUT,
                         "--transpose %s: give the name that --bind gives it", name);
    variable->is_transposed ^= !variable->is_turned;
    variable->is_turned = true;
    return LEAP_OK;
}

leap_status leap_data_bind(leap_data *data, const leap_data_options *options, leap_error *err)
{
    const binder b = {data, options, data->variables.count, err};
    const leap_data_reading *reading = &options->reading;
    leap_status status = LEAP_OK;
    for (int i = 0; i < reading->factors.count && status == LEAP_OK; i++) {
        leap_variable *column = NULL;
        status = find_source(&b, "--factor", reading->factors.words[i], &column);
        if (status == LEAP_OK && !column->is_column)
            status = LEAP_FAIL(err, LEAP_BAD_INPUT, "--factor: %s in %s is not a column of a table",
                               column->name, column->path);
    }
    for (int i = 0; i < reading->binds.count && status == LEAP_OK; i++)
        status = apply_bind(&b, &reading->binds.items[i]);
    for (int i = 0; i < options->n_declarations && status == LEAP_OK; i++) {
        if (!is_bound(&b, options->declarations[i].name))
            status = bind_by_name(&b, &options->declarations[i]);
    }
    for (size_t i = 0; i < b.n_given && !options->has_program && status == LEAP_OK; i++)
        status = bind_leftover(&b, data->variables.items[i]);
    for (int i = 0; i < reading->transposed.count && status == LEAP_OK; i++)
        status = transpose(&b, reading->transposed.words[i]);
    return status;
}
