#include "analysis/diagnostics/selection.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"

/* An index from 1, with any spaces around it; `absent` if there is none. */
static int64_t read_index(const char **text, int64_t absent)
{
    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return absent;
    char *end = NULL;
    const int64_t index = strtoll(*text, &end, 10);
    *text = end + strspn(end, " ");
    return index;
}

/* subscript = [ "[" range { "," range } "]" ];  range = [ index ] [ ":" [ index ] ].
 * As in Stan, the axes that it does not reach are taken whole. */
static bool read_subscript(const char *text, leap_pick *pick)
{
    const leap_shape *shape = &pick->entry->shape;
    memcpy(pick->high, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    pick->is_whole = *text == '\0';
    for (int axis = 0; axis < shape->rank && *text == (axis == 0 ? '[' : ','); axis++) {
        text++;
        const int64_t first = read_index(&text, -1);
        int64_t last = first < 0 ? shape->dims[axis] : first;
        if (*text == ':') {
            text++;
            last = read_index(&text, shape->dims[axis]);
        }
        if (first == 0 || last < first || last < 1 || last > shape->dims[axis])
            return false;
        pick->low[axis] = first < 0 ? 0 : first - 1;
        pick->high[axis] = last;
    }
    return pick->is_whole || strcmp(text, "]") == 0;
}

/* Whether the first length characters are the entry's name, or that of a tuple that holds it. */
static bool names_entry(const char *name, size_t length, const leap_trace_entry *entry)
{
    return strncmp(entry->name, name, length) == 0 &&
           (entry->name[length] == '\0' || entry->name[length] == '.');
}

static leap_status refuse_name(const leap_trace_reader *reader, const char *option,
                               const char *name, leap_error *err)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    char typed[256];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(name, "["), name);
    leap_spelling spelling = {.typed = typed};
    for (int i = 0; i < contents->n_entries; i++)
        leap_spelling_offer(&spelling, contents->entries[i].name);
    leap_error_set(err, "%s names '%s', which %s does not hold", option, typed,
                   leap_trace_reader_path(reader));
    if (spelling.nearest)
        leap_error_set(err, "%s; did you mean %s?", err->message, spelling.nearest);
    return LEAP_BAD_INPUT;
}

static leap_status add_name(leap_picks *picks, const leap_trace_reader *reader, const char *option,
                            const char *name, leap_error *err)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    const size_t length = strcspn(name, "[");
    const leap_trace_entry *found = NULL;
    for (int i = 0; i < contents->n_entries; i++) {
        const leap_trace_entry *entry = &contents->entries[i];
        /* The program's variables hide the sampler's statistics. */
        if (!names_entry(name, length, entry) || (found && found->group != entry->group))
            continue;
        leap_pick pick = {.entry = found = entry};
        if (!read_subscript(name + length, &pick))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s names '%s', but %s %s; indices count from 1, as in x[2] or "
                             "x[1:3,2]",
                             option, name, entry->name, leap_shape_describe(&entry->shape).text);
        leap_pick *items = reallocarray(picks->items, (size_t)picks->count + 1, sizeof pick);
        if (!items)
            return LEAP_OUT_OF_MEMORY(err);
        picks->items = items;
        items[picks->count++] = pick;
    }
    return found ? LEAP_OK : refuse_name(reader, option, name, err);
}

leap_status leap_picks_add(leap_picks *picks, const leap_trace_reader *reader, const char *option,
                           leap_words names, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < names.count; i++)
        st = add_name(picks, reader, option, names.words[i], err);
    return st;
}

static bool is_inside(const leap_pick *pick, int64_t position)
{
    const leap_shape *shape = &pick->entry->shape;
    for (int axis = shape->rank; axis-- > 0; position /= shape->dims[axis]) {
        const int64_t index = position % shape->dims[axis];
        if (index < pick->low[axis] || index >= pick->high[axis])
            return false;
    }
    return true;
}

static bool is_picked(const leap_picks *picks, const leap_trace_entry *entry, int64_t position)
{
    for (int i = 0; i < picks->count; i++) {
        if (picks->items[i].entry == entry && is_inside(&picks->items[i], position))
            return true;
    }
    return false;
}

leap_status leap_selection_read(const leap_trace_reader *reader, leap_words keep, leap_words drop,
                                leap_selection *out, leap_error *err)
{
    *out = (leap_selection){0};
    const leap_status st = leap_picks_add(&out->keep, reader, "--keep", keep, err);
    return st == LEAP_OK ? leap_picks_add(&out->drop, reader, "--drop", drop, err) : st;
}

void leap_selection_clear(leap_selection *selection)
{
    free(selection->keep.items);
    free(selection->drop.items);
    *selection = (leap_selection){0};
}

typedef enum { NONE, SOME, ALL } coverage;

static coverage cover(const leap_picks *picks, const leap_trace_entry *entry)
{
    coverage found = NONE;
    for (int i = 0; i < picks->count && found != ALL; i++) {
        if (picks->items[i].entry == entry)
            found = picks->items[i].is_whole ? ALL : SOME;
    }
    return found;
}

static coverage cover_kept(const leap_selection *selection, const leap_trace_entry *entry)
{
    if (selection->keep.count > 0)
        return cover(&selection->keep, entry);
    return entry->group == LEAP_TRACE_SAMPLE_STATS ? NONE : ALL;
}

int64_t leap_selection_next(const leap_selection *selection, const leap_trace_entry *entry,
                            int64_t from)
{
    const int64_t count = leap_shape_count(&entry->shape);
    const coverage kept = cover_kept(selection, entry);
    if (kept == NONE || cover(&selection->drop, entry) == ALL)
        return count;
    for (; from < count; from++) {
        if ((kept == ALL || is_picked(&selection->keep, entry, from)) &&
            !is_picked(&selection->drop, entry, from))
            break;
    }
    return from;
}

int64_t leap_selection_count(const leap_selection *selection, const leap_trace_entry *entry)
{
    const int64_t count = leap_shape_count(&entry->shape);
    if (cover_kept(selection, entry) == ALL && cover(&selection->drop, entry) == NONE)
        return count;
    int64_t n_selected = 0;
    for (int64_t at = 0; (at = leap_selection_next(selection, entry, at)) < count; at++)
        n_selected++;
    return n_selected;
}
