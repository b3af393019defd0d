/* Numbers the labels of each axis, and gives their count to its sizes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/data/numbering.h"
#include "io/formats/table/cell.h"
#include "io/variable/column_stack.h"

static leap_numbering *add_numbering(const leap_numberer *c, int axis)
{
    leap_data *data = c->data;
    leap_numbering **all =
        reallocarray(data->numberings, (size_t)data->n_numberings + 1, sizeof(leap_numbering *));
    data->numberings = all ? all : data->numberings;
    leap_numbering *n = all ? calloc(1, sizeof *n) : NULL;
    if (!n)
        return NULL;
    n->axis = axis;
    n->facts = axis >= 0 ? c->options->axes.items[axis] : (leap_axis_facts){0};
    n->first = n->facts.is_count && !n->facts.is_index ? 0 : 1;
    return all[data->n_numberings++] = n;
}

void leap_numbering_destroy(leap_numbering *n)
{
    leap_labels_clear(&n->labels);
    leap_labels_clear(&n->levels);
    free(n->texts);
    free(n);
}

const leap_axis_use *leap_numbering_next_use(const leap_numberer *c, const leap_numbering *n,
                                             int *position)
{
    while (*position < c->options->axes.n_uses) {
        const leap_axis_use *use = &c->options->axes.uses[(*position)++];
        if (use->axis == n->axis && use->role == LEAP_BY_DATA)
            return use;
    }
    return NULL;
}

static bool is_read(const leap_numberer *c, const char *name)
{
    const leap_declaration *declared = leap_data_declaration(c->options, name);
    return !declared || !declared->is_unread;
}

leap_variable *leap_numberer_find(const leap_numberer *c, const leap_axis_use *use)
{
    return is_read(c, use->variable) ? leap_data_find(c->data, use->variable, NULL) : NULL;
}

/* The first part that has labels, or the first that has none. */
static const leap_variable *find_part(const leap_variable *variable, bool has_labels)
{
    const leap_variable *part = NULL;
    for (int i = 0; (part = leap_stack_part(variable, i)); i++) {
        if ((part->labels != NULL) == has_labels)
            break;
    }
    return part;
}

static bool awaits_numbers(const leap_variable *variable)
{
    return !variable->problem && !variable->is_hidden && !variable->is_numbered &&
           find_part(variable, true);
}

const leap_variable *leap_numbering_next_numbers(const leap_numberer *c, const leap_numbering *n,
                                                 int *position)
{
    for (const leap_axis_use *use; (use = leap_numbering_next_use(c, n, position));) {
        const leap_variable *variable = leap_numberer_find(c, use);
        if (use->dimension == LEAP_AXIS_VALUES && use->is_firm && variable && !variable->problem &&
            !find_part(variable, true) && leap_shape_count(&variable->shape) > 0)
            return variable;
    }
    return NULL;
}

const char *leap_numbering_name_index(const leap_numberer *c, const leap_numbering *n)
{
    int position = 0;
    const leap_variable *index =
        n->n_texts > 0 ? n->texts[0] : leap_numbering_next_numbers(c, n, &position);
    return index ? index->name : n->levels_name ? n->levels_name : "the fit";
}

int64_t leap_numbering_given_size(const leap_numberer *c, const leap_numbering *n)
{
    int64_t size = -1;
    int position = 0;
    for (const leap_axis_use *use; size < 0 && (use = leap_numbering_next_use(c, n, &position));) {
        if (use->dimension == LEAP_AXIS_SIZE && use->is_firm)
            leap_data_peek_int(c->data, use->variable, &size);
    }
    return size;
}

/* Whether it is the variable's name, or that of a column which gives it. */
static bool is_called(const leap_numberer *c, const char *variable, const char *name)
{
    return strcmp(variable, name) == 0 || leap_data_has_column(c->options, variable, name);
}

