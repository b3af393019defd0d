/* Binds each of the program's variables to the columns that give it, by --bind or by name. The raw
 * columns stay hidden, and the variable is a stack of them (io/variable/column_stack.h). */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"
#include "io/data/data_impl.h"
#include "io/text/text.h"
#include "io/variable/column_stack.h"

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    size_t n_given; /* the files' own variables, which come first */
    leap_error *err;
} binder;

/* The columns that a name matches. If there is a second, the name is ambiguous. */
typedef struct {
    leap_variable *first, *second;
} matches;

static bool is_source(const leap_variable *given, const char *name)
{
    return given->is_column ? leap_names_match(given->name, name) : strcmp(given->name, name) == 0;
}

static int find_row_axis(const binder *b, const char *name)
{
    const leap_words *transposed = &b->options->reading.transposed;
    const leap_declaration *declared = leap_data_declaration(b->options, name);
    int dimension = 0;
    for (int i = 0; declared && i < transposed->count; i++)
        dimension = strcmp(transposed->words[i], name) == 0 ? declared->rank - 1 : dimension;
    return dimension < 0 ? -1 : leap_data_axis(b->options, name, dimension);
}

/* Whether the rows of a column's table lie along the axis: 1 if so, -1 if along another, and 0 if
 * unknown. The evidence is the variables that no other table can give. */
static int rate_table(const binder *b, const leap_variable *column, int axis)
{
    int rate = 0;
    for (int d = 0; leap_is_in_table(column) && axis >= 0 && d < b->options->n_declarations; d++) {
        const char *name = b->options->declarations[d].name, *source = NULL;
        const int own = find_row_axis(b, name);
        for (int s = 0; own >= 0 && (source = leap_data_column(b->options, name, s)); s++) {
            int n_here = 0, n_elsewhere = 0;
            for (size_t i = 0; i < b->n_given; i++) {
                const leap_variable *given = b->data->variables.items[i];
                if (is_source(given, source))
                    *(leap_share_a_table(given, column) ? &n_here : &n_elsewhere) += 1;
            }
            if (n_here > 0 && n_elsewhere == 0)
                rate = own == axis || rate > 0 ? 1 : -1;
        }
    }
    return rate;
}

/* Whether a column may be the key by which its table is joined to a longer one. */
static bool may_be_key(const leap_variable *column, const leap_variable *other)
{
    return leap_is_in_table(column) && leap_is_in_table(other) &&
           column->shape.dims[0] < other->shape.dims[0];
}

/* Chooses between two columns of one name, such as the key that a table of observations shares with
 * a table of groups. The variable comes from the table whose rows lie along its axis. Positive
 * prefers x, negative prefers y, and 0 neither. */
static int prefer(const binder *b, const char *name, const leap_variable *x, const leap_variable *y)
{
    if (!b->options->has_program)
        return may_be_key(y, x) - may_be_key(x, y);
    const int axis = find_row_axis(b, name);
    const int x_rate = rate_table(b, x, axis), y_rate = rate_table(b, y, axis);
    const bool are_unlike = may_be_key(x, y) || may_be_key(y, x);
    return x_rate < 0 || y_rate < 0 || are_unlike ? x_rate - y_rate : 0;
}

static void add_match(const binder *b, const char *name, matches *found, leap_variable *variable)
{
    const int preference = found->first ? prefer(b, name, variable, found->first) : 1;
    if (preference > 0)
        *found = (matches){.first = variable};
    else if (preference == 0 && !found->second)
        found->second = variable;
}

static matches choose(const binder *b, const char *name, matches exact, matches loose)
{
    const bool is_elsewhere = exact.first && loose.first && b->options->has_program &&
                              prefer(b, name, loose.first, exact.first) > 0;
    return exact.first && !is_elsewhere ? exact : loose;
}

static void describe_ambiguity(matches found, leap_error *err)
{
    leap_error_set(err, "is given twice, as %s in %s and as %s in %s",
                   leap_text_excerpt(found.first->name).text, found.first->path,
                   leap_text_excerpt(found.second->name).text, found.second->path);
}

/* Finds the column or variable called name that is to give the target, preferring the exact
 * spelling. With a NULL target, several matches are no error. */
