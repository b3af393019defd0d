/* What a trace records of its labels and columns, and how new data are made to agree with that. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "io/data/numbering.h"
#include "io/variable/column_stack.h"
#include "io/variable/dates.h"

/* A trace's record of axes has a list of uses for each axis, and these two further lists: the axes
 * whose order has a meaning, and those that count from 0. */
static const char ORDERED[] = "ordered", FROM_ZERO[] = "from_zero";
enum { SIZE_MARK = '#' };

/* As in g for an index's values, #J for a size, and a[2] for a second dimension. */
static leap_error name_use(const leap_axis_use *use)
{
    leap_error name;
    if (use->dimension >= 0)
        leap_error_set(&name, "%s[%d]", use->variable, use->dimension + 1);
    else if (use->dimension == LEAP_AXIS_SIZE)
        leap_error_set(&name, "%c%s", SIZE_MARK, use->variable);
    else
        leap_error_set(&name, "%s", use->variable);
    return name;
}

bool leap_data_print_axes(const leap_axes *axes, FILE *stream)
{
    leap_labels ordered = {0}, from_zero = {0};
    bool ok = true;
    int n_lists = 0;
    fputc('{', stream);
    for (int axis = 0; axis < axes->count; axis++) {
        const leap_axis_facts *facts = &axes->items[axis];
        leap_labels uses = {0};
        for (int i = 0; i < axes->n_uses; i++) {
            if (axes->uses[i].axis == axis)
                ok = ok && leap_labels_add(&uses, name_use(&axes->uses[i]).message) > 0;
        }
        char number[16];
        snprintf(number, sizeof number, "%d", axis + 1);
        leap_lists_print(stream, &n_lists, number, &uses);
        leap_labels_clear(&uses);
        if (facts->meaning)
            ok = ok && leap_labels_add(&ordered, number) > 0;
        if (facts->is_count && !facts->is_index)
            ok = ok && leap_labels_add(&from_zero, number) > 0;
    }
    leap_lists_print(stream, &n_lists, ORDERED, &ordered);
    leap_lists_print(stream, &n_lists, FROM_ZERO, &from_zero);
    fputc('}', stream);
    leap_labels_clear(&ordered);
    leap_labels_clear(&from_zero);
    return ok;
}

void leap_data_print_labels(const leap_data *data, FILE *stream)
{
    int n_lists = 0;
    fputc('{', stream);
    for (int i = 0; i < data->n_numberings; i++) {
        const leap_numbering *n = data->numberings[i];
        if (n->name)
            leap_lists_print(stream, &n_lists, n->name, &n->labels);
    }
    fputc('}', stream);
}

void leap_data_print_columns(const leap_data *data, FILE *stream)
{
    int n_lists = 0;
    fputc('{', stream);
    for (size_t i = 0; i < data->variables.count; i++) {
        const leap_variable *variable = data->variables.items[i];
        const leap_axis_use use = {variable->name, .dimension = !variable->is_transposed};
        if (!variable->is_hidden && variable->columns.count > 0)
            leap_lists_print(stream, &n_lists, name_use(&use).message, &variable->columns);
    }
    fputc('}', stream);
}

static leap_status compare_lists(const char *what, const char *old_json, const char *json,
                                 leap_error *err)
{
    leap_lists olds = {0}, lists = {0};
    leap_status status = leap_lists_parse(&olds, what, old_json, err);
    if (status == LEAP_OK)
        status = leap_lists_parse(&lists, what, json, err);
    for (int64_t k = 0; status == LEAP_OK && k < lists.names.count; k++) {
        const leap_labels *list = &lists.items[k];
        const leap_labels *old = leap_lists_find(&olds, lists.names.items[k]);
        for (int64_t i = 0; status == LEAP_OK && old && i < list->count; i++) {
            const int64_t was = leap_labels_find(old, list->items[i]);
            if (was > 0 && was != i + 1)
                status = LEAP_FAIL(err, LEAP_BAD_INPUT,
                                   "the %s %s was number %" PRId64 ", and is now number %" PRId64,
                                   what, leap_text_excerpt(list->items[i]).text, was, i + 1);
        }
    }
    leap_lists_clear(&olds);
    leap_lists_clear(&lists);
    return status;
}

leap_status leap_data_compare_records(leap_data_record old, leap_data_record now, leap_error *err)
{
    const leap_status status = compare_lists("label", old.labels, now.labels, err);
    return status == LEAP_OK ? compare_lists("column", old.columns, now.columns, err) : status;
}

/* The number, from 1, of the list of the fit's axis that has this use; or 0. */
static int64_t find_axis_of(const leap_numberer *c, const char *use)
{
    for (int64_t i = 0; i < c->fit_axes.names.count; i++) {
        if (leap_labels_find(&c->fit_axes.items[i], use) > 0)
            return i + 1;
    }
    return 0;
}