/* The axis that --levels names through one of its indices or sizes; or -1. */
static int find_named_axis(const leap_numberer *c, const char *name)
{
    int found = -1;
    for (int i = 0; i < c->options->axes.n_uses; i++) {
        const leap_axis_use *use = &c->options->axes.uses[i];
        const bool is_exact = strcmp(use->variable, name) == 0;
        if ((use->dimension == LEAP_AXIS_VALUES ||
             (use->dimension == LEAP_AXIS_SIZE && use->is_firm)) &&
            (is_exact || (found < 0 && is_called(c, use->variable, name))))
            found = use->axis;
    }
    return found;
}

static bool has_number(const leap_labels *labels)
{
    for (int64_t i = 0; labels && i < labels->count; i++) {
        const char *text = labels->items[i];
        const leap_cell_kind kind = leap_cell_read(text, strlen(text), LEAP_DECIMAL_AUTO).kind;
        if (kind == LEAP_CELL_NUMBER || kind == LEAP_CELL_WORD)
            return true;
    }
    return false;
}

static leap_status add_factor(leap_numberer *c, const char *column)
{
    leap_words *factors = &c->for_files.reading.factors;
    const char **words = reallocarray(factors->words, (size_t)factors->count + 1, sizeof *words);
    if (!words)
        return LEAP_OUT_OF_MEMORY(c->err);
    factors->words = words;
    words[factors->count++] = column;
    return LEAP_OK;
}

/* Has the columns that give the variable read as labels, even if they hold numbers. */
static leap_status read_as_labels(leap_numberer *c, const char *variable)
{
    leap_status status = LEAP_OK;
    const char *column = NULL;
    for (int i = 0; status == LEAP_OK && (column = leap_data_column(c->options, variable, i)); i++)
        status = add_factor(c, column);
    return status;
}

static leap_status begin_axis(leap_numberer *c, leap_numbering *n)
{
    const leap_settings *levels = &c->options->reading.levels;
    leap_status status = c->options->fit ? leap_fit_find_axis(c, n) : LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < levels->count; i++) {
        if (find_named_axis(c, levels->items[i].name) == n->axis)
            status = leap_levels_take(c, n, &levels->items[i]);
    }
    if (!has_number(&n->levels) && !has_number(n->known))
        return status;
    int position = 0;
    for (const leap_axis_use *use;
         status == LEAP_OK && (use = leap_numbering_next_use(c, n, &position));) {
        if (use->dimension == LEAP_AXIS_VALUES)
            status = read_as_labels(c, use->variable);
    }
    return status;
}

leap_status leap_numberer_begin(leap_numberer *c)
{
    const leap_data_reading *reading = &c->options->reading;
    const leap_data_record fit = c->options->fit ? *c->options->fit : (leap_data_record){0};
    c->for_files = *c->options;
    c->for_files.reading.factors = (leap_words){0};
    leap_status status = LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < reading->factors.count; i++)
        status = add_factor(c, reading->factors.words[i]);
    if (status == LEAP_OK)
        status = leap_lists_parse(&c->fit_labels, "the fit's labels", fit.labels, c->err);
    if (status == LEAP_OK)
        status = leap_lists_parse(&c->fit_axes, "the fit's axes", fit.axes, c->err);
    if (status == LEAP_OK)
        status = leap_lists_parse(&c->fit_columns, "the fit's columns", fit.columns, c->err);
    for (int i = 0; status == LEAP_OK && i < reading->levels.count; i++) {
        const char *name = reading->levels.items[i].name;
        if (!c->options->has_program)
            status = read_as_labels(c, name);
        else if (find_named_axis(c, name) < 0)
            status = LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                               "--levels names %s, which is neither an int of the program's data "
                               "block nor a column that gives one",
                               name);
    }
    for (int axis = 0; status == LEAP_OK && axis < c->options->axes.count; axis++) {
        leap_numbering *n = add_numbering(c, axis);
        status = n ? begin_axis(c, n) : LEAP_OUT_OF_MEMORY(c->err);
    }
    return status;
}

