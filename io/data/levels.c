/* Chooses the order of an axis's labels, and refuses alphabetical order where the results would
 * depend on it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "io/data/numbering.h"
#include "io/formats/table/rows.h"
#include "io/variable/column_stack.h"
#include "io/variable/dates.h"

enum { MAX_SHOWN = 24, MAX_SHOWN_BYTES = 600 };

static leap_status add_levels(void *context, const leap_row *row, leap_error *err)
{
    leap_labels *levels = context;
    for (int i = 0; i < row->n_cells; i++) {
        const char *text = leap_row_text(row, i);
        if (!*text)
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "a label is empty");
        if (leap_labels_find(levels, text) > 0)
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is there twice",
                             leap_text_excerpt(text).text);
        if (leap_labels_add(levels, text) == 0)
            return LEAP_OUT_OF_MEMORY(err);
    }
    return LEAP_OK;
}

leap_status leap_levels_take(const leap_numberer *c, leap_numbering *n, const leap_setting *levels)
{
    leap_labels given = {0};
    leap_text text = leap_text_of("the list", levels->value);
    leap_status status =
        leap_rows_parse(&text, (leap_dialect){.delimiter = ','}, add_levels, &given, c->err);
    if (status == LEAP_OK && !leap_labels_are_utf8(&given))
        status = LEAP_FAIL(c->err, LEAP_BAD_INPUT, "the labels are not UTF-8");
    if (status == LEAP_OK && n->levels_name && !leap_labels_equal(&given, &n->levels))
        status = LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                           "--levels %s has already ordered these labels otherwise; give one list",
                           n->levels_name);
    leap_labels_clear(&n->levels);
    n->levels = given;
    n->levels_name = levels->name;
    return status == LEAP_OK
               ? LEAP_OK
               : LEAP_FAIL(c->err, status, "--levels %s: %s", levels->name, c->err->message);
}

/* Whether all of part are in whole, in the same order. */
static bool follows(const leap_labels *part, const leap_labels *whole)
{
    for (int64_t i = 0, before = 0; i < part->count; i++) {
        const int64_t number = leap_labels_find(whole, part->items[i]);
        if (number <= before)
            return false;
        before = number;
    }
    return true;
}

/* The order that a file gives its labels, if it has them all and no other file contradicts it. */
static const leap_labels *find_chosen(const leap_numbering *n, const leap_labels *seen)
{
    const leap_labels *chosen = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (int t = 0; t < n->n_texts; t++) {
            const leap_variable *part = NULL;
            for (int i = 0; (part = leap_stack_part(n->texts[t], i)); i++) {
                if (part->labels->has_order && part->labels->count == seen->count && !chosen)
                    chosen = part->labels;
                if (part->labels->has_order && chosen && !follows(part->labels, chosen))
                    return NULL;
            }
        }
    }
    return chosen;
}

static leap_status gather(const leap_numberer *c, const leap_numbering *n, leap_labels *seen)
{
    for (int t = 0; t < n->n_texts; t++) {
        const leap_variable *part = NULL;
        for (int i = 0; (part = leap_stack_part(n->texts[t], i)); i++) {
            const char *absent =
                n->levels_name ? leap_labels_find_absent(part->labels, &n->levels) : NULL;
            if (absent)
                return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                                 "%s: %s has the label %s, which --levels %s does not list; add "
                                 "it in its place, in double quotes if it has a comma",
                                 part->path, part->name, leap_text_excerpt(absent).text,
                                 n->levels_name);
            if (!leap_labels_add_all(seen, part->labels))
                return LEAP_OUT_OF_MEMORY(c->err);
        }
    }
    return leap_labels_sort(seen) ? LEAP_OK : LEAP_OUT_OF_MEMORY(c->err);
}

leap_status leap_levels_choose(const leap_numberer *c, leap_numbering *n)
{
    leap_labels seen = {0};
    leap_status status = gather(c, n, &seen);
    leap_fit_recognise_axis(c, n, &seen);
    const int64_t size = leap_numbering_given_size(c, n);
    /* If no parameter lies along it, an axis of another size only shares the fit's name. */
    if (n->known && n->n_texts == 0 && size >= 0 && size != n->known->count && !n->parameter)
        n->known = NULL;
    const leap_labels *chosen = n->levels_name ? &n->levels
                                : n->known     ? n->known
                                               : find_chosen(n, &seen);
    bool has_memory = true;
    if (chosen) {
        has_memory =
            leap_labels_add_all(&n->labels, chosen) && leap_labels_add_all(&n->labels, &seen);
        n->labels.has_order = true;
        leap_labels_clear(&seen);
    } else {
        n->labels = seen;
    }
    if (status == LEAP_OK && !chosen && size > n->labels.count &&
        leap_labels_classify(&n->labels) == LEAP_LABELS_DATES)
        has_memory = leap_dates_fill(&n->labels, size);
    return has_memory ? status : LEAP_OUT_OF_MEMORY(c->err);
}