static bool is_marked(const leap_numberer *c, int64_t axis, const char *mark)
{
    const leap_labels *marked = leap_lists_find(&c->fit_axes, mark);
    return marked && axis > 0 && leap_labels_find(marked, c->fit_axes.names.items[axis - 1]) > 0;
}

/* Labels are recorded under the name of a size or of an index. */
static const leap_labels *find_labels_of(const leap_numberer *c, const char *use)
{
    return leap_lists_find(&c->fit_labels, use + (*use == SIZE_MARK));
}

static void adopt(const leap_numberer *c, leap_numbering *n, int64_t axis, const leap_labels *known)
{
    n->known = known;
    n->was_ordered = is_marked(c, axis, ORDERED);
    if (!n->facts.is_index)
        n->first = !is_marked(c, axis, FROM_ZERO);
}

/* Takes the labels of the fit's axis that has this use, if there is one. */
static leap_status follow_use(const leap_numberer *c, leap_numbering *n, const leap_axis_use *use)
{
    const leap_error name = name_use(use);
    const int64_t axis = find_axis_of(c, name.message);
    const leap_labels *uses = axis > 0 ? &c->fit_axes.items[axis - 1] : NULL;
    n->is_in_fit = n->is_in_fit || uses;
    if (c->fit_axes.names.count == 0 && !n->known)
        n->known = find_labels_of(c, name.message);
    for (int64_t i = 0; uses && i < uses->count; i++) {
        const char *other = uses->items[i];
        /* Skip a name that is the size of another axis: labels under it belong to the axis that it
         * counts. */
        leap_error as_size;
        leap_error_set(&as_size, "%c%s", SIZE_MARK, other);
        const int64_t counted = find_axis_of(c, as_size.message);
        const bool is_size = counted > 0 && c->fit_axes.items[counted - 1].count > 1;
        const leap_labels *known = is_size ? NULL : find_labels_of(c, other);
        if (known && n->known && !leap_labels_equal(known, n->known))
            return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                             "the fit numbered the labels of %s otherwise than others that this "
                             "program puts on the same axis; give each its own size and index",
                             use->variable);
        if (known)
            adopt(c, n, axis, known);
    }
    return LEAP_OK;
}

/* A parameter's name identifies an axis of the fit for certain. Any other name may have changed its
 * meaning between the two programs, so it is used only for an axis that has an index: derived
 * variables first, and then data. */
leap_status leap_fit_find_axis(const leap_numberer *c, leap_numbering *n)
{
    const leap_axis_use *uses = c->options->axes.uses, *end = uses + c->options->axes.n_uses;
    leap_status status = LEAP_OK;
    bool has_index = false;
    for (const leap_axis_use *use = uses; status == LEAP_OK && use < end; use++) {
        has_index = has_index || (use->axis == n->axis && use->dimension == LEAP_AXIS_VALUES);
        if (use->axis != n->axis || use->role != LEAP_BY_PARAMETER)
            continue;
        status = follow_use(c, n, use);
        /* A parameter that the fit lacks is reported later, when its draws are read. */
        if (!n->parameter && (n->is_in_fit || c->fit_axes.names.count == 0))
            n->parameter = use->variable;
    }
    if (n->is_in_fit || (!has_index && !n->parameter))
        return status;
    for (int pass = n->facts.meaning ? 0 : 1; pass < 2; pass++) {
        for (const leap_axis_use *use = uses; status == LEAP_OK && !n->known && use < end; use++) {
            if (use->axis == n->axis && use->role == (pass == 0 ? LEAP_BY_DERIVED : LEAP_BY_DATA))
                status = follow_use(c, n, use);
        }
    }
    return status;
}

void leap_fit_recognise_axis(const leap_numberer *c, leap_numbering *n, const leap_labels *seen)
{
    if (n->known || n->parameter || n->levels_name || !n->facts.meaning || seen->count == 0)
        return;
    const bool are_dates = leap_labels_classify(seen) == LEAP_LABELS_DATES;
    int64_t found = -1;
    for (int64_t i = 0; i < c->fit_labels.names.count; i++) {
        const leap_labels *known = &c->fit_labels.items[i];
        bool is_alike = are_dates && leap_labels_classify(known) == LEAP_LABELS_DATES;
        for (int64_t j = 0; !is_alike && j < seen->count; j++)
            is_alike = leap_labels_find(known, seen->items[j]) > 0;
        if (is_alike && found >= 0 && !leap_labels_equal(known, &c->fit_labels.items[found]))
            return;
        found = is_alike ? i : found;
    }
    if (found < 0)
        return;
    const leap_axis_use size = {c->fit_labels.names.items[found], .dimension = LEAP_AXIS_SIZE};
    const int64_t counted = find_axis_of(c, name_use(&size).message),
                  axis = counted > 0 ? counted : find_axis_of(c, size.variable);
    /* Similar labels do not make the fit's order binding, if that order was arbitrary. */
    if (is_marked(c, axis, ORDERED) || n->facts.is_index)
        adopt(c, n, axis, &c->fit_labels.items[found]);
}