void leap_numberer_end(leap_numberer *c)
{
    free(c->for_files.reading.factors.words);
    leap_lists_clear(&c->fit_labels);
    leap_lists_clear(&c->fit_axes);
    leap_lists_clear(&c->fit_columns);
}

/* Adds the variable to those whose text n numbers, unless it cannot be an index. */
static leap_status add_text(const leap_numberer *c, leap_numbering *n, leap_variable *variable)
{
    const leap_variable *text = find_part(variable, true), *numbers = find_part(variable, false);
    const leap_declaration *declared = leap_data_declaration(c->options, variable->name);
    leap_error why = {""};
    if (declared && !declared->is_int)
        leap_error_set(&why, "the program declares %s as real", variable->name);
    else if (numbers)
        leap_error_set(&why, "%s, which is bound with it, holds numbers", numbers->name);
    if (*why.message)
        return leap_variable_reject(variable, c->err, "column %s holds text, such as %s, but %s",
                                    leap_text_excerpt(text->name).text,
                                    leap_text_excerpt(text->labels->items[0]).text, why.message);
    leap_variable **texts = reallocarray(n->texts, (size_t)n->n_texts + 1, sizeof(leap_variable *));
    if (!texts)
        return LEAP_OUT_OF_MEMORY(c->err);
    n->texts = texts;
    texts[n->n_texts++] = variable;
    n->is_read = n->is_read || is_read(c, variable->name);
    return LEAP_OK;
}

const leap_variable *leap_numbering_find_bounded(const leap_numberer *c, const leap_numbering *n,
                                                 const char *size)
{
    for (int i = 0; i < n->n_texts; i++) {
        const leap_declaration *declared = leap_data_declaration(c->options, n->texts[i]->name);
        if (declared && declared->upper && strcmp(declared->upper, size) == 0)
            return n->texts[i];
    }
    return NULL;
}

/* Whether the size comes from the same file as some labels, and counts just those. */
static bool counts_own_labels(const leap_numbering *n, const leap_variable *size, int64_t value)
{
    const leap_variable *part = n->n_texts > 0 ? leap_stack_part(n->texts[0], 0) : NULL;
    return part && part->labels->is_shared && part->path == size->path &&
           part->labels->count == value;
}

static leap_status give_count(const leap_numberer *c, leap_numbering *n, const char *name,
                              bool has_positional)
{
    const leap_variable *bounded = leap_numbering_find_bounded(c, n, name);
    const bool has_new = n->known && n->facts.is_guarded && !bounded;
    const int64_t count = has_new ? n->known->count : n->labels.count;
    int64_t given = count;
    leap_variable *size = leap_data_find(c->data, name, NULL);
    leap_data_peek_int(c->data, name, &given);
    if (size && given != count && counts_own_labels(n, size, given)) {
        size->is_hidden = true;
        size = NULL;
    }
    if (size && bounded && given != count)
        return leap_variable_reject(size, c->err,
                                    "%s is %" PRId64 ", but %s, which it bounds, has %" PRId64
                                    " labels in %s; leave %s out, and they are counted",
                                    name, given, bounded->name, count, bounded->path, name);
    if (size || (has_positional && !bounded))
        return LEAP_OK;
    const leap_variable *index = bounded ? bounded : n->n_texts > 0 ? n->texts[0] : NULL;
    const char *source = index ? index->name : n->levels_name ? n->levels_name : "the fit";
    leap_data_note(c->options, "%s = %" PRId64 ", from the labels of %s", name, count, source);
    return leap_variables_add_scalar(&c->data->variables, name, index ? index->path : "the labels",
                                     (double)count, c->err);
}