static leap_status find_source(const binder *b, const char *option, const char *target,
                               const char *name, leap_variable **out)
{
    matches exact = {0}, loose = {0};
    leap_variable *const *items = b->data->variables.items;
    for (size_t i = 0; i < b->n_given; i++) {
        if (is_source(items[i], name))
            add_match(b, target ? target : name,
                      strcmp(items[i]->name, name) == 0 ? &exact : &loose, items[i]);
    }
    const matches found = choose(b, target ? target : name, exact, loose);
    *out = found.first;
    if (found.first && (!found.second || !target))
        return LEAP_OK;
    if (found.second) {
        describe_ambiguity(found, b->err);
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

/* Records the names of a matrix's columns, unless two of them are the same. */
static leap_status name_columns(leap_variable *matrix, leap_variable *const *parts, int n_parts,
                                leap_error *err)
{
    for (int i = 0; i < n_parts; i++) {
        if (leap_labels_add(&matrix->columns, parts[i]->name) == 0)
            return LEAP_OUT_OF_MEMORY(err);
    }
    if (matrix->columns.count < n_parts)
        leap_labels_clear(&matrix->columns);
    return LEAP_OK;
}

static leap_status add_stack(const binder *b, const char *name, leap_variable *const *parts,
                             int n_parts)
{
    const leap_declaration *declared = leap_data_declaration(b->options, name);
    const bool is_matrix =
        n_parts > 1 || (declared && declared->rank == 2 && parts[0]->shape.rank == 1);
    for (int i = 0; i < n_parts && is_matrix && !parts[i]->problem; i++) {
        if (parts[i]->shape.rank != 1)
            return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "--bind %s: %s %s, so it is not a column",
                             name, parts[i]->name, leap_shape_describe(&parts[i]->shape).text);
    }
    leap_variable *variable = leap_variables_add(&b->data->variables, name, parts[0]->path);
    if (!variable || (!is_matrix && !leap_labels_add_all(&variable->columns, &parts[0]->columns)))
        return LEAP_OUT_OF_MEMORY(b->err);
    const leap_status status = is_matrix ? name_columns(variable, parts, n_parts, b->err) : LEAP_OK;
    return status == LEAP_OK ? leap_stack_attach(variable, parts, n_parts, is_matrix, b->err)
                             : status;
}

leap_status leap_data_check_bound_columns(const leap_data *data, leap_error *err)
{
    for (size_t v = 0; v < data->variables.count; v++) {
        const leap_variable *matrix = data->variables.items[v], *part = NULL;
        const leap_variable *first = leap_stack_part(matrix, 0);
        for (int i = 1; !matrix->problem && (part = leap_stack_part(matrix, i)); i++) {
            if (part->shape.dims[0] != first->shape.dims[0])
                return LEAP_FAIL(err, LEAP_BAD_INPUT, "--bind %s: %s %s, but %s %s", matrix->name,
                                 part->name, leap_shape_describe(&part->shape).text, first->name,
                                 leap_shape_describe(&first->shape).text);
        }
    }
    return LEAP_OK;
}

int64_t leap_data_find_name(const leap_labels *columns, const char *name)
{
    int64_t number = leap_labels_find(columns, name);
    for (int64_t i = 0; number == 0 && i < columns->count; i++)
        number = leap_names_match(columns->items[i], name) ? i + 1 : 0;
    return number;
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
        status = find_source(b, "--bind", bind->name, bind->columns.words[i], &parts[i]);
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

/* A column of several rows cannot give a scalar. So a column N binds to an array n, and not to its
 * size N. */
static bool suits(const leap_declaration *declared, const leap_variable *column)
{
    return declared->rank > 0 || column->shape.dims[0] == 1;
}

/* Hides a converted dataset of this name if another dataset, or the column if there is one, comes
 * from a table that suits the variable better. */
static void hide_key(const binder *b, const char *name, const leap_variable *column)
{
    for (leap_variable *v = leap_variables_find(&b->data->variables, name); v; v = v->namesake) {
        const leap_variable *other = column ? column : leap_data_find(b->data, name, v);
        if (v->table && other && prefer(b, name, other, v) > 0)
            v->is_hidden = true;
    }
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
            add_match(b, declared->name, &exact, column);
        else if (declared->rank < 2 && (!owner || !suits(owner, column)))
            add_match(b, declared->name, &loose, column);
    }
    hide_key(b, declared->name, exact.first);
    const leap_variable *given = leap_data_find(b->data, declared->name, NULL);
    const matches found = given ? exact : choose(b, declared->name, exact, loose);
    if (given && found.first && prefer(b, declared->name, given, found.first) > 0)
        return LEAP_OK;
    if (!found.second)
        return found.first ? add_stack(b, declared->name, &found.first, 1) : LEAP_OK;
    describe_ambiguity(found, b->err);
    return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "%s %s", declared->name, b->err->message);
}

/* With no program, a column is a variable of its own unless --bind has taken it. One that a longer
 * table has too is kept for a later join, as NAME.key. */
static leap_status bind_leftover(const binder *b, leap_variable *column)
{
    const bool is_taken = column->n_holders > 0 && b->options->keep.count == 0;
    if (!column->is_column || is_taken || is_bound(b, column->name))
        return LEAP_OK;
    bool is_key = false;
    for (const leap_variable *other = leap_variables_find(&b->data->variables, column->name); other;
         other = other->namesake)
        is_key = is_key || may_be_key(column, other);
    leap_error name;
    leap_error_set(&name, "%s%s", column->name, is_key ? ".key" : "");
    return add_stack(b, name.message, &column, 1);
}

static leap_status transpose(const binder *b, const char *name)
{
    leap_variable *variable = leap_data_find(b->data, name, NULL);
    if (!variable)
        return leap_data_fail_missing(b->data, name, -1, b->err);
    /* A --bind has already copied this variable's shape, and would not see the change. */
    if (variable->n_holders > 0)
        return LEAP_FAIL(b->err, LEAP_BAD_INPUT,
                         "--transpose %s: give the name that --bind gives it", name);
    variable->is_transposed ^= !variable->is_turned;
    variable->is_turned = true;
    return LEAP_OK;
}

static leap_status check_factor(const binder *b, const char *name)
{
    leap_variable *column = NULL;
    const leap_status status = find_source(b, "--factor", NULL, name, &column);
    if (status == LEAP_OK && !column->is_column)
        return LEAP_FAIL(b->err, LEAP_BAD_INPUT, "--factor: %s in %s is not a column of a table",
                         column->name, column->path);
    return status;
}

leap_status leap_data_bind(leap_data *data, const leap_data_options *options, leap_error *err)
{
    const binder b = {data, options, data->variables.count, err};
    const leap_data_reading *reading = &options->reading;
    leap_status status = LEAP_OK;
    for (int i = 0; i < reading->factors.count && status == LEAP_OK; i++)
        status = check_factor(&b, reading->factors.words[i]);
    for (int i = 0; i < reading->keys.count && status == LEAP_OK; i++) {
        leap_variable *key = NULL;
        status = find_source(&b, "--key", NULL, reading->keys.words[i], &key);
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