/* Whether the labels are numbers or dates whose order the numbering keeps. */
static bool keeps_own_order(const leap_numbering *n)
{
    const leap_labels_kind kind = leap_labels_classify(&n->labels);
    char *const *items = n->labels.items;
    bool is_kept = kind != LEAP_LABELS_TEXT;
    for (int64_t i = 1; is_kept && i < n->labels.count; i++)
        is_kept = leap_label_value(items[i - 1], kind) < leap_label_value(items[i], kind);
    return is_kept &&
           (kind != LEAP_LABELS_DATES || !n->facts.is_quantity || !leap_dates_find_gap(&n->labels));
}

static leap_status check_new_labels(const leap_numberer *c, const leap_numbering *n)
{
    const int64_t n_known = n->known->count, n_new = n->labels.count - n_known;
    const leap_axis_facts *facts = &n->facts;
    const char *name = n->texts[0]->name;
    leap_error news;
    leap_error_set(&news, "%s has %" PRId64 " label%s that the fit did not have, such as %s", name,
                   n_new, n_new > 1 ? "s" : "", leap_text_excerpt(n->labels.items[n_known]).text);
    const char *old = NULL, *lookalike = NULL;
    if (leap_labels_find_lookalikes(&n->labels, &old, &lookalike) &&
        leap_labels_find(n->known, old) > 0 && leap_labels_find(n->known, lookalike) == 0)
        return LEAP_FAIL(
            c->err, LEAP_BAD_INPUT,
            "%s: %s has the label %s, where the fit had %s; spell it the same or, if it "
            "is a new one, list it after the fit's in --levels %s=...",
            n->texts[0]->path, name, leap_text_excerpt(lookalike).text, leap_text_excerpt(old).text,
            name);
    if (n->parameter && !facts->is_guarded &&
        (!facts->meaning || facts->extent == n_known || !n->was_ordered))
        return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                         "%s: %s, so the parameter %s has no draws for that; leave those rows "
                         "out, or draw a new group's value where %s exceeds the fit's %" PRId64,
                         n->texts[0]->path, news.message, n->parameter, name, n_known);
    if (facts->meaning && !facts->is_guarded && (n->was_ordered || facts->is_quantity) &&
        !keeps_own_order(n))
        return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                         "%s: %s, and its place in their order matters, since %s; if it comes "
                         "after the fit's, list those and then the new ones in --levels %s=...",
                         n->texts[0]->path, news.message, facts->meaning, name);
    leap_data_note(c->options, "%s; they are numbered after its %" PRId64, news.message, n_known);
    return LEAP_OK;
}

/* Where new data give numbers, they are positions among the fit's labels. That is ambiguous, and
 * refused, if those labels are themselves other numbers. */
static leap_status check_numbers(const leap_numberer *c, const leap_numbering *n)
{
    const leap_labels *known = n->known;
    int position = 0;
    const leap_variable *numbers = leap_numbering_next_numbers(c, n, &position);
    if (!numbers)
        return LEAP_OK;
    for (int64_t i = 0; i < known->count; i++) {
        const double value = leap_label_value(known->items[i], LEAP_LABELS_NUMBERS);
        if (!isnan(value) && value != (double)(i + n->first) && !n->levels_name)
            return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                             "%s: %s holds numbers, which may be the fit's labels, such as %s, or "
                             "their places; give labels in a table, or pass the fit's labels to "
                             "--levels %s=... if these are places",
                             numbers->path, numbers->name, leap_text_excerpt(known->items[i]).text,
                             numbers->name);
    }
    leap_data_note(c->options, "%s holds numbers where the fit had labels, so %d stands for %s",
                   numbers->name, n->first, leap_text_excerpt(known->items[0]).text);
    return LEAP_OK;
}