/* Sets each size of the axis to the count of its labels, and chooses the numbering's name. */
static leap_status give_counts(const leap_numberer *c, leap_numbering *n, bool has_positional)
{
    leap_status status = LEAP_OK;
    const char *bound = NULL, *other = NULL;
    int position = 0;
    for (const leap_axis_use *use;
         status == LEAP_OK && (use = leap_numbering_next_use(c, n, &position));) {
        if (use->dimension == LEAP_AXIS_SIZE && use->is_firm && n->first == 1)
            status = give_count(c, n, use->variable, has_positional);
        const leap_variable *variable = leap_data_find(c->data, use->variable, NULL);
        if (variable && use->dimension < 0 && use->is_firm && !other)
            other = variable->name;
        if (variable && use->dimension == LEAP_AXIS_SIZE && !bound &&
            leap_numbering_find_bounded(c, n, use->variable))
            bound = variable->name;
    }
    n->name = bound ? bound : n->n_texts > 0 ? n->texts[0]->name : other;
    return status;
}

static void note_labels(const leap_numberer *c, const leap_numbering *n)
{
    const leap_labels *labels = &n->labels;
    const char *name = n->texts[0]->name, *first = NULL, *second = NULL;
    leap_error list = {""};
    for (int64_t i = 0; i < labels->count;
         i = i == 2 && labels->count > 4 ? labels->count - 1 : i + 1)
        leap_error_set(&list, "%s%s%" PRId64 " is %s", list.message,
                       i == 0  ? ""
                       : i > 3 ? " ... "
                               : ", ",
                       i + n->first, leap_text_excerpt(labels->items[i]).text);
    leap_data_note(c->options, "in %s, %s", name, list.message);
    if (c->options->notes && leap_labels_find_lookalikes(labels, &first, &second))
        leap_data_note(
            c->options,
            "in %s, %s and %s look alike, but are two labels; if they are one, spell them the same",
            name, leap_text_excerpt(first).text, leap_text_excerpt(second).text);
}

/* Refuses a label that comes in two Unicode forms. They print alike, so nobody would see that one
 * group had become two. */
static leap_status check_forms(const leap_numberer *c, const leap_numbering *n)
{
    const char *label = n->n_texts > 0 && !n->levels_name && !n->known
                            ? leap_labels_find_two_forms(&n->labels)
                            : NULL;
    if (!label || !leap_data_wants(c->options, n->texts[0]->name, false))
        return LEAP_OK;
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                     "%s: %s has the label %s in two Unicode forms, with accented letters and "
                     "with combining accents; normalise the text to NFC",
                     n->texts[0]->path, n->texts[0]->name, leap_text_excerpt(label).text);
}

static leap_status number_texts(const leap_numberer *c, leap_numbering *n)
{
    const leap_variable *positional = NULL;
    leap_status status = leap_levels_choose(c, n);
    /* If no parameter of the fit lies along the axis, new data need not cover the fit's groups. */
    if (status == LEAP_OK && n->known && n->n_texts > 0 && !n->parameter && !n->facts.meaning &&
        !leap_numbering_can_join(c, n)) {
        n->known = NULL;
        leap_labels_clear(&n->labels);
        status = leap_levels_choose(c, n);
    }
    if (status == LEAP_OK && c->options->fit)
        status = leap_fit_check_labels(c, n);
    if (status == LEAP_OK)
        status = leap_numbering_join(c, n, &positional);
    if (status != LEAP_OK || n->labels.count == 0)
        return status;
    status = leap_levels_check(c, n, positional);
    if (status == LEAP_OK)
        status = check_forms(c, n);
    if (status == LEAP_OK)
        status = give_counts(c, n, positional != NULL);
    for (int i = 0; status == LEAP_OK && i < n->n_texts; i++) {
        n->texts[i]->is_numbered = true;
        status = leap_stack_renumber(n->texts[i], &n->labels, n->first, c->err);
    }
    if (status == LEAP_OK && n->n_texts > 0 &&
        leap_data_wants(c->options, n->texts[0]->name, false))
        note_labels(c, n);
    if (status == LEAP_OK && positional)
        leap_data_note(c->options, "%s has no key, so it must be in the order of those labels",
                       positional->name);
    return status;
}