/* Prints a label as a cell of CSV within a shell's single quotes, on one line. */
static void print_cell(FILE *stream, const char *text)
{
    const char *quote = strpbrk(text, ",\"\n\r") ? "\"" : "";
    fputs(quote, stream);
    for (; *text; text++) {
        if (*text == '"' || *text == '\'')
            fputs(*text == '"' ? "\"\"" : "'\\''", stream);
        else
            fputc((unsigned char)*text < ' ' ? '?' : *text, stream);
    }
    fputs(quote, stream);
}

/* Completes a message with the option, as it would be typed for the labels in their present order.
 */
static leap_status fail_with_option(const leap_numberer *c, const leap_numbering *n)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
    char list[MAX_SHOWN_BYTES + 1] = "";
    FILE *stream = fmemopen(list, MAX_SHOWN_BYTES, "w");
    if (!stream)
        return LEAP_OUT_OF_MEMORY(c->err);
    int64_t count = 0;
    for (; count < leap_min(n->labels.count, MAX_SHOWN) && ftell(stream) < MAX_SHOWN_BYTES / 2;
         count++) {
        fputs(count > 0 ? "," : "", stream);
        print_cell(stream, n->labels.items[count]);
    }
    fputs(count < n->labels.count ? ",..." : "", stream);
    fclose(stream);
    const char *quote = list[strspn(list, plain)] ? "'" : "";
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT, "%s: --levels %s%s=%s%s", c->err->message, quote,
                     n->texts[0]->name, list, quote);
}

/* Whether the variable comes from the same file as the labels, and so is in their order. */
static bool is_beside(const leap_numbering *n, const leap_variable *variable)
{
    const leap_variable *part = leap_stack_part(n->texts[0], 0);
    return part->path == variable->path && part->labels->is_shared &&
           leap_labels_equal(part->labels, &n->labels);
}

/* False if numbering the labels otherwise would only permute the results. */
static bool find_meaning(const leap_numberer *c, const leap_numbering *n, leap_error *why)
{
    const int64_t count = n->labels.count;
    int position = 0;
    leap_error_set(why, "%s", n->facts.meaning ? n->facts.meaning : "");
    if (!*why->message && n->facts.extent > 0 && n->facts.extent < count)
        leap_error_set(why, "%s takes only %" PRId64 " of the %" PRId64, n->facts.extent_line,
                       n->facts.extent, count);
    for (const leap_variable *numbers;
         !*why->message && (numbers = leap_numbering_next_numbers(c, n, &position));) {
        if (!is_beside(n, numbers))
            leap_error_set(why, "%s, in %s, refers to them by their numbers", numbers->name,
                           numbers->path);
    }
    position = 0;
    for (const leap_axis_use *use;
         !*why->message && (use = leap_numbering_next_use(c, n, &position));) {
        int64_t size = count;
        if (use->dimension == LEAP_AXIS_SIZE && !leap_numbering_find_bounded(c, n, use->variable) &&
            leap_data_peek_int(c->data, use->variable, &size) && size > 0 && size < count)
            leap_error_set(why, "%s takes only %" PRId64 " of the %" PRId64, use->variable, size,
                           count);
    }
    return *why->message;
}

/* Dates get consecutive numbers, which hides uneven steps. That is an error if the program uses
 * differences between them, and otherwise a note. */
static leap_status check_gaps(const leap_numberer *c, const leap_numbering *n)
{
    const int64_t gap = leap_dates_find_gap(&n->labels);
    if (gap == 0)
        return LEAP_OK;
    const leap_excerpt from = leap_text_excerpt(n->labels.items[gap - 1]),
                       to = leap_text_excerpt(n->labels.items[gap]);
    if (!n->facts.is_quantity) {
        leap_data_note(
            c->options,
            "the dates of %s are not evenly spaced, and %s to %s is one step like the "
            "others; to keep the gaps, --set the size to the count of all days or months",
            n->texts[0]->name, from.text, to.text);
        return LEAP_OK;
    }
    leap_error_set(c->err,
                   "%s: the dates of %s are not evenly spaced, as from %s to %s, but %s and its "
                   "differences count; give numbers in their place, or list every step",
                   n->texts[0]->path, n->texts[0]->name, from.text, to.text, n->facts.meaning);
    return fail_with_option(c, n);
}

leap_status leap_levels_check(const leap_numberer *c, const leap_numbering *n,
                              const leap_variable *positional)
{
    if (!n->is_read || n->labels.has_order || !leap_data_keeps(c->options, n->texts[0]->name))
        return LEAP_OK;
    const leap_labels_kind kind = leap_labels_classify(&n->labels);
    if (kind != LEAP_LABELS_TEXT)
        return kind == LEAP_LABELS_DATES && n->facts.meaning ? check_gaps(c, n) : LEAP_OK;
    const leap_variable *index = n->texts[0];
    leap_error why;
    if (find_meaning(c, n, &why))
        leap_error_set(c->err,
                       "%s: %s holds text, and the order of its labels matters, since %s; list "
                       "them in their order, of which the first is %d",
                       index->path, index->name, why.message, n->first);
    else if (positional)
        leap_error_set(c->err,
                       "%s: nothing says which label of %s each element of %s is for; give it in a "
                       "table with a column of those labels, or list them in its order",
                       positional->path, index->name, positional->name);
    else
        return LEAP_OK;
    return fail_with_option(c, n);
}