leap_status leap_fit_check_labels(const leap_numberer *c, const leap_numbering *n)
{
    if (!n->known && n->is_read && !n->levels_name &&
        (n->parameter || (n->is_in_fit && n->facts.meaning && !n->labels.has_order &&
                          leap_labels_classify(&n->labels) != LEAP_LABELS_TEXT)))
        return LEAP_FAIL(
            c->err, LEAP_BAD_INPUT,
            "%s: %s holds labels, such as %s, where the fit's data gave numbers%s%s; "
            "give the same numbers, or the labels of 1, 2 and so on in --levels %s=...",
            n->texts[0]->path, n->texts[0]->name, leap_text_excerpt(n->labels.items[0]).text,
            n->parameter ? " for " : "", n->parameter ? n->parameter : "", n->texts[0]->name);
    if (!n->known)
        return LEAP_OK;
    int64_t n_same = 0;
    while (n_same < leap_min(n->known->count, n->labels.count) &&
           strcmp(n->known->items[n_same], n->labels.items[n_same]) == 0)
        n_same++;
    if (n_same < n->known->count)
        return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                         "--levels %s: the fit's label number %" PRId64 " is %s; leave the option "
                         "out, or begin with the fit's labels in their order",
                         n->levels_name, n_same + n->first,
                         leap_text_excerpt(n->known->items[n_same]).text);
    const bool has_new = n->labels.count > n_same && n->is_read && !n->levels_name;
    const leap_status status = has_new ? check_new_labels(c, n) : LEAP_OK;
    return status == LEAP_OK ? check_numbers(c, n) : status;
}

static bool has_same_names(const leap_labels *columns, const leap_labels *others)
{
    bool is_same = columns->count == others->count;
    for (int64_t i = 0; is_same && i < columns->count; i++)
        is_same = leap_data_find_name(others, columns->items[i]) > 0;
    return is_same;
}

/* Whether all the columns have new names, so that only their order can match them to the fit's. A
 * name such as age_2030 is not new if the fit had age, and must then be in its place. */
static bool are_renamed(const leap_labels *columns, const leap_labels *wanted)
{
    bool is_renamed = columns->count == wanted->count;
    for (int64_t i = 0; is_renamed && i < columns->count; i++) {
        const char *name = columns->items[i];
        const bool recalls_own = leap_name_has_words(name, wanted->items[i]);
        is_renamed = leap_data_find_name(wanted, name) == 0;
        for (int64_t j = 0; is_renamed && !recalls_own && j < wanted->count; j++)
            is_renamed = !leap_name_has_words(name, wanted->items[j]);
    }
    return is_renamed;
}

/* How well one of the fit's matrices corresponds to this one, from 0 for not at all. Sharing an
 * axis with the same parameter counts most, then having the same columns, and then the same name.
 */
static int rate_matrix(const leap_numberer *c, const leap_variable *matrix,
                       const leap_axis_use *use, int64_t index)
{
    const char *other = c->fit_columns.names.items[index];
    const leap_axes *axes = &c->options->axes;
    bool shares_parameter = false;
    for (const leap_axis_use *u = axes->uses; u < axes->uses + axes->n_uses; u++) {
        if (u->axis != use->axis || u->role != LEAP_BY_PARAMETER)
            continue;
        const int64_t axis = find_axis_of(c, name_use(u).message);
        shares_parameter = shares_parameter || (axis > 0 && axis == find_axis_of(c, other));
    }
    const bool is_namesake = strcmp(name_use(use).message, other) == 0,
               is_alike = has_same_names(&matrix->columns, &c->fit_columns.items[index]);
    return 4 * shares_parameter + 2 * is_alike + is_namesake;
}

static leap_status match_columns(const leap_numberer *c, leap_variable *matrix,
                                 const leap_axis_use *use)
{
    const leap_labels *wanted = NULL;
    int best = 0;
    for (int64_t i = 0; i < c->fit_columns.names.count; i++) {
        const int rate = rate_matrix(c, matrix, use, i);
        wanted = rate > best ? &c->fit_columns.items[i] : wanted;
        best = rate > best ? rate : best;
    }
    if (!wanted || are_renamed(&matrix->columns, wanted))
        return LEAP_OK;
    const char *absent = NULL;
    if (has_same_names(&matrix->columns, wanted))
        return leap_numberer_pick(c, &matrix, use->dimension, &matrix->columns, wanted, &absent);
    leap_error list = {""};
    for (int64_t i = 0; i < wanted->count && strlen(list.message) < LEAP_ERROR_BYTES / 2; i++)
        leap_error_set(&list, "%s%s%s", list.message, i > 0 ? ", " : "",
                       leap_text_excerpt(wanted->items[i]).text);
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                     "%s: the columns of %s are not the fit's, which were %s; give them those "
                     "names and --bind them, in any order",
                     matrix->path, matrix->name, list.message);
}

leap_status leap_fit_match_columns(const leap_numberer *c)
{
    const leap_axes *axes = &c->options->axes;
    leap_status status = LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < axes->n_uses; i++) {
        const leap_axis_use *use = &axes->uses[i];
        leap_variable *matrix = use->role == LEAP_BY_DATA ? leap_numberer_find(c, use) : NULL;
        if (matrix && !matrix->problem && matrix->columns.count > 0 &&
            use->dimension == !matrix->is_transposed)
            status = match_columns(c, matrix, use);
    }
    return status;
}