/* Numbers one axis. If its index is a column of a table of groups, such as each county's state,
 * that table's own axis is numbered first, since that decides which rows are kept. */
static leap_status number_axis(const leap_numberer *c, leap_numbering *n)
{
    if (n->is_begun)
        return LEAP_OK;
    n->is_begun = true;
    leap_status status = LEAP_OK;
    const leap_variable *faulty = NULL;
    int position = 0;
    for (const leap_axis_use *use;
         status == LEAP_OK && (use = leap_numbering_next_use(c, n, &position));) {
        if (use->dimension != LEAP_AXIS_VALUES)
            continue;
        for (int d = 0, axis = 0;
             status == LEAP_OK && (axis = leap_data_axis(c->options, use->variable, d)) >= 0; d++)
            status = number_axis(c, c->data->numberings[axis]);
        leap_variable *variable = leap_data_find(c->data, use->variable, NULL);
        if (status == LEAP_OK && variable && awaits_numbers(variable))
            status = add_text(c, n, variable);
        if (variable && variable->problem && !faulty && is_read(c, variable->name))
            faulty = variable;
    }
    /* Report an unreadable index first: with labels missing, any other message would mislead. */
    if (status == LEAP_OK && faulty && n->facts.is_index &&
        leap_data_keeps(c->options, faulty->name))
        return leap_data_check_usable(c->data, faulty, c->err);
    return status == LEAP_OK ? number_texts(c, n) : status;
}

/* Numbers a column of text that lies on none of the program's axes. */
static leap_status number_alone(const leap_numberer *c, leap_variable *variable)
{
    const leap_settings *levels = &c->options->reading.levels;
    leap_numbering *n = add_numbering(c, -1);
    leap_status status = n ? add_text(c, n, variable) : LEAP_OUT_OF_MEMORY(c->err);
    for (int i = 0; status == LEAP_OK && !c->options->has_program && i < levels->count; i++) {
        if (is_called(c, variable->name, levels->items[i].name))
            status = leap_levels_take(c, n, &levels->items[i]);
    }
    return status == LEAP_OK && n->n_texts > 0 ? number_texts(c, n) : status;
}

static leap_status check_levels_found(const leap_numberer *c, const char *name)
{
    for (size_t i = 0; i < c->data->variables.count; i++) {
        const leap_variable *variable = c->data->variables.items[i];
        if (!variable->is_hidden && (variable->labels || variable->problem) &&
            is_called(c, variable->name, name))
            return LEAP_OK;
    }
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT, "--levels: the data have no labels called %s", name);
}

leap_status leap_numberer_run(leap_numberer *c)
{
    leap_variables *all = &c->data->variables;
    const leap_settings *levels = &c->options->reading.levels;
    leap_status status = LEAP_OK;
    for (size_t i = 0; i < all->count && status == LEAP_OK; i++) {
        leap_variable *dataset = all->items[i];
        if ((dataset->labels || dataset->table) && !dataset->is_hidden)
            status = leap_stack_wrap(all, &dataset, c->err);
    }
    for (int axis = 0; axis < c->options->axes.count && status == LEAP_OK; axis++)
        status = number_axis(c, c->data->numberings[axis]);
    for (size_t i = 0; i < all->count && status == LEAP_OK; i++) {
        if (awaits_numbers(all->items[i]))
            status = number_alone(c, all->items[i]);
    }
    for (int i = 0; status == LEAP_OK && !c->options->has_program && i < levels->count; i++)
        status = check_levels_found(c, levels->items[i].name);
    return status == LEAP_OK ? leap_fit_match_columns(c) : status;
}

const char *const *leap_data_axis_labels(const leap_data *data, int axis, int64_t *count)
{
    const leap_labels *labels = &data->numberings[axis]->labels;
    *count = labels->count;
    return (const char *const *)labels->items;
}
